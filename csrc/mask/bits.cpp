#include "bits.h"

#include "packing.h"
#include "parallel.h"

namespace ascend::mask {
namespace {

void transpose(uint64_t (&tile)[64]) {
  uint64_t low = 0xFFFFFFFF;
  for (int half = 32; half; half /= 2, low ^= low << half)
    for (int row = 0; row < 64; row = (row + half + 1) & ~half) {
      const uint64_t differing = ((tile[row] >> half) ^ tile[row + half]) & low;
      tile[row] ^= differing << half;
      tile[row + half] ^= differing;
    }
}

// Packing rows gives the bits of columns.
Bits columns_of(Source mask, int threads) {
  Bits bits(mask.rows);
  parallel_ranges(bits.words, 8, threads, [&](int64_t begin, int64_t end) {
    std::vector<uint8_t> packed(8 * bits.side);
    for (int64_t word = begin; word < end; ++word) {
      for (int64_t byte = 0; byte < 8; ++byte) {
        const uint8_t* rows[8];
        for (int64_t i = 0; i < 8; ++i) rows[i] = mask.row(std::min(word * 64 + byte * 8 + i, bits.side - 1));
        pack_rows(rows, bits.side, mask.column_stride, &packed[byte * bits.side]);
      }
      const uint64_t present = ~uint64_t{0} >> std::max<int64_t>(word * 64 + 64 - bits.side, 0);
      for (int64_t column = 0; column < bits.side; ++column) {
        uint64_t hidden = 0;
        for (int64_t byte = 0; byte < 8; ++byte) hidden |= uint64_t{packed[byte * bits.side + column]} << 8 * byte;
        bits.row(column)[word] = ~hidden & present;
      }
    }
  });
  return bits;
}

}  // namespace

Bits::Bits(Source mask, int threads)
    : Bits(mask.is_column_major() ? columns_of(mask.transposed(), threads)
                                  : columns_of(mask, threads).transposed(threads)) {}

int64_t Bits::count(int64_t query) const {
  int64_t total = 0;
  for (int64_t word = 0; word < words; ++word) total += __builtin_popcountll(row(query)[word]);
  return total;
}

Bits Bits::transposed(int threads) const {
  Bits other(side);
  parallel_for(words, threads, [&](int64_t across) {
    for (int64_t down = 0; down < words; ++down) {
      uint64_t tile[64] = {};
      for (int64_t i = 0; i < std::min<int64_t>(64, side - down * 64); ++i) tile[i] = row(down * 64 + i)[across];
      transpose(tile);
      for (int64_t i = 0; i < std::min<int64_t>(64, side - across * 64); ++i)
        other.row(across * 64 + i)[down] = tile[i];
    }
  });
  return other;
}

}  // namespace ascend::mask
