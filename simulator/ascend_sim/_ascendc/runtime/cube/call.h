// The checks that all calls of the cube core share.
#pragma once

#include <initializer_list>

#include "ascendc/tensor.h"
#include "bytes.h"

namespace ascend_sim::cube {

constexpr uint32_t kBlock = 32;  // The bytes in a row of a fractal.
constexpr uint32_t kRows = 16;   // The rows of a fractal.
constexpr uint32_t kFractal = kRows * kBlock;

// In L0C, a row of a fractal has 16 elements of four bytes.
constexpr uint32_t kResultRow = 64;
constexpr uint32_t kResultFractal = kRows * kResultRow;

constexpr uint32_t ceil_div(uint32_t value, uint32_t unit) { return (value + unit - 1) / unit; }
constexpr uint32_t round_up(uint32_t value, uint32_t unit) { return ceil_div(value, unit) * unit; }

// Converts half floats to floats. An element with an undefined byte becomes undefined.
inline void widen_halves(Bytes to, Bytes from, uint32_t count) {
  for (uint32_t index = 0; index < count; ++index) {
    half narrow;
    std::memcpy(&narrow, from.data + 2 * index, 2);
    const float wide = narrow;
    std::memcpy(to.data + 4 * index, &wide, 4);
    std::memset(to.undefined + 4 * index, any_undefined(from.undefined + 2 * index, 2), 4);
  }
}

// A call, by the name that the kernel uses.
// A bad parameter ends the launch, since nobody knows what a device does next.
struct Call {
  const char* name;

  void require_range(const char* field, uint64_t value, uint64_t lowest, uint64_t highest) const;
  void require_multiple(const char* field, uint64_t value, uint64_t unit) const;
  void require_unit_flag(uint32_t value) const;

  // `role` is like "source". The operand must be in one of the spaces, and be aligned as that space demands.
  void require_place(const char* role, const Operand& operand, std::initializer_list<Space> spaces) const;
  void require_aligned(const char* role, const Address& address, uint32_t alignment) const;

  // The runs of a destination must not overlap, because a device writes them in any order.
  void require_disjoint(const Shape& destination) const;
};

}  // namespace ascend_sim::cube
