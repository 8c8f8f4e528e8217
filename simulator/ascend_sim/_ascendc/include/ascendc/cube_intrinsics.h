// The compiler's own functions for the cube core. They take raw pointers, and do what the calls on tensors do.
#pragma once

#include "cube_copy.h"
#include "cube_fixpipe.h"
#include "cube_load.h"
#include "cube_load_3d.h"
#include "cube_mmad.h"

namespace ascend_sim::cube {

// Returns the operand that a raw pointer stands for.
template <class T>
Operand operand_at(T* pointer, Space space) {
  if constexpr (std::is_void_v<T>) {
    return {address_of(pointer, space), Type::Other, 8};
  } else {
    return {address_of(pointer, space), kTypeOf<T>, AscendC::SizeOfBits<T>::value};
  }
}

}  // namespace ascend_sim::cube

enum addr_cal_mode_t { inc, dec };

#define ASCEND_SIM_AT(pointer, space) ascend_sim::cube::operand_at(pointer, ascend_sim::Space::space)

#define ASCEND_SIM_ND_TO_NZ(name, bits)                                                                               \
  template <class T, class... Fields>                                                                                 \
  void name(T* dst, const T* src, uint32_t /* sid */, Fields... fields) {                                             \
    static_assert(sizeof(T) * 8 == bits, "The elements have the wrong size.");                                        \
    ascend_sim::cube::copy_nd_to_nz(ASCEND_SIM_AT(dst, L1), ASCEND_SIM_AT(src, GM), AscendC::Nd2NzParams(fields...)); \
  }

ASCEND_SIM_ND_TO_NZ(copy_gm_to_cbuf_multi_nd2nz_b8, 8)
ASCEND_SIM_ND_TO_NZ(copy_gm_to_cbuf_multi_nd2nz_b16, 16)
ASCEND_SIM_ND_TO_NZ(copy_gm_to_cbuf_multi_nd2nz_b32s, 32)
#undef ASCEND_SIM_ND_TO_NZ

#define ASCEND_SIM_LOADS(name, space)                                                                            \
  template <class T>                                                                                             \
  void name(T* dst, const T* src, uint32_t start, uint32_t repeats, uint32_t stride, uint32_t gap, uint32_t sid, \
            bool transpose, addr_cal_mode_t direction) {                                                         \
    ascend_sim::cube::load_fractals(ASCEND_SIM_AT(dst, space), ASCEND_SIM_AT(src, L1),                           \
                                    {start, repeats, stride, sid, gap, transpose, direction == dec});            \
  }                                                                                                              \
  template <class T>                                                                                             \
  void name##_transpose(T* dst, const T* src, uint32_t start, uint32_t repeats, uint32_t stride, uint32_t gap,   \
                        bool backwards, uint32_t fractal_gap) {                                                  \
    ascend_sim::cube::load_squares(ASCEND_SIM_AT(dst, space), ASCEND_SIM_AT(src, L1),                            \
                                   {start, repeats, stride, gap, fractal_gap, backwards});                       \
  }

ASCEND_SIM_LOADS(load_cbuf_to_ca, L0A)
ASCEND_SIM_LOADS(load_cbuf_to_cb, L0B)
#undef ASCEND_SIM_LOADS

template <class T, class U>
void copy_cbuf_to_fbuf(T* dst, const U* src, uint32_t bursts, uint32_t length, uint32_t source_gap, uint32_t gap) {
  ascend_sim::cube::copy_to_table(ASCEND_SIM_AT(dst, FB), ASCEND_SIM_AT(src, L1), {bursts, length, source_gap, gap});
}

template <class T, class U>
void mad(T* dst, const U* left, const U* right, uint32_t m, uint32_t k, uint32_t n, uint32_t unit_flag, bool align_k,
         bool from_bias, bool from_zero) {
  if (from_bias) ascend_sim::unsupported("mad with the bias table");
  AscendC::MmadParams params(m, n, k, unit_flag, false, from_zero);
  params.kDirectionAlign = align_k;
  ascend_sim::cube::multiply(ASCEND_SIM_AT(dst, L0C), ASCEND_SIM_AT(left, L0A), ASCEND_SIM_AT(right, L0B), params);
}

template <class T, class U>
void copy_matrix_cc_to_gm(T* dst, const U* src, uint32_t /* sid */, uint32_t columns, uint32_t rows, uint32_t stride,
                          uint32_t source_stride, uint32_t unit_flag, QuantMode_t mode, uint32_t relu, bool split,
                          bool row_major) {
  AscendC::DataCopyCO12DstParams params(columns, rows, stride, source_stride, mode, relu, split, row_major);
  params.unitFlag = unit_flag;
  ascend_sim::cube::copy_result(ASCEND_SIM_AT(dst, GM), ASCEND_SIM_AT(src, L0C), params);
}

#undef ASCEND_SIM_AT

inline void set_nd_para(uint64_t packed) { AscendC::SetNdParaImpl(packed); }
inline void set_quant_pre(uint64_t scale) { AscendC::SetFixpipePreQuantFlag(scale); }
inline void set_padding(uint64_t bits) { AscendC::SetLoadDataPaddingValue(bits); }
inline void icache_preload(int64_t) {}
