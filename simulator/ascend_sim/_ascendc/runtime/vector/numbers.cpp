#include "numbers.h"

#include "ascendc/machine.h"

namespace ascend_sim::vector {
namespace {

template <class Float>
using BitsOf = std::conditional_t<sizeof(Float) == 2, uint16_t, uint32_t>;

template <class Float>
long double magnitude(BitsOf<Float> bits) {
  return __builtin_fabsf(static_cast<float>(__builtin_bit_cast(Float, bits)));
}

// Rounds to a type of float. The other modes start from the nearest value, and may step to its neighbour.
template <class Float>
Float round_to_float(long double value, RoundMode mode) {
  const Float nearest = static_cast<Float>(static_cast<float>(value));
  const bool is_exact = static_cast<float>(nearest) == value || value != value;
  if (is_exact || mode == RoundMode::CAST_RINT || mode == RoundMode::CAST_NONE) return nearest;

  const long double size = __builtin_fabsl(value);
  BitsOf<Float> toward_zero = __builtin_bit_cast(BitsOf<Float>, nearest);
  if (magnitude<Float>(toward_zero) > size) toward_zero -= 1;
  const BitsOf<Float> away = toward_zero + 1;
  switch (mode) {
    case RoundMode::CAST_FLOOR:
      return __builtin_bit_cast(Float, value < 0 ? away : toward_zero);
    case RoundMode::CAST_CEIL:
      return __builtin_bit_cast(Float, value > 0 ? away : toward_zero);
    case RoundMode::CAST_TRUNC:
      return __builtin_bit_cast(Float, toward_zero);
    case RoundMode::CAST_ODD:
      return __builtin_bit_cast(Float, toward_zero % 2 == 1 ? toward_zero : away);
    default:
      break;
  }
  const bool is_tie = size - magnitude<Float>(toward_zero) == magnitude<Float>(away) - size;
  return is_tie ? __builtin_bit_cast(Float, away) : nearest;
}

int64_t round_to_integer(long double value, RoundMode mode, int64_t lowest, int64_t highest) {
  if (value != value) return 0;
  if (value <= lowest) return lowest;
  if (value >= highest) return highest;
  return static_cast<int64_t>(round_to_whole(value, mode));
}

template <class T>
void widen(float* __restrict floats, const void* __restrict elements, uint32_t count) {
  for (uint32_t i = 0; i < count; ++i) floats[i] = static_cast<float>(element_at<T>(elements, i));
}

template <class T>
void narrow(void* __restrict elements, const float* __restrict floats, uint32_t count) {
  for (uint32_t i = 0; i < count; ++i) set_element(elements, i, static_cast<T>(floats[i]));
}

}  // namespace

long double round_to_whole(long double value, RoundMode mode) {
  switch (mode) {
    case RoundMode::CAST_FLOOR:
      return __builtin_floorl(value);
    case RoundMode::CAST_CEIL:
      return __builtin_ceill(value);
    case RoundMode::CAST_ROUND:
      return __builtin_roundl(value);
    case RoundMode::CAST_TRUNC:
      return __builtin_truncl(value);
    default:
      return __builtin_rintl(value);
  }
}

long double read_number(const void* elements, uint64_t index, Type type) {
  switch (type) {
    case Type::Int4:
      return int32_t{AscendC::int4b_t(element_at<uint8_t>(elements, index / 2) >> (index % 2 * 4))};
    case Type::Int8:
      return element_at<int8_t>(elements, index);
    case Type::Bool:
    case Type::UInt8:
      return element_at<uint8_t>(elements, index);
    case Type::Int16:
      return element_at<int16_t>(elements, index);
    case Type::UInt16:
      return element_at<uint16_t>(elements, index);
    case Type::Half:
      return static_cast<float>(element_at<half>(elements, index));
    case Type::BFloat16:
      return static_cast<float>(element_at<bfloat16_t>(elements, index));
    case Type::Int32:
      return element_at<int32_t>(elements, index);
    case Type::UInt32:
      return element_at<uint32_t>(elements, index);
    case Type::Float:
      return element_at<float>(elements, index);
    case Type::Int64:
      return element_at<int64_t>(elements, index);
    default:
      unsupported("arithmetic on %s", name_of(type));
  }
}

void write_number(void* elements, uint64_t index, Type type, long double value, RoundMode mode) {
  switch (type) {
    case Type::Int4: {
      const int shift = index % 2 * 4;
      const uint8_t other_half = element_at<uint8_t>(elements, index / 2) & (0xf0 >> shift);
      return set_element<uint8_t>(elements, index / 2,
                                  other_half | (round_to_integer(value, mode, -8, 7) & 0xf) << shift);
    }
    case Type::Int8:
      return set_element<int8_t>(elements, index, round_to_integer(value, mode, INT8_MIN, INT8_MAX));
    case Type::UInt8:
      return set_element<uint8_t>(elements, index, round_to_integer(value, mode, 0, UINT8_MAX));
    case Type::Int16:
      return set_element<int16_t>(elements, index, round_to_integer(value, mode, INT16_MIN, INT16_MAX));
    case Type::Int32:
      return set_element<int32_t>(elements, index, round_to_integer(value, mode, INT32_MIN, INT32_MAX));
    case Type::Int64:
      return set_element<int64_t>(elements, index, round_to_integer(value, mode, INT64_MIN, INT64_MAX));
    case Type::Half:
      return set_element(elements, index, round_to_float<half>(value, mode));
    case Type::BFloat16:
      return set_element(elements, index, round_to_float<bfloat16_t>(value, mode));
    case Type::Float:
      return set_element(elements, index, round_to_float<float>(value, mode));
    default:
      unsupported("arithmetic on %s", name_of(type));
  }
}

void to_floats(float* floats, const void* elements, Type type, uint32_t count) {
  switch (type) {
    case Type::Float:
      return widen<float>(floats, elements, count);
    case Type::Half:
      return widen<half>(floats, elements, count);
    case Type::BFloat16:
      return widen<bfloat16_t>(floats, elements, count);
    case Type::Int8:
      return widen<int8_t>(floats, elements, count);
    case Type::UInt8:
      return widen<uint8_t>(floats, elements, count);
    default:
      break;
  }
  for (uint32_t i = 0; i < count; ++i) floats[i] = read_number(elements, i, type);
}

void from_floats(void* elements, Type type, const float* floats, uint32_t count) {
  switch (type) {
    case Type::Float:
      return narrow<float>(elements, floats, count);
    case Type::Half:
      return narrow<half>(elements, floats, count);
    case Type::BFloat16:
      return narrow<bfloat16_t>(elements, floats, count);
    default:
      break;
  }
  for (uint32_t i = 0; i < count; ++i) write_number(elements, i, type, floats[i]);
}

}  // namespace ascend_sim::vector
