// The arithmetic of atomic updates.
#pragma once

#include <cmath>
#include <type_traits>

#include "elements.h"

namespace ascend::sim {

// Numbered as Triton's `atomic_rmw_op` attribute, followed by compare-and-swap.
enum class Update { none, bit_and, bit_or, bit_xor, add, fadd, max, min, umax, umin, exchange, compare_and_swap };

template <class T>
T updated(Update update, T old, T value) {
  if constexpr (std::is_integral_v<T>) {
    using Unsigned = std::make_unsigned_t<T>;
    const Unsigned a = old, b = value;
    switch (update) {
      case Update::bit_and: return a & b;
      case Update::bit_or: return a | b;
      case Update::bit_xor: return a ^ b;
      case Update::add: return a + b;
      case Update::max: return old > value ? old : value;
      case Update::min: return old < value ? old : value;
      case Update::umax: return a > b ? a : b;
      case Update::umin: return a < b ? a : b;
      default: return value;
    }
  } else {
    switch (update) {
      case Update::add:
      case Update::fadd: return old + value;
      case Update::max: return std::fmax(old, value);
      case Update::min: return std::fmin(old, value);
      default: return value;
    }
  }
}

// All three pointers are to registers.
inline void apply_update(Kind kind, Update update, const char* old, const char* value, char* result) {
  const auto apply = [&](auto zero) {
    using T = decltype(zero);
    write_as<T>(result, updated<T>(update, read_as<T>(old), read_as<T>(value)));
  };
  switch (kind) {
    case Kind::i8: return apply(int8_t{});
    case Kind::i16: return apply(int16_t{});
    case Kind::i32: return apply(int32_t{});
    case Kind::i64: return apply(int64_t{});
    case Kind::f64: return apply(double{});
    default: apply(float{});
  }
  if (is_half(kind)) {
    uint32_t bits = read_as<uint32_t>(result);
    round_to_half(kind, &bits, &bits, 1);
    write_as(result, bits);
  }
}

}  // namespace ascend::sim
