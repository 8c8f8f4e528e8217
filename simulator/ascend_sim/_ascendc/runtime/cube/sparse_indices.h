// The hidden buffer that LoadDataWithSparse fills and MmadWithSparse reads.
#pragma once

#include "call.h"

namespace ascend_sim::cube {

// It has two bits for each byte of L0B, at the same position. So the checks of L0B cover it too.
struct SparseIndices {
  static constexpr uint32_t kSize = 16 * 1024;

  uint8_t data[kSize];
  uint8_t undefined[kSize];

  SparseIndices() { __builtin_memset(undefined, kNeverWrittenOnChip, kSize); }

  // Returns the indices that belong to `size` bytes of L0B.
  Bytes of(const Address& in_l0b, uint64_t size) {
    if (in_l0b.at + size > 4 * kSize) stop(Fault::OnChipOverflow, "A sparse matrix goes past the end of L0B.");
    return Bytes{data, undefined} + in_l0b.at / 4;
  }
};

}  // namespace ascend_sim::cube
