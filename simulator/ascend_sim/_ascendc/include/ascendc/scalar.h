// Helpers for scalar code.
#pragma once

#include <limits>

#include "rearrange.h"

// The vendor's compiler has these built in. With a pack of parameters, ours give way to a library's own.

template <class First, class... Second, std::enable_if_t<sizeof...(Second) == 1, int> = 0>
constexpr std::common_type_t<First, Second...> min(First first, Second... second) {
  return ((second < first ? second : first), ...);
}

template <class First, class... Second, std::enable_if_t<sizeof...(Second) == 1, int> = 0>
constexpr std::common_type_t<First, Second...> max(First first, Second... second) {
  return ((first < second ? second : first), ...);
}

template <class... One, std::enable_if_t<sizeof...(One) == 1 && (std::is_same_v<One, float> && ...), int> = 0>
float sqrt(One... value) {
  return __builtin_sqrtf(value...);
}

template <class... One, std::enable_if_t<sizeof...(One) == 1 && (std::is_signed_v<One> && ...), int> = 0>
constexpr auto abs(One... value) {
  return ((value <= 0 ? 0 - value : value), ...);
}

inline int64_t clz(uint64_t value) { return value == 0 ? 64 : __builtin_clzll(value); }

namespace AscendC {

constexpr int32_t CeilDivision(int32_t dividend, int32_t divisor) {
  return divisor == 0 ? 0 : (dividend + divisor - 1) / divisor;
}
constexpr uint32_t DivCeil(uint32_t dividend, uint32_t divisor) { return (dividend + divisor - 1) / divisor; }
constexpr uint32_t Ceil(uint32_t dividend, uint32_t divisor) { return DivCeil(dividend, divisor); }
constexpr uint32_t AlignUp(uint32_t value, uint32_t multiple) { return DivCeil(value, multiple) * multiple; }

template <int bit>
int64_t GetBitCount(uint64_t value) {
  return __builtin_popcountll(bit == 1 ? value : ~value);
}

// Returns the place of the lowest bit that equals `bit`, or -1 if there is none.
template <int bit>
int64_t GetSFFValue(uint64_t value) {
  return __builtin_ffsll(bit == 1 ? value : ~value) - 1;
}

inline int64_t CountLeadingZero(uint64_t value) { return clz(value); }
inline int64_t CountBitsCntSameAsSignBit(int64_t value) {
  return value == 0 || value == -1 ? -1 : __builtin_clrsbll(value);
}

// The older names.

template <int bit>
int64_t ScalarGetCountOfValue(uint64_t value) {
  return GetBitCount<bit>(value);
}

template <int bit>
int64_t ScalarGetSFFValue(uint64_t value) {
  return GetSFFValue<bit>(value);
}

inline int64_t ScalarCountLeadingZero(uint64_t value) { return CountLeadingZero(value); }

// Each limit is given for half, for bfloat16_t, and by its name in std::numeric_limits.
#define ASCEND_SIM_LIMIT(Name, half_bits, bfloat16_bits, expression) \
  static constexpr T Name() {                                        \
    if constexpr (std::is_same_v<T, half>) {                         \
      return __builtin_bit_cast(T, uint16_t{half_bits});             \
    } else if constexpr (std::is_same_v<T, bfloat16_t>) {            \
      return __builtin_bit_cast(T, uint16_t{bfloat16_bits});         \
    } else {                                                         \
      return expression;                                             \
    }                                                                \
  }                                                                  \
  static void Name(const LocalTensor<T>& dst, uint32_t count) { Duplicate(dst, Name(), count); }

template <class T>
struct NumericLimits {
  ASCEND_SIM_LIMIT(Max, 0x7bff, 0x7f7f, std::numeric_limits<T>::max())
  ASCEND_SIM_LIMIT(Lowest, 0xfbff, 0xff7f, std::numeric_limits<T>::lowest())
  ASCEND_SIM_LIMIT(Min, 0x0400, 0x0080, std::numeric_limits<T>::min())
  ASCEND_SIM_LIMIT(Infinity, 0x7c00, 0x7f80, std::numeric_limits<T>::infinity())
  ASCEND_SIM_LIMIT(NegativeInfinity, 0xfc00, 0xff80, -std::numeric_limits<T>::infinity())
  ASCEND_SIM_LIMIT(QuietNaN, 0x7e00, 0x7fc0, std::numeric_limits<T>::quiet_NaN())
  ASCEND_SIM_LIMIT(SignalingNaN, 0x7d00, 0x7fa0, std::numeric_limits<T>::signaling_NaN())
  ASCEND_SIM_LIMIT(DeNormMin, 0x0001, 0x0001, std::numeric_limits<T>::denorm_min())
};

#undef ASCEND_SIM_LIMIT

}  // namespace AscendC
