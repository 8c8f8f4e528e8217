// The first phase of mHC's backward pass: the gradients of each token's gates.
#pragma once

#include "mhc_gates.h"

namespace conformance {

template <class T>
struct MhcBackwardTensors {
  GlobalTensor<T> x, grad_h_in, grad_x_post, grad_x;
  GlobalTensor<float> phi, alpha, grad_h_post, grad_h_res, inv_rms, h_mix, h_pre, h_post, gamma;
  GlobalTensor<float> grad_phi, grad_alpha, grad_bias, grad_gamma;
  // The first phase leaves these in the workspace. Through the norm, grad_x gets -through_norm * x.
  GlobalTensor<float> grad_logits, grad_mix, through_norm;
};

template <class T>
class TokenGradients {
 public:
  __aicore__ inline TokenGradients(TPipe& pipe, const MhcBackwardTensors<T>& tensors, const MhcTiling& tiling)
      : gm_(tensors),
        tiling_(tiling),
        sizes_(tiling),
        copier_(pipe),
        math_(pipe, kMhcTileRows),
        gradients_(Reserve(pipe, kMhcTileElements)),
        values_(Reserve(pipe, kMhcTileElements)),
        upstream_(Reserve(pipe, kMhcTileElements)),
        sums_(Reserve(pipe, kMhcTileElements)),
        norms_(Reserve(pipe, kMhcTileRows)),
        through_norm_(Reserve(pipe, kMhcTileRows)) {}

  __aicore__ inline void Process(int64_t top, int32_t rows) {
    top_ = top;
    const int32_t streams = sizes_.streams;
    copier_.ReadVector(norms_, gm_.inv_rms[top], rows);
    AscendC::Duplicate(through_norm_, 0.0f, rows);

    const Tile gradients(gradients_, rows, streams);
    const Tile gates(values_, rows, streams);
    FindGradientOfPre(gradients);
    copier_.Read(gates, gm_.h_pre[top * streams], streams);
    AscendC::Adds(gates.data, gates.data, -tiling_.hc_eps, gates.Size());
    PassThroughSigmoid(gradients, gates, 1.0f);
    FinishRun(gradients, kPre);

    copier_.Read(gradients, gm_.grad_h_post[top * streams], streams);
    copier_.Read(gates, gm_.h_post[top * streams], streams);
    PassThroughSigmoid(gradients, gates, 2.0f);
    FinishRun(gradients, kPost);

    const Tile of_res(gradients_, rows, streams * streams);
    copier_.Read(of_res, gm_.grad_h_res[top * of_res.columns], of_res.columns);
    FinishRun(of_res, kRes);

    AscendC::Mul(through_norm_, through_norm_, norms_, rows);
    AscendC::Mul(through_norm_, through_norm_, norms_, rows);
    AscendC::Muls(through_norm_, through_norm_, tiling_.per_element, rows);
    copier_.WriteVector(gm_.through_norm[top], through_norm_, rows);
  }

 private:
  // The gradient of h_pre is the dot product of each stream with grad_h_in.
  __aicore__ inline void FindGradientOfPre(const Tile& gradients) {
    const Tile sums(sums_, gradients.rows, sizes_.streams);
    gradients.Clear();
    for (int64_t left = 0; left < sizes_.width; left += kMhcTileColumns) {
      const Tile upstream(upstream_, gradients.rows, Smaller(kMhcTileColumns, sizes_.width - left));
      const Tile values(values_, upstream.rows, upstream.columns);
      copier_.Read(upstream, gm_.grad_h_in[top_ * sizes_.width + left], sizes_.width);
      for (int32_t stream = 0; stream < sizes_.streams; ++stream) {
        copier_.Read(values, gm_.x[top_ * sizes_.token_width + stream * sizes_.width + left], sizes_.token_width);
        AscendC::Mul(values.data, values.data, upstream.data, values.Size());
        math_.SumRows(sums.data[stream], values, sums.pitch);
      }
      AscendC::Add(gradients.data, gradients.data, sums.data, sums.Size());
    }
  }

  // Multiplies by the slope of gate = scale * sigmoid(z), which is gate * (1 - gate / scale). This spoils `gates`.
  __aicore__ inline void PassThroughSigmoid(const Tile& gradients, const Tile& gates, float scale) const {
    AscendC::Mul(gradients.data, gradients.data, gates.data, gates.Size());
    AscendC::Muls(gates.data, gates.data, -1.0f / scale, gates.Size());
    AscendC::Adds(gates.data, gates.data, 1.0f, gates.Size());
    AscendC::Mul(gradients.data, gradients.data, gates.data, gates.Size());
  }

  // Saves the gradients of one run's logits and of its h_mix, and adds its share to through_norm.
  __aicore__ inline void FinishRun(const Tile& gradients, int32_t run) {
    const int64_t offset = top_ * sizes_.gates + GateRun(sizes_.streams, run).first;
    copier_.Write(gm_.grad_logits[offset], sizes_.gates, gradients);
    AscendC::Muls(gradients.data, gradients.data, gm_.alpha.GetValue(run), gradients.Size());
    math_.ApplyByRow<Arithmetic::kMultiply>(gradients, gradients, norms_);
    copier_.Write(gm_.grad_mix[offset], sizes_.gates, gradients);

    const Tile mix(values_, gradients.rows, gradients.columns);
    copier_.Read(mix, gm_.h_mix[offset], sizes_.gates);
    AscendC::Mul(mix.data, mix.data, gradients.data, mix.Size());
    math_.SumRows(sums_, mix);
    AscendC::Add(through_norm_, through_norm_, sums_, mix.rows);
  }

  const MhcBackwardTensors<T>& gm_;
  const MhcTiling& tiling_;
  MhcSizes sizes_;
  TileCopier copier_;
  TileMath math_;
  LocalTensor<float> gradients_, values_, upstream_, sums_, norms_, through_norm_;
  int64_t top_ = 0;
};

}  // namespace conformance
