// The forward pass of mHC. Each core takes whole tokens. It reads them once for their gates, and again to mix them.
#include "mhc_gates.h"

namespace conformance {

template <class T>
struct MhcPreTensors {
  GlobalTensor<T> x, h_in;
  GlobalTensor<float> phi, alpha, bias, gamma, h_post, h_res, inv_rms, h_mix, h_pre;
};

template <class T>
class MhcPre {
 public:
  __aicore__ inline MhcPre(TPipe& pipe, const MhcPreTensors<T>& tensors, const MhcTiling& tiling)
      : gm_(tensors),
        tiling_(tiling),
        sizes_(tiling),
        copier_(pipe),
        math_(pipe, kMhcTileRows),
        values_(Reserve(pipe, kMhcTileElements)),
        products_(Reserve(pipe, kMhcTileElements)),
        sums_(Reserve(pipe, kMhcTileElements)),
        gates_(Reserve(pipe, kRuns * kMhcTileElements)),
        phi_(Reserve(pipe, kLongestRun * kMhcTileColumns)),
        norms_(Reserve(pipe, kMhcTileRows)),
        vector_(Reserve(pipe, kMhcTileColumns)) {}

  __aicore__ inline void Process(int64_t top, int32_t rows) {
    top_ = top;
    rows_ = rows;
    AscendC::Duplicate(norms_, 0.0f, rows);
    for (int32_t run = 0; run < kRuns; ++run) Gates(run).Clear();
    for (int64_t left = 0; left < sizes_.token_width; left += kMhcTileColumns) Project(left);
    FinishNorms();
    for (int32_t run = 0; run < kRuns; ++run) FinishLogits(run);
    WriteGates();
    for (int64_t left = 0; left < sizes_.width; left += kMhcTileColumns) MixStreams(left);
  }

 private:
  __aicore__ inline Tile Gates(int32_t run) const {
    return Tile(gates_[run * kMhcTileElements], rows_, GateRun(sizes_.streams, run).count);
  }

  // Adds what some columns of x give to the sums of squares, and to phi times x.
  __aicore__ inline void Project(int64_t left) {
    const int32_t columns = Smaller(kMhcTileColumns, sizes_.token_width - left);
    const Tile values(values_, rows_, columns);
    const Tile products(products_, rows_, columns);
    copier_.Read(values, gm_.x[top_ * sizes_.token_width + left], sizes_.token_width);
    AscendC::Mul(products.data, values.data, values.data, values.Size());
    math_.SumRows(vector_, products);
    AscendC::Add(norms_, norms_, vector_, rows_);

    if (tiling_.has_gamma) {
      copier_.ReadVector(vector_, gm_.gamma[left], columns);
      ApplyByColumn<Arithmetic::kMultiply>(values, values, vector_);
    }
    for (int32_t run = 0; run < kRuns; ++run) {
      const GateRun gates(sizes_.streams, run);
      const Tile phi(phi_, gates.count, columns);
      const Tile sums(sums_, rows_, gates.count);
      copier_.Read(phi, gm_.phi[gates.first * sizes_.token_width + left], sizes_.token_width);
      for (int32_t gate = 0; gate < gates.count; ++gate) {
        ApplyByColumn<Arithmetic::kMultiply>(products, values, phi.Row(gate));
        math_.SumRows(sums.data[gate], products, sums.pitch);
      }
      const Tile mix = Gates(run);
      AscendC::Add(mix.data, mix.data, sums.data, mix.Size());
    }
  }

  // Turns the sums of squares into inv_rms.
  __aicore__ inline void FinishNorms() {
    AscendC::Muls(norms_, norms_, tiling_.per_element, rows_);
    AscendC::Adds(norms_, norms_, tiling_.norm_eps, rows_);
    AscendC::Sqrt(norms_, norms_, rows_);
    DivideInto(1.0f, norms_, rows_);
    copier_.WriteVector(gm_.inv_rms[top_], norms_, rows_);
  }

  // Saves one run of h_mix, and turns it into logits.
  __aicore__ inline void FinishLogits(int32_t run) {
    const GateRun gates(sizes_.streams, run);
    const Tile mix = Gates(run);
    copier_.Write(gm_.h_mix[top_ * sizes_.gates + gates.first], sizes_.gates, mix);
    math_.ApplyByRow<Arithmetic::kMultiply>(mix, mix, norms_);
    AscendC::Muls(mix.data, mix.data, gm_.alpha.GetValue(run), mix.Size());
    copier_.ReadVector(vector_, gm_.bias[gates.first], gates.count);
    ApplyByColumn<Arithmetic::kAdd>(mix, mix, vector_);
  }

  __aicore__ inline void WriteGates() {
    const Tile pre = Gates(kPre);
    ScaledSigmoid(pre, 1.0f);
    AscendC::Adds(pre.data, pre.data, tiling_.hc_eps, pre.Size());
    copier_.Write(gm_.h_pre[top_ * pre.columns], pre.columns, pre);

    const Tile post = Gates(kPost);
    ScaledSigmoid(post, 2.0f);
    copier_.Write(gm_.h_post[top_ * post.columns], post.columns, post);

    const Tile res = Gates(kRes);
    copier_.Write(gm_.h_res[top_ * res.columns], res.columns, res);
  }

  // Writes some columns of h_in, which is the sum of the streams weighted by h_pre.
  __aicore__ inline void MixStreams(int64_t left) {
    const int32_t columns = Smaller(kMhcTileColumns, sizes_.width - left);
    const Tile values(values_, rows_, columns);
    const Tile sums(sums_, rows_, columns);
    sums.Clear();
    for (int32_t stream = 0; stream < sizes_.streams; ++stream) {
      copier_.Read(values, gm_.x[top_ * sizes_.token_width + stream * sizes_.width + left], sizes_.token_width);
      TakeColumn(vector_, Gates(kPre), stream);
      math_.ApplyByRow<Arithmetic::kMultiply>(values, values, vector_);
      AscendC::Add(sums.data, sums.data, values.data, sums.Size());
    }
    copier_.Write(gm_.h_in[top_ * sizes_.width + left], sizes_.width, sums);
  }

  __aicore__ inline void ScaledSigmoid(const Tile& logits, float scale) const {
    AscendC::Muls(logits.data, logits.data, -1.0f, logits.Size());
    AscendC::Exp(logits.data, logits.data, logits.Size());
    AscendC::Adds(logits.data, logits.data, 1.0f, logits.Size());
    DivideInto(scale, logits.data, logits.Size());
  }

  // Replaces each value with dividend / value. The chip's Reciprocal and Rsqrt are too coarse for that.
  __aicore__ inline void DivideInto(float dividend, const LocalTensor<float>& values, int32_t count) const {
    AscendC::Duplicate(products_, dividend, count);
    AscendC::Div(values, products_, values, count);
  }

  const MhcPreTensors<T>& gm_;
  const MhcTiling& tiling_;
  MhcSizes sizes_;
  TileCopier copier_;
  TileMath math_;
  LocalTensor<float> values_, products_, sums_, gates_, phi_, norms_, vector_;
  int64_t top_ = 0;
  int32_t rows_ = 0;
};

}  // namespace conformance

extern "C" __global__ __aicore__ void conformance_mhc_pre(GM_ADDR x, GM_ADDR phi, GM_ADDR alpha, GM_ADDR bias,
                                                          GM_ADDR gamma, GM_ADDR h_in, GM_ADDR h_post, GM_ADDR h_res,
                                                          GM_ADDR inv_rms, GM_ADDR h_mix, GM_ADDR h_pre,
                                                          GM_ADDR workspace, GM_ADDR tiling) {
  using conformance::GlobalAt;
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  REGISTER_TILING_DEFAULT(MhcTiling);
  GET_TILING_DATA(tiling_data, tiling);
  conformance::MhcPreTensors<DTYPE_X> tensors;
  tensors.x = GlobalAt<DTYPE_X>(x);
  tensors.phi = GlobalAt<float>(phi);
  tensors.alpha = GlobalAt<float>(alpha);
  tensors.bias = GlobalAt<float>(bias);
  tensors.gamma = GlobalAt<float>(gamma);
  tensors.h_in = GlobalAt<DTYPE_X>(h_in);
  tensors.h_post = GlobalAt<float>(h_post);
  tensors.h_res = GlobalAt<float>(h_res);
  tensors.inv_rms = GlobalAt<float>(inv_rms);
  tensors.h_mix = GlobalAt<float>(h_mix);
  tensors.h_pre = GlobalAt<float>(h_pre);

  AscendC::TPipe pipe;
  conformance::MhcPre<DTYPE_X> forward(pipe, tensors, tiling_data);
  conformance::ProcessTokens(forward, tiling_data);
}
