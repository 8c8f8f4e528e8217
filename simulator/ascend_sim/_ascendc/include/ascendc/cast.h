// Conversions between types, of tensors and of scalars.
#pragma once

#include "data_copy.h"
#include "masks.h"

namespace AscendC {

constexpr int32_t VDEQ_TENSOR_SIZE = 16;

// The parameters of CastDequant, for each of the 16 places in a block.
struct VdeqInfo {
  float vdeqScale[VDEQ_TENSOR_SIZE] = {};
  int16_t vdeqOffset[VDEQ_TENSOR_SIZE] = {};
  bool vdeqSignMode[VDEQ_TENSOR_SIZE] = {};

  VdeqInfo() {}
  VdeqInfo(const float scales[], const int16_t offsets[], const bool signs[]) {
    __builtin_memcpy(vdeqScale, scales, sizeof(vdeqScale));
    __builtin_memcpy(vdeqOffset, offsets, sizeof(vdeqOffset));
    __builtin_memcpy(vdeqSignMode, signs, sizeof(vdeqSignMode));
  }
};

enum class SaturationMode : uint8_t { FLOAT, CAST };

}  // namespace AscendC

namespace ascend_sim::vector {

void cast(const Operand& dst, const Operand& src, AscendC::RoundMode mode, const Request& request);
void cast_dequantized(const Operand& dst, const Operand& src, bool per_place, bool upper_half, const Request& request);
uint64_t cast_scalar(float value, Type type, AscendC::RoundMode mode);

void set_dequantization(uint64_t half_bits);
void set_dequantization(float scale, int16_t offset, bool is_signed);
void set_dequantization(const Operand& table, const AscendC::VdeqInfo& info);

}  // namespace ascend_sim::vector

namespace AscendC {

template <class T, class U>
void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode mode, uint32_t count) {
  ascend_sim::vector::cast(dst, src, mode, ascend_sim::vector::by_count(count));
}

template <class T, class U, bool isSetMask = true>
void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode mode, ascend_sim::vector::Mask mask,
          int64_t repeats, const UnaryRepeatParams& strides) {
  ascend_sim::vector::cast(dst, src, mode, by_mask(isSetMask, mask, repeats, strides));
}

#define ASCEND_SIM_CAST_DEQUANT(Name)                                                                                \
  template <class T, class U, bool isVecDeq = true, bool halfBlock = true>                                           \
  void Name(const LocalTensor<T>& dst, const LocalTensor<U>& src, uint32_t count) {                                  \
    ascend_sim::vector::cast_dequantized(dst, src, isVecDeq, halfBlock, ascend_sim::vector::by_count(count));        \
  }                                                                                                                  \
  template <class T, class U, bool isSetMask = true, bool isVecDeq = true, bool halfBlock = true>                    \
  void Name(const LocalTensor<T>& dst, const LocalTensor<U>& src, ascend_sim::vector::Mask mask, int64_t repeats,    \
            const UnaryRepeatParams& strides) {                                                                      \
    ascend_sim::vector::cast_dequantized(dst, src, isVecDeq, halfBlock, by_mask(isSetMask, mask, repeats, strides)); \
  }

ASCEND_SIM_CAST_DEQUANT(CastDequant)
ASCEND_SIM_CAST_DEQUANT(CastDeq)
#undef ASCEND_SIM_CAST_DEQUANT

inline void SetDeqScale(half scale) { ascend_sim::vector::set_dequantization(ascend_sim::vector::bits_of(scale)); }

inline void SetDeqScale(float scale, int16_t offset, bool is_signed) {
  ascend_sim::vector::set_dequantization(scale, offset, is_signed);
}

template <class T>
void SetDeqScale(const LocalTensor<T>& table, const VdeqInfo& info) {
  ascend_sim::vector::set_dequantization(table, info);
}

// Only the chip's defaults are simulated: casts to integers saturate, and floats overflow to infinity.
template <SaturationMode mode>
bool GetSaturationFlag() {
  return mode == SaturationMode::CAST;
}

template <SaturationMode mode>
void SetSaturationFlag(bool saturates) {
  if (saturates != GetSaturationFlag<mode>())
    ascend_sim::unsupported("SetSaturationFlag with a value other than the default");
}

template <class From, class To, RoundMode mode>
To Cast(From value) {
  static_assert(std::is_same_v<From, float>, "A scalar cast with a rounding mode takes a float.");
  const uint64_t bits = ascend_sim::vector::cast_scalar(value, ascend_sim::kTypeOf<To>, mode);
  To result;
  __builtin_memcpy(&result, &bits, sizeof(result));
  return result;
}

template <class From, class To, RoundMode mode>
To ScalarCast(From value) {
  return Cast<From, To, mode>(value);
}

inline bfloat16_t Cast(float value) { return value; }
inline float Cast(bfloat16_t value) { return value; }
inline bfloat16_t ToBfloat16(float value) { return value; }

template <class T>
float ToFloat(T value) {
  return value;
}

}  // namespace AscendC
