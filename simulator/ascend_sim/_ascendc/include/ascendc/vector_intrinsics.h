// The compiler's own functions for the vector core. They take raw pointers, and use the mask register as it is.
#pragma once

#include "cast.h"
#include "elementwise.h"
#include "rearrange.h"
#include "reduce.h"

namespace ascend_sim::vector {

// Returns the operand that a raw pointer stands for.
template <class T>
Operand raw(const T* pointer, Space space = Space::UB) {
  return {address_of(pointer, space), kTypeOf<T>, AscendC::SizeOfBits<T>::value};
}

inline Operand raw_bytes(const void* pointer, Space space, Type type = Type::UInt8, uint32_t bits = 8) {
  return {address_of(pointer, space), type, bits};
}

// With one source or none, an instruction has more room for its repeat strides than the calls on tensors use.
inline Request raw_unary(int64_t repeats, uint32_t dst_block, uint32_t src_block, uint32_t dst_repeat,
                         uint32_t src_repeat) {
  return by_mask(false, 0, repeats, {dst_block, dst_repeat, 65535, 4095}, {src_block, src_repeat, 65535, 4095});
}

}  // namespace ascend_sim::vector

enum Order_t { VALUE_INDEX, INDEX_VALUE, ONLY_VALUE, ONLY_INDEX };

// The strides come in the order of UnaryRepeatParams or BinaryRepeatParams.

#define ASCEND_SIM_UNARY(name, Name)                                            \
  template <class T, class... Strides>                                          \
  void name(T* dst, const T* src, int64_t repeats, Strides... strides) {        \
    using namespace ascend_sim::vector;                                         \
    unary(Operation::Name, raw(dst), raw(src), raw_unary(repeats, strides...)); \
  }

#define ASCEND_SIM_BINARY(name, Name)                                                            \
  template <class T, class... Strides>                                                           \
  void name(T* dst, const T* src0, const T* src1, int64_t repeats, Strides... strides) {         \
    using namespace ascend_sim::vector;                                                          \
    const AscendC::BinaryRepeatParams params(strides...);                                        \
    binary(Operation::Name, raw(dst), raw(src0), raw(src1), by_mask(false, 0, repeats, params)); \
  }

#define ASCEND_SIM_WITH_SCALAR(name, Name)                                                             \
  template <class T, class... Strides>                                                                 \
  void name(T* dst, const T* src, AscendC::PrimT<T> scalar, int64_t repeats, Strides... strides) {     \
    using namespace ascend_sim::vector;                                                                \
    with_scalar(Operation::Name, raw(dst), raw(src), bits_of(scalar), raw_unary(repeats, strides...)); \
  }

#define ASCEND_SIM_CAST(name, To, From, mode)                                           \
  template <class... Strides>                                                           \
  void name(To* dst, const From* src, int64_t repeats, Strides... strides) {            \
    using namespace ascend_sim::vector;                                                 \
    cast(raw(dst), raw(src), AscendC::RoundMode::mode, raw_unary(repeats, strides...)); \
  }

#define ASCEND_SIM_REDUCE(name, type, group, order)                                                       \
  using namespace ascend_sim::vector;                                                                     \
  const Reduction reduction{#name, AscendC::ReduceType::type, Group::group, AscendC::ReduceOrder(order)}; \
  reduce_groups(reduction, raw(dst), raw(src), to_reduce(false, 0, repeats, dst_repeat, src_block, src_repeat))

#define ASCEND_SIM_REDUCE_GROUPS(name, type, group)                                                                \
  template <class T>                                                                                               \
  void name(T* dst, const T* src, int64_t repeats, uint32_t dst_repeat, uint32_t src_block, uint32_t src_repeat) { \
    ASCEND_SIM_REDUCE(name, type, group, ONLY_VALUE);                                                              \
  }

#define ASCEND_SIM_REDUCE_TO_EXTREME(name, type)                                                                 \
  template <class T>                                                                                             \
  void name(T* dst, const T* src, int64_t repeats, uint32_t dst_repeat, uint32_t src_block, uint32_t src_repeat, \
            Order_t order) {                                                                                     \
    ASCEND_SIM_REDUCE(name, type, Repeat, order);                                                                \
  }

#define ASCEND_SIM_COPY(name, To, From)                                                                                \
  inline void name(void* dst, const void* src, uint32_t /* sid */, uint32_t bursts, uint32_t length, uint32_t src_gap, \
                   uint32_t dst_gap) {                                                                                 \
    using namespace ascend_sim::vector;                                                                                \
    using ascend_sim::Space;                                                                                           \
    copy_blocks(raw_bytes(dst, Space::To), raw_bytes(src, Space::From), {bursts, length, src_gap, dst_gap});           \
  }

#define ASCEND_SIM_COPY_OUT_PADDED(name, Element, bits)                                              \
  inline void name(void* dst, const void* src, uint32_t /* sid */, uint32_t bursts, uint32_t length, \
                   uint32_t /* left */, uint32_t /* right */, uint32_t src_gap, uint32_t dst_gap) {  \
    using ascend_sim::Operand, ascend_sim::Space, ascend_sim::Type;                                  \
    using namespace ascend_sim::vector;                                                              \
    const Operand to = raw_bytes(dst, Space::GM, Type::Element, bits);                               \
    const Operand from = raw_bytes(src, Space::UB, Type::Element, bits);                             \
    copy_padded(to, from, AscendC::DataCopyExtParams{bursts, length, src_gap, dst_gap, 0}, {});      \
  }

ASCEND_SIM_UNARY(vabs, Abs)
ASCEND_SIM_UNARY(vexp, Exp)
ASCEND_SIM_UNARY(vln, Ln)
ASCEND_SIM_UNARY(vrec, Reciprocal)
ASCEND_SIM_UNARY(vrelu, Relu)
ASCEND_SIM_UNARY(vrsqrt, Rsqrt)
ASCEND_SIM_UNARY(vsqrt, Sqrt)
ASCEND_SIM_BINARY(vadd, Add)
ASCEND_SIM_BINARY(vsub, Sub)
ASCEND_SIM_BINARY(vmul, Mul)
ASCEND_SIM_BINARY(vdiv, Div)
ASCEND_SIM_BINARY(vmax, Max)
ASCEND_SIM_BINARY(vmin, Min)
ASCEND_SIM_WITH_SCALAR(vadds, Adds)
ASCEND_SIM_WITH_SCALAR(vmuls, Muls)
ASCEND_SIM_WITH_SCALAR(vmaxs, Maxs)
ASCEND_SIM_WITH_SCALAR(vmins, Mins)
ASCEND_SIM_CAST(vconv_f162f32, float, half, CAST_NONE)
ASCEND_SIM_CAST(vconv_f322f16, half, float, CAST_NONE)
ASCEND_SIM_CAST(vconv_bf162f32, float, bfloat16_t, CAST_NONE)
ASCEND_SIM_CAST(vconv_f322bf16r, bfloat16_t, float, CAST_RINT)
ASCEND_SIM_REDUCE_GROUPS(vcpadd, SUM, Pair)
ASCEND_SIM_REDUCE_GROUPS(vcgadd, SUM, Block)
ASCEND_SIM_REDUCE_GROUPS(vcgmax, MAX, Block)
ASCEND_SIM_REDUCE_GROUPS(vcgmin, MIN, Block)
ASCEND_SIM_REDUCE_TO_EXTREME(vcmax, MAX)
ASCEND_SIM_REDUCE_TO_EXTREME(vcmin, MIN)
ASCEND_SIM_COPY(copy_gm_to_ubuf, UB, GM)
ASCEND_SIM_COPY(copy_ubuf_to_gm, GM, UB)
ASCEND_SIM_COPY(copy_ubuf_to_ubuf, UB, UB)
ASCEND_SIM_COPY_OUT_PADDED(copy_ubuf_to_gm_align_b8, UInt8, 8)
ASCEND_SIM_COPY_OUT_PADDED(copy_ubuf_to_gm_align_b16, UInt16, 16)
ASCEND_SIM_COPY_OUT_PADDED(copy_ubuf_to_gm_align_b32, UInt32, 32)

template <class T>
void vcadd(T* dst, const T* src, int64_t repeats, uint32_t dst_repeat, uint32_t src_block, uint32_t src_repeat,
           bool into_register = false) {
  if (into_register) ascend_sim::unsupported("vcadd into the accumulator");
  ASCEND_SIM_REDUCE(vcadd, SUM, Repeat, ONLY_VALUE);
}

template <class T>
void vector_dup(T* dst, AscendC::PrimT<T> scalar, int64_t repeats, uint32_t block, uint32_t /* unused */,
                uint32_t repeat, uint32_t /* unused */) {
  using namespace ascend_sim::vector;
  duplicate(raw(dst), bits_of(scalar), raw_unary(repeats, block, 0, repeat, 0));
}

template <class T>
void vbrcb(T* dst, const T* src, uint32_t dst_block, uint32_t dst_repeat, int64_t repeats) {
  using namespace ascend_sim::vector;
  fill_blocks(raw(dst), raw(src), repeats, {dst_block, dst_repeat});
}

#undef ASCEND_SIM_UNARY
#undef ASCEND_SIM_BINARY
#undef ASCEND_SIM_WITH_SCALAR
#undef ASCEND_SIM_CAST
#undef ASCEND_SIM_REDUCE
#undef ASCEND_SIM_REDUCE_GROUPS
#undef ASCEND_SIM_REDUCE_TO_EXTREME
#undef ASCEND_SIM_COPY
#undef ASCEND_SIM_COPY_OUT_PADDED
