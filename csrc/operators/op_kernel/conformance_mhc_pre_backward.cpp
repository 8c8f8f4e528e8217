// The backward pass of mHC. The cores first share the tokens, then wait for each other, and then share the columns.
#include "mhc_column_gradients.h"

extern "C" __global__ __aicore__ void conformance_mhc_pre_backward(
    GM_ADDR x, GM_ADDR phi, GM_ADDR alpha, GM_ADDR grad_h_in, GM_ADDR grad_h_post, GM_ADDR grad_h_res, GM_ADDR inv_rms,
    GM_ADDR h_mix, GM_ADDR h_pre, GM_ADDR h_post, GM_ADDR gamma, GM_ADDR grad_x_post, GM_ADDR grad_x, GM_ADDR grad_phi,
    GM_ADDR grad_alpha, GM_ADDR grad_bias, GM_ADDR grad_gamma, GM_ADDR workspace, GM_ADDR tiling) {
  using conformance::GlobalAt;
  // SyncAll needs a kernel of a mixed type, even without cube cores.
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIV_1_0);
  REGISTER_TILING_DEFAULT(MhcTiling);
  GET_TILING_DATA(tiling_data, tiling);
  conformance::MhcBackwardTensors<DTYPE_X> tensors;
  tensors.x = GlobalAt<DTYPE_X>(x);
  tensors.phi = GlobalAt<float>(phi);
  tensors.alpha = GlobalAt<float>(alpha);
  tensors.grad_h_in = GlobalAt<DTYPE_X>(grad_h_in);
  tensors.grad_h_post = GlobalAt<float>(grad_h_post);
  tensors.grad_h_res = GlobalAt<float>(grad_h_res);
  tensors.inv_rms = GlobalAt<float>(inv_rms);
  tensors.h_mix = GlobalAt<float>(h_mix);
  tensors.h_pre = GlobalAt<float>(h_pre);
  tensors.h_post = GlobalAt<float>(h_post);
  tensors.gamma = GlobalAt<float>(gamma);
  tensors.grad_x_post = GlobalAt<DTYPE_X>(grad_x_post);
  tensors.grad_x = GlobalAt<DTYPE_X>(grad_x);
  tensors.grad_phi = GlobalAt<float>(grad_phi);
  tensors.grad_alpha = GlobalAt<float>(grad_alpha);
  tensors.grad_bias = GlobalAt<float>(grad_bias);
  tensors.grad_gamma = GlobalAt<float>(grad_gamma);
  const int64_t all_gates = tiling_data.tokens * conformance::MhcSizes(tiling_data).gates;
  tensors.grad_logits = GlobalAt<float>(AscendC::GetUserWorkspace(workspace));
  tensors.grad_mix = tensors.grad_logits[all_gates];
  tensors.through_norm = tensors.grad_mix[all_gates];

  AscendC::TPipe pipe;
  conformance::TokenGradients<DTYPE_X> first_phase(pipe, tensors, tiling_data);
  conformance::ProcessTokens(first_phase, tiling_data);
  AscendC::SyncAll();
  pipe.Reset();
  conformance::ColumnGradients<DTYPE_X> second_phase(pipe, tensors, tiling_data);
  second_phase.Run();
}
