// The record of which bits of a byte are undefined.
//
// A comparison packs eight results into a byte, and the last few may come from padding. So for an undefined byte, the
// high half of its record says how many of its low bits are defined all the same. The low half holds the reasons.
#pragma once

#include <cstring>

#include "bytes.h"

namespace ascend_sim::vector {

constexpr uint8_t kReasons = 0x0f;

// Returns a byte in which the defined bits are set.
inline uint8_t defined_bits(uint8_t record) { return record == 0 ? 0xff : (1 << (record >> 4 & 7)) - 1; }

inline uint8_t record_for(uint8_t defined, uint8_t reasons) {
  return defined == 0xff ? 0 : (reasons & kReasons) | __builtin_ctz(~defined) << 4;
}

// Returns why one bit of an array is undefined, or 0.
inline uint8_t reasons_for_bit(const uint8_t* records, uint64_t bit) {
  const uint8_t record = records[bit / 8];
  return defined_bits(record) >> bit % 8 & 1 ? 0 : record & kReasons;
}

// Returns why any of some bytes is undefined, or 0.
inline uint8_t reasons_in(const uint8_t* records, uint64_t size) { return any_undefined(records, size) & kReasons; }

// Fills bytes with copies of one defined element.
inline void fill_with(Bytes to, uint64_t size, const void* element, uint32_t element_size) {
  for (uint64_t i = 0; i < size; ++i) to.data[i] = static_cast<const uint8_t*>(element)[i & (element_size - 1)];
  std::memset(to.undefined, 0, size);
}

// Leaves bytes with no value. They read as NaN in every type of float.
inline void spoil(Bytes bytes, uint64_t size, uint8_t reasons = kUnspecified) {
  std::memset(bytes.data, 0xff, size);
  std::memset(bytes.undefined, reasons, size);
}

}  // namespace ascend_sim::vector
