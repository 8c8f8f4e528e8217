// Eight rows of a mask as the bits of one row of bytes. These loops are written for the compiler to vectorise.
#pragma once

#include <algorithm>
#include <cstring>

#include "view.h"

namespace ascend::mask {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "bytes and bits are moved within 64-bit words");
constexpr uint64_t kLowBits = 0x0101010101010101;

// Bit r of packed[i] is set where rows[r][i * stride] is hidden.
inline void pack_rows(const uint8_t* const (&rows)[8], int64_t count, int64_t stride, uint8_t* __restrict packed) {
  const uint8_t *a = rows[0], *b = rows[1], *c = rows[2], *d = rows[3];
  const uint8_t *e = rows[4], *f = rows[5], *g = rows[6], *h = rows[7];
  const auto bits = [&](int64_t at) {
    const auto bit = [at](const uint8_t* row, uint8_t value) { return uint8_t(-uint8_t(row[at] != 0) & value); };
    return uint8_t(bit(a, 1) | bit(b, 2) | bit(c, 4) | bit(d, 8) | bit(e, 16) | bit(f, 32) | bit(g, 64) | bit(h, 128));
  };
  if (stride == 1)
    for (int64_t i = 0; i < count; ++i) packed[i] = bits(i);
  else
    for (int64_t i = 0; i < count; ++i) packed[i] = bits(i * stride);
}

inline void unpack_row(const uint8_t* __restrict packed, int bit, int64_t count, int64_t stride, uint8_t* row) {
  const uint8_t chosen = uint8_t(1 << bit);
  if (stride == 1)
    for (int64_t i = 0; i < count; ++i) row[i] = (packed[i] & chosen) != 0;
  else
    for (int64_t i = 0; i < count; ++i) row[i * stride] = (packed[i] & chosen) != 0;
}

// Writes the eight bits as eight adjacent bytes.
inline void spread_bits(uint8_t bits, uint8_t* cells) {
  const uint64_t word = (((bits * kLowBits & 0x8040201008040201) + 0x7F * kLowBits) >> 7) & kLowBits;
  std::memcpy(cells, &word, 8);
}

}  // namespace ascend::mask
