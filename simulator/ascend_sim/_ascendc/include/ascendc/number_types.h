// The number types that Ascend C adds to C++. Host code may include this file by itself.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

using half = _Float16;

// The upper half of a float. A conversion to it rounds to the nearest value, and to the even one in a tie.
struct bfloat16_t {
  uint16_t bits;

  bfloat16_t() = default;

  template <class Number, std::enable_if_t<std::is_convertible_v<Number, float>, int> = 0>
  constexpr bfloat16_t(Number number) : bits(0) {
    const float value = static_cast<float>(number);
    const uint32_t wide = __builtin_bit_cast(uint32_t, value);
    const uint32_t just_below_half = 0x7fff + ((wide >> 16) & 1);
    bits = value != value ? 0x7fff : (wide + just_below_half) >> 16;
  }

  constexpr operator float() const { return __builtin_bit_cast(float, static_cast<uint32_t>(bits) << 16); }
};

namespace AscendC {

// A signed integer of four bits. In a tensor, two of them share a byte, and the first is in the low bits.
struct int4b_t {
  uint8_t storage;

  int4b_t() = default;
  constexpr int4b_t(int32_t value) : storage(value & 0xf) {}
  constexpr operator int32_t() const { return ((storage & 0xf) ^ 8) - 8; }
};

template <class T>
struct SizeOfBits {
  static constexpr uint32_t value = std::is_same_v<std::remove_cv_t<T>, int4b_t> ? 4 : 8 * sizeof(T);
};

enum class RoundMode : uint8_t {
  CAST_NONE,
  CAST_RINT,
  CAST_FLOOR,
  CAST_CEIL,
  CAST_ROUND,
  CAST_TRUNC,
  CAST_ODD,
  CAST_HYBRID
};

}  // namespace AscendC

namespace ascend_sim {

// The type of an element, as the runtime sees it.
enum class Type : uint8_t {
  Int4,
  Int8,
  UInt8,
  Int16,
  UInt16,
  Half,
  BFloat16,
  Int32,
  UInt32,
  Float,
  Int64,
  UInt64,
  Double,
  Bool,
  Other
};

template <class T>
inline constexpr Type kTypeOf = Type::Other;
template <class T>
inline constexpr Type kTypeOf<const T> = kTypeOf<T>;
template <>
inline constexpr Type kTypeOf<AscendC::int4b_t> = Type::Int4;
template <>
inline constexpr Type kTypeOf<int8_t> = Type::Int8;
template <>
inline constexpr Type kTypeOf<uint8_t> = Type::UInt8;
template <>
inline constexpr Type kTypeOf<int16_t> = Type::Int16;
template <>
inline constexpr Type kTypeOf<uint16_t> = Type::UInt16;
template <>
inline constexpr Type kTypeOf<half> = Type::Half;
template <>
inline constexpr Type kTypeOf<bfloat16_t> = Type::BFloat16;
template <>
inline constexpr Type kTypeOf<int32_t> = Type::Int32;
template <>
inline constexpr Type kTypeOf<uint32_t> = Type::UInt32;
template <>
inline constexpr Type kTypeOf<float> = Type::Float;
template <>
inline constexpr Type kTypeOf<int64_t> = Type::Int64;
template <>
inline constexpr Type kTypeOf<uint64_t> = Type::UInt64;
template <>
inline constexpr Type kTypeOf<double> = Type::Double;
template <>
inline constexpr Type kTypeOf<bool> = Type::Bool;

// Returns the type's name in C++, such as "half".
constexpr const char* name_of(Type type) {
  constexpr const char* kNames[] = {"int4b_t", "int8_t",     "uint8_t", "int16_t",  "uint16_t",
                                    "half",    "bfloat16_t", "int32_t", "uint32_t", "float",
                                    "int64_t", "uint64_t",   "double",  "bool",     "another type"};
  return kNames[static_cast<int>(type)];
}

}  // namespace ascend_sim
