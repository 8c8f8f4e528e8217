// Vector calls that compute each element of the result from the same element of their operands.
#pragma once

#include "data_copy.h"
#include "masks.h"

namespace ascend_sim::vector {

// clang-format off
enum class Operation : uint8_t {
  Abs, Exp, Ln, Not, Reciprocal, Relu, Rsqrt, Sqrt,
  Add, Sub, Mul, Div, Max, Min, And, Or, AddRelu, SubRelu, FusedMulAdd, MulAddRelu,
  MulAddDst, AddReluCast, SubReluCast, MulCast, AddDeqRelu,
  Adds, Muls, Maxs, Mins, LeakyRelu, ShiftLeft, ShiftRight, ShiftRightRounded, Axpy,
};
// clang-format on

void unary(Operation operation, const Operand& dst, const Operand& src, const Request& request);
void binary(Operation operation, const Operand& dst, const Operand& src0, const Operand& src1, const Request& request);
void with_scalar(Operation operation, const Operand& dst, const Operand& src, uint64_t scalar_bits,
                 const Request& request);

// The right-hand side of `dst = src0 + src1`, which runs when it is assigned.
struct WholeTensorOperation {
  Operation operation;
  Operand src0, src1;

  template <class Tensor>
  void assign_to(const Tensor& dst) const {
    binary(operation, dst, src0, src1, by_count(dst.GetSize()));
  }
};

}  // namespace ascend_sim::vector

namespace AscendC {

// Each macro defines a call's form with a count, and its form with a mask.

#define ASCEND_SIM_UNARY(Name)                                                                                    \
  template <class T>                                                                                              \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t count) {                                \
    using namespace ascend_sim::vector;                                                                           \
    unary(Operation::Name, dst, src, by_count(count));                                                            \
  }                                                                                                               \
  template <class T, bool isSetMask = true>                                                                       \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, ascend_sim::vector::Mask mask, int64_t repeats, \
            const UnaryRepeatParams& strides) {                                                                   \
    using namespace ascend_sim::vector;                                                                           \
    unary(Operation::Name, dst, src, by_mask(isSetMask, mask, repeats, strides));                                 \
  }

// The last arguments are the template's parameters for types, and Source is that of the sources.
#define ASCEND_SIM_BINARY(Name, Meaning, Source, ...)                                                    \
  template <__VA_ARGS__>                                                                                 \
  void Name(const LocalTensor<T>& dst, const LocalTensor<Source>& src0, const LocalTensor<Source>& src1, \
            int32_t count) {                                                                             \
    using namespace ascend_sim::vector;                                                                  \
    binary(Operation::Meaning, dst, src0, src1, by_count(count));                                        \
  }                                                                                                      \
  template <__VA_ARGS__, bool isSetMask = true>                                                          \
  void Name(const LocalTensor<T>& dst, const LocalTensor<Source>& src0, const LocalTensor<Source>& src1, \
            ascend_sim::vector::Mask mask, int64_t repeats, const BinaryRepeatParams& strides) {         \
    using namespace ascend_sim::vector;                                                                  \
    binary(Operation::Meaning, dst, src0, src1, by_mask(isSetMask, mask, repeats, strides));             \
  }
#define ASCEND_SIM_ONE_TYPE(Name) ASCEND_SIM_BINARY(Name, Name, T, class T)
#define ASCEND_SIM_TWO_TYPES(Name) ASCEND_SIM_BINARY(Name, Name, U, class T, class U)

#define ASCEND_SIM_WITH_SCALAR(Name, Source, ...)                                                             \
  template <__VA_ARGS__, bool isSetMask = true>                                                               \
  void Name(const LocalTensor<T>& dst, const LocalTensor<Source>& src, PrimT<Source> scalar, int32_t count) { \
    using namespace ascend_sim::vector;                                                                       \
    with_scalar(Operation::Name, dst, src, bits_of(scalar), by_count(count, isSetMask));                      \
  }                                                                                                           \
  template <__VA_ARGS__, bool isSetMask = true>                                                               \
  void Name(const LocalTensor<T>& dst, const LocalTensor<Source>& src, PrimT<Source> scalar,                  \
            ascend_sim::vector::Mask mask, int64_t repeats, const UnaryRepeatParams& strides) {               \
    using namespace ascend_sim::vector;                                                                       \
    with_scalar(Operation::Name, dst, src, bits_of(scalar), by_mask(isSetMask, mask, repeats, strides));      \
  }

// A kernel may also name the scalar's type, as in Adds<half, half>.
#define ASCEND_SIM_SCALAR(Name)            \
  ASCEND_SIM_WITH_SCALAR(Name, T, class T) \
  ASCEND_SIM_WITH_SCALAR(Name, T, class T, class Scalar)

#define ASCEND_SIM_OPERATOR(symbol, Name)                                                                            \
  template <class T>                                                                                                 \
  ascend_sim::vector::WholeTensorOperation operator symbol(const LocalTensor<T>& src0, const LocalTensor<T>& src1) { \
    return {ascend_sim::vector::Operation::Name, src0, src1};                                                        \
  }

ASCEND_SIM_UNARY(Abs)
ASCEND_SIM_UNARY(Exp)
ASCEND_SIM_UNARY(Ln)
ASCEND_SIM_UNARY(Not)
ASCEND_SIM_UNARY(Reciprocal)
ASCEND_SIM_UNARY(Relu)
ASCEND_SIM_UNARY(Rsqrt)
ASCEND_SIM_UNARY(Sqrt)

ASCEND_SIM_ONE_TYPE(Add)
ASCEND_SIM_ONE_TYPE(Sub)
ASCEND_SIM_ONE_TYPE(Mul)
ASCEND_SIM_ONE_TYPE(Div)
ASCEND_SIM_ONE_TYPE(Max)
ASCEND_SIM_ONE_TYPE(Min)
ASCEND_SIM_ONE_TYPE(And)
ASCEND_SIM_ONE_TYPE(Or)
ASCEND_SIM_ONE_TYPE(AddRelu)
ASCEND_SIM_ONE_TYPE(SubRelu)
ASCEND_SIM_ONE_TYPE(FusedMulAdd)
ASCEND_SIM_ONE_TYPE(MulAddRelu)
ASCEND_SIM_BINARY(FusedMulAddRelu, MulAddRelu, T, class T)

ASCEND_SIM_TWO_TYPES(MulAddDst)
ASCEND_SIM_TWO_TYPES(AddReluCast)
ASCEND_SIM_TWO_TYPES(SubReluCast)
ASCEND_SIM_TWO_TYPES(MulCast)
ASCEND_SIM_TWO_TYPES(AddDeqRelu)

ASCEND_SIM_SCALAR(Adds)
ASCEND_SIM_SCALAR(Muls)
ASCEND_SIM_SCALAR(Maxs)
ASCEND_SIM_SCALAR(Mins)
ASCEND_SIM_SCALAR(LeakyRelu)
ASCEND_SIM_SCALAR(ShiftLeft)
ASCEND_SIM_SCALAR(ShiftRight)
ASCEND_SIM_WITH_SCALAR(Axpy, U, class T, class U)

ASCEND_SIM_OPERATOR(+, Add)
ASCEND_SIM_OPERATOR(-, Sub)
ASCEND_SIM_OPERATOR(*, Mul)
ASCEND_SIM_OPERATOR(/, Div)
ASCEND_SIM_OPERATOR(&, And)
ASCEND_SIM_OPERATOR(|, Or)

#undef ASCEND_SIM_UNARY
#undef ASCEND_SIM_BINARY
#undef ASCEND_SIM_ONE_TYPE
#undef ASCEND_SIM_TWO_TYPES
#undef ASCEND_SIM_WITH_SCALAR
#undef ASCEND_SIM_SCALAR
#undef ASCEND_SIM_OPERATOR

template <class T, bool isSetMask = true>
void ShiftRight(const LocalTensor<T>& dst, const LocalTensor<T>& src, PrimT<T> distance, ascend_sim::vector::Mask mask,
                int64_t repeats, const UnaryRepeatParams& strides, bool rounds) {
  using namespace ascend_sim::vector;
  const Operation shift = rounds ? Operation::ShiftRightRounded : Operation::ShiftRight;
  with_scalar(shift, dst, src, bits_of(distance), by_mask(isSetMask, mask, repeats, strides));
}

template <bool isSetMask>
void AddDeqRelu(const LocalTensor<half>& dst, const LocalTensor<int32_t>& src0, const LocalTensor<int32_t>& src1,
                ascend_sim::vector::Mask mask, int64_t repeats, const BinaryRepeatParams& strides) {
  AddDeqRelu<half, int32_t, isSetMask>(dst, src0, src1, mask, repeats, strides);
}

}  // namespace AscendC
