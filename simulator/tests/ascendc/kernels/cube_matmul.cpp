// Whole matrix products, as kernels write them: c = a @ b.T, with a of m x k and b of n x k.
#include "kernel_operator.h"

using namespace AscendC;

enum Mistake : int32_t {
  kNone,
  kNoWaitForL1,
  kNoWaitForL0,
  kNoWaitForResult,
  kNoBarrier,
  kUnitFlags,
  kUnitFlagKept,
  kDepthRoundedUp,
  kRowsRoundedUp,
  kSmallResult,
};

template <HardEvent event>
__aicore__ void order() {
  SetFlag<event>(EVENT_ID0);
  WaitFlag<event>(EVENT_ID0);
}

template <class T>
__aicore__ GlobalTensor<T> global(GM_ADDR pointer) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(pointer));
  return tensor;
}

// Adds the product twice, so that one Mmad depends on another.
extern "C" __global__ __cube__ void twice(GM_ADDR a, GM_ADDR b, GM_ADDR c, uint32_t m, uint32_t n, uint32_t k,
                                          int32_t mistake) {
  const uint32_t m_fractals = (m + 15) / 16;
  const uint32_t n_fractals = (n + 15) / 16;
  const uint32_t k_fractals = (k + 15) / 16 + 1;  // One more than the data fills.
  const uint32_t depth = mistake == kDepthRoundedUp ? 16 * k_fractals : k;
  const uint32_t depth_fractals = (depth + 15) / 16;
  LocalTensor<half> a1(TPosition::A1, 0, m_fractals * k_fractals * 256);
  LocalTensor<half> b1(TPosition::B1, 65536, n_fractals * k_fractals * 256);
  LocalTensor<half> a2(TPosition::A2, 0, m_fractals * k_fractals * 256);
  LocalTensor<half> b2(TPosition::B2, 0, n_fractals * k_fractals * 256);
  LocalTensor<float> sums(TPosition::CO1, 0, mistake == kSmallResult ? m * n : m_fractals * n_fractals * 256);
  LocalTensor<float> neighbour(TPosition::CO1, sums.GetSize() * sizeof(float), 256);

  DataCopy(a1, global<half>(a), Nd2NzParams(1, m, k, 0, k, 16 * m_fractals, 1, 0));
  DataCopy(b1, global<half>(b), Nd2NzParams(1, n, k, 0, k, 16 * n_fractals, 1, 0));
  if (mistake != kNoWaitForL1) order<HardEvent::MTE2_MTE1>();

  for (uint32_t row = 0; row < m_fractals; ++row) {
    LoadData(a2[row * depth_fractals * 256], a1, LoadData2DParams(row, depth_fractals, m_fractals, 0, 0, false, 0));
  }
  LoadData(b2, b1, LoadData2DParams(0, depth_fractals * n_fractals, 1, 0, 0, false, 0));
  if (mistake != kNoWaitForL0) order<HardEvent::MTE1_M>();

  const bool unit_flags = mistake == kUnitFlags || mistake == kUnitFlagKept;
  const MmadParams first(m, n, depth, unit_flags ? 2 : 0, false, true);
  const MmadParams second(m, n, depth, mistake == kUnitFlags ? 3 : first.unitFlag, false, false);
  Mmad(sums, a2, b2, first);
  if (mistake != kNoBarrier) PipeBarrier<PIPE_M>();
  Mmad(sums, a2, b2, second);
  if (mistake != kNoWaitForResult && !unit_flags) order<HardEvent::M_FIX>();

  FixpipeParamsV220 params(n, mistake == kRowsRoundedUp ? 16 * m_fractals : m, 16 * m_fractals, n, false);
  params.unitFlag = unit_flags ? 3 : 0;
  Fixpipe(global<float>(c), sums, params);
}

// Multiplies a of 16 x 32 by b of 32 x 16, with raw pointers.
extern "C" __global__ __cube__ void with_intrinsics(GM_ADDR a, GM_ADDR b, GM_ADDR c) {
  __cbuf__ half* a1 = reinterpret_cast<__cbuf__ half*>(0);
  __cbuf__ half* b1 = reinterpret_cast<__cbuf__ half*>(1024);
  __ca__ half* a2 = reinterpret_cast<__ca__ half*>(0);
  __cb__ half* b2 = reinterpret_cast<__cb__ half*>(0);
  __cc__ float* sums = reinterpret_cast<__cc__ float*>(0);
  copy_gm_to_cbuf_multi_nd2nz_b16(a1, reinterpret_cast<__gm__ half*>(a), 0, 1, 16, 32, 0, 32, 16, 1, 0);
  copy_gm_to_cbuf_multi_nd2nz_b16(b1, reinterpret_cast<__gm__ half*>(b), 0, 1, 32, 16, 0, 16, 32, 1, 0);
  order<HardEvent::MTE2_MTE1>();
  load_cbuf_to_ca(a2, a1, 0, 2, 1, 0, 0, false, inc);
  load_cbuf_to_cb_transpose(b2, b1, 0, 2, 1, 0, inc, 0);
  order<HardEvent::MTE1_M>();
  mad(sums, a2, b2, 16, 32, 16, 0, false, false, true);
  order<HardEvent::M_FIX>();
  set_nd_para(1);
  copy_matrix_cc_to_gm(reinterpret_cast<__gm__ float*>(c), sums, 0, 16, 16, 16, 16, 0, NoQuant, 0, false, true);
}

// Multiplies a of 16 x 32 by the transpose of b, and scales the result: by `scale`, or by column if that is 0.
extern "C" __global__ __cube__ void quantized_with_intrinsics(GM_ADDR a, GM_ADDR b, GM_ADDR scales, GM_ADDR c,
                                                              uint64_t scale) {
  __cbuf__ int8_t* a1 = reinterpret_cast<__cbuf__ int8_t*>(0);
  __cbuf__ int8_t* b1 = reinterpret_cast<__cbuf__ int8_t*>(512);
  __cbuf__ uint32_t* scales1 = reinterpret_cast<__cbuf__ uint32_t*>(1024);
  __ca__ int8_t* a2 = reinterpret_cast<__ca__ int8_t*>(0);
  __cb__ int8_t* b2 = reinterpret_cast<__cb__ int8_t*>(0);
  __cc__ int32_t* sums = reinterpret_cast<__cc__ int32_t*>(0);
  copy_gm_to_cbuf_multi_nd2nz_b8(a1, reinterpret_cast<__gm__ int8_t*>(a), 0, 1, 16, 32, 0, 32, 16, 1, 0);
  copy_gm_to_cbuf_multi_nd2nz_b8(b1, reinterpret_cast<__gm__ int8_t*>(b), 0, 1, 16, 32, 0, 32, 16, 1, 0);
  copy_gm_to_cbuf_multi_nd2nz_b32s(scales1, reinterpret_cast<__gm__ uint32_t*>(scales), 0, 1, 4, 8, 0, 8, 4, 1, 0);
  PipeBarrier<PIPE_ALL>();
  load_cbuf_to_ca(a2, a1, 0, 1, 1, 0, 0, false, inc);
  load_cbuf_to_cb(b2, b1, 0, 1, 1, 0, 0, false, inc);
  copy_cbuf_to_fbuf(reinterpret_cast<__fbuf__ uint64_t*>(0), scales1, 1, 1, 0, 0);
  PipeBarrier<PIPE_ALL>();
  mad(sums, a2, b2, 16, 32, 16, 0, false, false, true);
  order<HardEvent::M_FIX>();
  SetNdParaImpl(1);
  set_quant_pre(scale);
  SetFixPipeConfigImpl(LocalTensor<uint64_t>(TPosition::C2PIPE2GM, 0, 16));
  const QuantMode_t mode = scale != 0 ? DEQF16 : VDEQF16;
  copy_matrix_cc_to_gm(reinterpret_cast<__gm__ half*>(c), sums, 0, 16, 16, 16, 16, 0, mode, 0, false, true);
}

extern "C" __global__ __cube__ void for_other_chips(bool load) {
  LocalTensor<float> a1(TPosition::A1, 0, 256);
  if (load) LoadData(LocalTensor<float>(TPosition::A2, 0, 256), a1, LoadData2DParamsV2());
  Fixpipe(a1, LocalTensor<float>(TPosition::CO1, 0, 256), FixpipeParams<float>(1, 32, 0, 0));
}
