// The second phase of mHC's backward pass. Each sum over tokens is made by one core, in order, so results repeat exactly.
#pragma once

#include "mhc_token_gradients.h"

namespace conformance {

template <class T>
class ColumnGradients {
 public:
  __aicore__ inline ColumnGradients(TPipe& pipe, const MhcBackwardTensors<T>& tensors, const MhcTiling& tiling)
      : gm_(tensors),
        tiling_(tiling),
        sizes_(tiling),
        copier_(pipe),
        math_(pipe, kMhcTileRows),
        phi_(Reserve(pipe, kMostGates * kMhcTileColumns)),
        grad_phi_(Reserve(pipe, kMostGates * kMhcTileColumns)),
        grad_mix_(Reserve(pipe, kMhcTileRows * kMostGates)),
        values_(Reserve(pipe, kMhcTileElements)),
        gradients_(Reserve(pipe, kMhcTileElements)),
        scratch_(Reserve(pipe, kMhcTileElements)),
        gamma_(Reserve(pipe, kMhcTileColumns)),
        totals_(Reserve(pipe, kMhcTileColumns)),
        of_tokens_(Reserve(pipe, kMhcTileRows)) {}

  // There is a task for each run of gates, and one for each tile of columns of each stream.
  __aicore__ inline void Run() {
    const int64_t tasks = kRuns + sizes_.streams * DivideUp(sizes_.width, kMhcTileColumns);
    for (int64_t task = AscendC::GetBlockIdx(); task < tasks; task += AscendC::GetBlockNum()) {
      if (task < kRuns) {
        SumRun(task);
      } else {
        SumColumns((task - kRuns) % sizes_.streams, (task - kRuns) / sizes_.streams * kMhcTileColumns);
      }
    }
  }

 private:
  // Writes one run's part of grad_bias, and its entry of grad_alpha.
  __aicore__ inline void SumRun(int32_t run) {
    const GateRun gates(sizes_.streams, run);
    const Tile alpha_terms(scratch_, 1, gates.count);
    alpha_terms.Clear();
    AscendC::Duplicate(totals_, 0.0f, gates.count);
    for (int64_t top = 0; top < sizes_.tokens; top += kMhcTileRows) {
      const Tile gradients(gradients_, Smaller(kMhcTileRows, sizes_.tokens - top), gates.count);
      const Tile mix(values_, gradients.rows, gates.count);
      copier_.Read(gradients, gm_.grad_logits[top * sizes_.gates + gates.first], sizes_.gates);
      math_.AddColumnSums(totals_, gradients);

      copier_.Read(mix, gm_.h_mix[top * sizes_.gates + gates.first], sizes_.gates);
      copier_.ReadVector(of_tokens_, gm_.inv_rms[top], mix.rows);
      math_.ApplyByRow<Arithmetic::kMultiply>(mix, mix, of_tokens_);
      AscendC::Mul(mix.data, mix.data, gradients.data, mix.Size());
      math_.AddColumnSums(alpha_terms.data, mix);
    }
    copier_.WriteVector(gm_.grad_bias[gates.first], totals_, gates.count);
    math_.SumRows(totals_, alpha_terms);
    copier_.WriteVector(gm_.grad_alpha[run], totals_, 1);
  }

  // Writes some columns of one stream of grad_x, grad_phi and grad_gamma.
  __aicore__ inline void SumColumns(int32_t stream, int64_t left) {
    const int32_t columns = Smaller(kMhcTileColumns, sizes_.width - left);
    const int64_t first = stream * sizes_.width + left;
    const Tile phi(phi_, sizes_.gates, columns);
    const Tile grad_phi(grad_phi_, sizes_.gates, columns);
    copier_.Read(phi, gm_.phi[first], sizes_.token_width);
    if (tiling_.has_gamma) {
      copier_.ReadVector(gamma_, gm_.gamma[first], columns);
    } else {
      AscendC::Duplicate(gamma_, 1.0f, columns);
    }
    grad_phi.Clear();
    AscendC::Duplicate(totals_, 0.0f, columns);

    for (int64_t top = 0; top < sizes_.tokens; top += kMhcTileRows) {
      const Tile values(values_, Smaller(kMhcTileRows, sizes_.tokens - top), columns);
      const Tile gradients(gradients_, values.rows, columns);
      copier_.Read(values, gm_.x[top * sizes_.token_width + first], sizes_.token_width);
      PassThroughProjection(gradients, grad_phi, values, phi, top);
      AddOtherPaths(gradients, values, top, stream, left);
      copier_.Write(gm_.grad_x[top * sizes_.token_width + first], sizes_.token_width, gradients);
    }
    ApplyByColumn<Arithmetic::kMultiply>(grad_phi, grad_phi, gamma_);
    copier_.Write(gm_.grad_phi[first], sizes_.token_width, grad_phi);
    copier_.WriteVector(gm_.grad_gamma[first], totals_, columns);
  }

  // Gives what grad_x gets through h_mix, and adds these tokens to the sums for grad_phi and grad_gamma.
  __aicore__ inline void PassThroughProjection(const Tile& gradients, const Tile& grad_phi, const Tile& values,
                                               const Tile& phi, int64_t top) {
    const Tile grad_mix(grad_mix_, values.rows, sizes_.gates);
    const Tile products(scratch_, values.rows, values.columns);
    copier_.Read(grad_mix, gm_.grad_mix[top * sizes_.gates], sizes_.gates);
    gradients.Clear();
    for (int32_t gate = 0; gate < sizes_.gates; ++gate) {
      TakeColumn(of_tokens_, grad_mix, gate);
      math_.AddOuterProduct(gradients, of_tokens_, phi.Row(gate));
      math_.ApplyByRow<Arithmetic::kMultiply>(products, values, of_tokens_);
      math_.AddColumnSums(grad_phi.Row(gate), products);
    }
    AscendC::Mul(products.data, values.data, gradients.data, products.Size());
    math_.AddColumnSums(totals_, products);
    ApplyByColumn<Arithmetic::kMultiply>(gradients, gradients, gamma_);
  }

  // Adds what grad_x gets through the norm, through h_in and from grad_x_post.
  __aicore__ inline void AddOtherPaths(const Tile& gradients, const Tile& values, int64_t top, int32_t stream,
                                       int64_t left) {
    const Tile terms(scratch_, values.rows, values.columns);
    copier_.ReadVector(of_tokens_, gm_.through_norm[top], terms.rows);
    math_.ApplyByRow<Arithmetic::kMultiply>(terms, values, of_tokens_);
    AscendC::Sub(gradients.data, gradients.data, terms.data, terms.Size());

    const Tile pre(scratch_, values.rows, sizes_.streams);
    copier_.Read(pre, gm_.h_pre[top * sizes_.streams], sizes_.streams);
    TakeColumn(of_tokens_, pre, stream);
    copier_.Read(terms, gm_.grad_h_in[top * sizes_.width + left], sizes_.width);
    math_.ApplyByRow<Arithmetic::kMultiply>(terms, terms, of_tokens_);
    AscendC::Add(gradients.data, gradients.data, terms.data, terms.Size());

    if (tiling_.has_grad_x_post) {
      copier_.Read(terms, gm_.grad_x_post[top * sizes_.token_width + stream * sizes_.width + left], sizes_.token_width);
      AscendC::Add(gradients.data, gradients.data, terms.data, terms.Size());
    }
  }

  const MhcBackwardTensors<T>& gm_;
  const MhcTiling& tiling_;
  MhcSizes sizes_;
  TileCopier copier_;
  TileMath math_;
  LocalTensor<float> phi_, grad_phi_, grad_mix_, values_, gradients_, scratch_, gamma_, totals_, of_tokens_;
};

}  // namespace conformance
