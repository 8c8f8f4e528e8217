// Each row of blocks is folded into one row of bytes, skipping the blocks that are already known to be visible.
#include <cstring>
#include <type_traits>
#include <utility>

#include "operators.h"
#include "packing.h"
#include "parallel.h"

namespace ascend::mask {
namespace {

// Several streams hide the latency of skipping from run to run.
constexpr int64_t kRowsAtOnce = 8;
constexpr int64_t kShortestSkip = 128;
using Runs = std::vector<std::pair<int64_t, int64_t>>;

// The minimum is 0 where any cell is visible. Rows past `last` repeat it.
void fold(Source mask, int64_t row, int64_t last, int64_t begin, int64_t end, uint8_t* __restrict folded) {
  const auto start = [&](int64_t offset) { return mask.row(std::min(row + offset, last)); };
  const uint8_t *a = start(0), *b = start(1), *c = start(2), *d = start(3);
  const uint8_t *e = start(4), *f = start(5), *g = start(6), *h = start(7);
  const auto lowest = [&](int64_t at) {
    const auto least = [at](const uint8_t* one, const uint8_t* other) { return std::min(one[at], other[at]); };
    return std::min(std::min(least(a, b), least(c, d)), std::min(least(e, f), least(g, h)));
  };
  if (mask.column_stride == 1)
    for (int64_t i = begin; i < end; ++i) folded[i] = std::min(folded[i], lowest(i));
  else if (mask.column_stride == 2)
    for (int64_t i = begin; i < end; ++i) folded[i] = std::min(folded[i], lowest(2 * i));
  else
    for (int64_t i = begin; i < end; ++i) folded[i] = std::min(folded[i], lowest(i * mask.column_stride));
}

// Marks the blocks in which a visible cell has turned up, and gives the runs of columns still worth reading.
Runs strike_out(const Runs& runs, const uint8_t* folded, int64_t width, uint8_t* hidden) {
  Runs left;
  const auto keep = [&](int64_t begin, int64_t end) {
    if (begin == end) return;
    if (!left.empty() && begin - left.back().second < kShortestSkip)
      left.back().second = end;
    else
      left.emplace_back(begin, end);
  };
  for (auto [begin, end] : runs) {
    int64_t block = begin / width;
    while (begin < end) {
      if (folded[begin]) {
        const void* visible = std::memchr(folded + begin, 0, end - begin);
        block = (visible ? static_cast<const uint8_t*>(visible) - folded : end) / width;
        keep(begin, block * width);
        if (!visible) break;
      }
      hidden[block] = 0;
      begin = ++block * width;
    }
  }
  return left;
}

// Narrow blocks cost less to read than to keep track of.
constexpr int64_t kWidestNarrow = 32;
bool is_narrow(int64_t width) { return width <= kWidestNarrow && (width < 8 || width % 8 == 0); }

// The folded bytes are 0 or 1.
template <int64_t kWidth = kWidestNarrow>
void fold_narrow(const uint8_t* __restrict folded, int64_t width, int64_t blocks, uint8_t* __restrict hidden) {
  if constexpr (kWidth > 1)
    if (width < kWidth) return fold_narrow<kWidth - (kWidth > 8 ? 8 : 1)>(folded, width, blocks, hidden);
  using Word = std::conditional_t<kWidth % 8 == 0, uint64_t, uint8_t>;
  for (int64_t block = 0; block < blocks; ++block) {
    Word all = Word(kLowBits), word;
    for (int64_t i = 0; i < kWidth; i += sizeof word) {
      std::memcpy(&word, folded + block * kWidth + i, sizeof word);
      all &= word;
    }
    hidden[block] = all == Word(kLowBits);
  }
}

// libc searches with the widest vectors that the machine has.
int64_t skip_hidden_rows(Source mask, int64_t row, int64_t end) {
  if (mask.column_stride != 1) return row;
  if (mask.row_stride == mask.columns) {
    const auto* visible = static_cast<const uint8_t*>(std::memchr(mask.row(row), 0, (end - row) * mask.columns));
    return visible ? (visible - mask.data) / mask.columns : end;
  }
  while (row < end && !std::memchr(mask.row(row), 0, mask.columns)) ++row;
  return row;
}

void coarsen_rows(Source mask, int64_t first, int64_t end, int64_t blocks, uint8_t* folded, uint8_t* hidden) {
  const int64_t width = mask.columns / blocks;
  std::fill_n(hidden, blocks, 1);
  if ((first = skip_hidden_rows(mask, first, end)) == end) return;
  std::fill_n(folded, mask.columns, 1);
  Runs runs{{0, mask.columns}};
  for (int64_t row = first, next_look = kRowsAtOnce; row < end && !runs.empty();) {
    for (auto [begin, stop] : runs) fold(mask, row, end - 1, begin, stop, folded);
    row += kRowsAtOnce;
    if (!is_narrow(width) && (row - first == next_look || row >= end)) {
      runs = strike_out(runs, folded, width, hidden);
      next_look += std::min<int64_t>(3 * next_look, 64);
    }
  }
  if (is_narrow(width)) fold_narrow(folded, width, blocks, hidden);
}

}  // namespace

void coarsen(Source mask, Target grid, int threads) {
  const int64_t splits = grid.rows;
  if (mask.empty()) {
    static const uint8_t hidden = 1;
    return copy({&hidden, splits, splits, 0, 0}, grid, threads);
  }
  // Along an axis that repeats, one cell stands for a block.
  if (mask.row_stride == 0) mask.rows = splits;
  if (mask.column_stride == 0) mask.columns = splits;
  if (mask.is_column_major()) mask = mask.transposed(), grid = grid.transposed();

  // Where there are few blocks, threads share the rows of one.
  const int64_t height = mask.rows / splits,
                piece = divide_up(height, divide_up(threads > 1 ? 4 * threads : 1, splits));
  const int64_t pieces = divide_up(height, piece);
  const bool is_direct = pieces == 1 && grid.column_stride == 1;
  std::vector<uint8_t> partial(is_direct ? 0 : splits * pieces * splits);
  parallel_ranges(splits * pieces, 1, threads, [&](int64_t begin, int64_t end) {
    std::vector<uint8_t> folded(mask.columns);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t top = task / pieces * height, first = top + task % pieces * piece;
      uint8_t* hidden = is_direct ? grid.row(task) : &partial[task * splits];
      coarsen_rows(mask, first, std::min(first + piece, top + height), splits, folded.data(), hidden);
    }
  });
  if (is_direct) return;
  for (int64_t task = 0; task < splits * pieces; ++task)
    if (const int64_t first = task - task % pieces; first != task)
      for (int64_t block = 0; block < splits; ++block)
        partial[first * splits + block] &= partial[task * splits + block];
  copy({partial.data(), splits, splits, pieces * splits, 1}, grid, threads);
}

}  // namespace ascend::mask
