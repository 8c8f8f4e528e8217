// Moves through memory, and moves bytes together with the record of which are undefined.
#pragma once

#include <cstring>

#include "ascendc/machine.h"

namespace ascend_sim {

inline Address operator+(Address address, int64_t bytes) {
  address.at += bytes;
  return address;
}

inline Bytes operator+(Bytes bytes, int64_t offset) { return {bytes.data + offset, bytes.undefined + offset}; }

inline void move_bytes(Bytes to, Bytes from, uint64_t size) {
  std::memmove(to.data, from.data, size);
  std::memmove(to.undefined, from.undefined, size);
}

// Joins the records of some bytes. The result is 0 if all of them are defined.
inline uint8_t any_undefined(const uint8_t* records, uint64_t size) {
  uint8_t joined = 0;
  for (uint64_t index = 0; index < size; ++index) joined |= records[index];
  return joined;
}

}  // namespace ascend_sim
