// Reading, writing and rounding elements whose type is known only at run time.
#pragma once

#include <cstring>

#include "ascendc/number_types.h"

namespace ascend_sim::vector {

using AscendC::RoundMode;

template <class T>
T element_at(const void* elements, uint64_t index = 0) {
  T value;
  std::memcpy(&value, static_cast<const uint8_t*>(elements) + index * sizeof(T), sizeof(T));
  return value;
}

template <class T>
void set_element(void* elements, uint64_t index, T value) {
  std::memcpy(static_cast<uint8_t*>(elements) + index * sizeof(T), &value, sizeof(T));
}

inline bool is_float(Type type) { return type == Type::Half || type == Type::BFloat16 || type == Type::Float; }

// The larger and the smaller of two numbers, as on the chip: NaN wins, and -0 is below +0.
inline float larger(float a, float b) { return a > b || a != a || (a == b && __builtin_signbit(b)) ? a : b; }
inline float smaller(float a, float b) { return a < b || a != a || (a == b && __builtin_signbit(a)) ? a : b; }

// Returns an element exactly. A long double holds every float and every int64_t.
long double read_number(const void* elements, uint64_t index, Type type);

// Rounds a number to a type, and stores it. Integers saturate, and NaN becomes the integer 0.
void write_number(void* elements, uint64_t index, Type type, long double value, RoundMode mode = RoundMode::CAST_RINT);

long double round_to_whole(long double value, RoundMode mode);

// These convert many elements at once, for types of at most 32 bits. They round to the nearest, and to even in a tie.
void to_floats(float* floats, const void* elements, Type type, uint32_t count);
void from_floats(void* elements, Type type, const float* floats, uint32_t count);

}  // namespace ascend_sim::vector
