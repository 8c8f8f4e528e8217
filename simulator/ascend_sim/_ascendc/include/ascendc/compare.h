// Comparisons, which give one bit for each element, and the calls that choose elements by such bits.
#pragma once

#include "data_copy.h"
#include "masks.h"

namespace AscendC {

enum class CMPMODE : uint8_t { LT, GT, EQ, LE, GE, NE };
enum class SELMODE : uint8_t { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };
enum class GatherMaskMode : uint8_t { VERSION_V1, VERSION_V2 };
constexpr GatherMaskMode defaultGatherMaskMode = GatherMaskMode::VERSION_V2;

struct GatherMaskParams {
  uint32_t src0BlockStride = DEFAULT_BLK_STRIDE;
  uint32_t repeatTimes = 0;
  uint32_t src0RepeatStride = DEFAULT_REPEAT_STRIDE;
  uint32_t src1RepeatStride = DEFAULT_REPEAT_STRIDE;

  GatherMaskParams() {}
  GatherMaskParams(uint32_t block_stride, uint32_t repeats, uint32_t repeat_stride, uint32_t pattern_stride)
      : src0BlockStride(block_stride),
        repeatTimes(repeats),
        src0RepeatStride(repeat_stride),
        src1RepeatStride(pattern_stride) {}
};

}  // namespace AscendC

namespace ascend_sim::vector {

void compare(const Operand& dst, const Operand& src0, const Operand& src1, AscendC::CMPMODE mode,
             const Request& request);
void compare_with_scalar(const Operand& dst, const Operand& src, uint64_t scalar_bits, AscendC::CMPMODE mode,
                         const Request& request);
void compare_into_register(const Operand& src0, const Operand& src1, AscendC::CMPMODE mode, const Request& request);
void store_compare_register(const Operand& dst);
void load_compare_register(const Operand& src);

// Where `choices` or the scalar is null, the compare register stands for it.
void select(const Operand& dst, const Operand* choices, const Operand& src0, const Operand& src1, AscendC::SELMODE mode,
            const Request& request);
void select_scalar(const Operand& dst, const Operand& choices, const Operand& src0, const uint64_t* scalar_bits,
                   AscendC::SELMODE mode, const Request& request);

// Returns how many elements were kept. Without a tensor as the pattern, one of the fixed patterns is used.
uint64_t gather_by_pattern(const Operand& dst, const Operand& src, const Operand* pattern, uint32_t fixed_pattern,
                           bool counts, uint32_t count, const AscendC::GatherMaskParams& params);

// The right-hand side of `dst = src0 < src1`, which runs when it is assigned.
struct WholeTensorComparison {
  AscendC::CMPMODE mode;
  Operand src0, src1;
  uint32_t count;

  void assign_to(const Operand& dst) const { compare(dst, src0, src1, mode, by_count(count)); }
};

}  // namespace ascend_sim::vector

namespace AscendC {

template <class T, class U>
void Compare(const LocalTensor<U>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, CMPMODE mode,
             uint32_t count) {
  ascend_sim::vector::compare(dst, src0, src1, mode, ascend_sim::vector::by_count(count));
}

template <class T, class U, bool isSetMask = true>
void Compare(const LocalTensor<U>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, CMPMODE mode,
             ascend_sim::vector::Mask mask, int64_t repeats, const BinaryRepeatParams& strides) {
  ascend_sim::vector::compare(dst, src0, src1, mode, by_mask(isSetMask, mask, repeats, strides));
}

template <class T, bool isSetMask = true>
void Compare(const LocalTensor<T>& src0, const LocalTensor<T>& src1, CMPMODE mode, ascend_sim::vector::Mask mask,
             const BinaryRepeatParams& strides) {
  ascend_sim::vector::compare_into_register(src0, src1, mode, by_mask(isSetMask, mask, 1, strides));
}

#define ASCEND_SIM_COMPARE_WITH_SCALAR(Name)                                                                       \
  template <class T, class U>                                                                                      \
  void Name(const LocalTensor<U>& dst, const LocalTensor<T>& src, PrimT<T> scalar, CMPMODE mode, uint32_t count) { \
    using namespace ascend_sim::vector;                                                                            \
    compare_with_scalar(dst, src, bits_of(scalar), mode, by_count(count));                                         \
  }                                                                                                                \
  template <class T, class U, bool isSetMask = true>                                                               \
  void Name(const LocalTensor<U>& dst, const LocalTensor<T>& src, PrimT<T> scalar, CMPMODE mode,                   \
            ascend_sim::vector::Mask mask, int64_t repeats, const UnaryRepeatParams& strides) {                    \
    using namespace ascend_sim::vector;                                                                            \
    compare_with_scalar(dst, src, bits_of(scalar), mode, by_mask(isSetMask, mask, repeats, strides));              \
  }

ASCEND_SIM_COMPARE_WITH_SCALAR(Compares)
ASCEND_SIM_COMPARE_WITH_SCALAR(CompareScalar)
#undef ASCEND_SIM_COMPARE_WITH_SCALAR

#define ASCEND_SIM_COMPARISON(symbol, Mode)                                                                           \
  template <class T>                                                                                                  \
  ascend_sim::vector::WholeTensorComparison operator symbol(const LocalTensor<T>& src0, const LocalTensor<T>& src1) { \
    return {CMPMODE::Mode, src0, src1, src0.GetSize()};                                                               \
  }

ASCEND_SIM_COMPARISON(<, LT)
ASCEND_SIM_COMPARISON(>, GT)
ASCEND_SIM_COMPARISON(==, EQ)
ASCEND_SIM_COMPARISON(<=, LE)
ASCEND_SIM_COMPARISON(>=, GE)
ASCEND_SIM_COMPARISON(!=, NE)
#undef ASCEND_SIM_COMPARISON

template <class T>
void GetCmpMask(const LocalTensor<T>& dst) {
  ascend_sim::vector::store_compare_register(dst);
}

template <class T>
void SetCmpMask(const LocalTensor<T>& src) {
  ascend_sim::vector::load_compare_register(src);
}

template <class T, class U>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& choices, const LocalTensor<T>& src0,
            const LocalTensor<T>& src1, SELMODE mode, uint32_t count) {
  const ascend_sim::Operand bits = choices;
  ascend_sim::vector::select(dst, &bits, src0, src1, mode, ascend_sim::vector::by_count(count));
}

// Select sets the mask, whatever isSetMask says.
template <class T, class U, bool isSetMask = true>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& choices, const LocalTensor<T>& src0,
            const LocalTensor<T>& src1, SELMODE mode, ascend_sim::vector::Mask mask, int64_t repeats,
            const BinaryRepeatParams& strides) {
  const ascend_sim::Operand bits = choices;
  ascend_sim::vector::select(dst, &bits, src0, src1, mode, by_mask(true, mask, repeats, strides));
}

template <class T, SELMODE mode>
void Select(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, int64_t repeats,
            const BinaryRepeatParams& strides) {
  ascend_sim::vector::select(dst, nullptr, src0, src1, mode, ascend_sim::vector::by_mask(false, 0, repeats, strides));
}

template <class T, class U>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& choices, const LocalTensor<T>& src0, PrimT<T> scalar,
            SELMODE mode, uint32_t count) {
  const uint64_t bits = ascend_sim::vector::bits_of(scalar);
  ascend_sim::vector::select_scalar(dst, choices, src0, &bits, mode, ascend_sim::vector::by_count(count));
}

template <class T, class U, bool isSetMask = true>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& choices, const LocalTensor<T>& src0, PrimT<T> scalar,
            SELMODE mode, ascend_sim::vector::Mask mask, int64_t repeats, const BinaryRepeatParams& strides) {
  const uint64_t bits = ascend_sim::vector::bits_of(scalar);
  ascend_sim::vector::select_scalar(dst, choices, src0, &bits, mode, by_mask(true, mask, repeats, strides));
}

template <class T, class U>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& choices, const LocalTensor<T>& src0, int64_t repeats,
            const BinaryRepeatParams& strides) {
  using namespace ascend_sim::vector;
  select_scalar(dst, choices, src0, nullptr, SELMODE::VSEL_TENSOR_SCALAR_MODE, by_mask(false, 0, repeats, strides));
}

template <class T, class U, GatherMaskMode = defaultGatherMaskMode>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<U>& pattern, bool counts,
                uint32_t count, const GatherMaskParams& params, uint64_t& kept) {
  const ascend_sim::Operand bits = pattern;
  kept = ascend_sim::vector::gather_by_pattern(dst, src, &bits, 0, counts, count, params);
}

template <class T, GatherMaskMode = defaultGatherMaskMode>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t pattern, bool counts, uint32_t count,
                const GatherMaskParams& params, uint64_t& kept) {
  kept = ascend_sim::vector::gather_by_pattern(dst, src, nullptr, pattern, counts, count, params);
}

}  // namespace AscendC
