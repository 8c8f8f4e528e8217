// Each row of blocks is folded into one row of bytes, skipping the blocks that are already known to be visible.
#include <cstring>
#include <utility>

#include "operators.h"
#include "parallel.h"

namespace ascend::mask {
namespace {

constexpr int64_t kRowsAtOnce = 4;
// Narrower blocks cost less to read than to keep track of.
constexpr int64_t kNarrow = 8, kShortestSkip = 128;
using Runs = std::vector<std::pair<int64_t, int64_t>>;

// The minimum is 0 where any cell is visible. Rows past `last` repeat it.
void fold(Source mask, int64_t row, int64_t last, int64_t begin, int64_t end, uint8_t* __restrict folded) {
  const auto start = [&](int64_t offset) { return mask.row(std::min(row + offset, last)); };
  const uint8_t *a = start(0), *b = start(1), *c = start(2), *d = start(3);
  const auto lowest = [&](int64_t at) { return std::min(std::min(a[at], b[at]), std::min(c[at], d[at])); };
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

template <int64_t kWidth = kNarrow>
void fold_narrow(const uint8_t* __restrict folded, int64_t width, int64_t blocks, uint8_t* __restrict hidden) {
  if constexpr (kWidth > 1)
    if (width < kWidth) return fold_narrow<kWidth - 1>(folded, width, blocks, hidden);
  for (int64_t block = 0; block < blocks; ++block) {
    uint8_t all = 1;
    for (int64_t i = 0; i < kWidth; ++i) all &= folded[block * kWidth + i];
    hidden[block] = all;
  }
}

void coarsen_rows(Source mask, int64_t first, int64_t end, int64_t blocks, uint8_t* folded, uint8_t* hidden) {
  const int64_t width = mask.columns / blocks;
  std::fill_n(folded, mask.columns, 1);
  std::fill_n(hidden, blocks, 1);
  Runs runs{{0, mask.columns}};
  for (int64_t row = first, next_look = kRowsAtOnce; row < end && !runs.empty();) {
    for (auto [begin, stop] : runs) fold(mask, row, end - 1, begin, stop, folded);
    row += kRowsAtOnce;
    if (width > kNarrow && (row - first == next_look || row >= end)) {
      runs = strike_out(runs, folded, width, hidden);
      next_look += std::min<int64_t>(3 * next_look, 64);
    }
  }
  if (width <= kNarrow) fold_narrow(folded, width, blocks, hidden);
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
