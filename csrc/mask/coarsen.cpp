#include "coarsen.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace ascend::mask {
namespace {

bool all_hidden(const uint8_t* cells, int64_t count, int64_t stride) {
  if (stride == 1) return !std::memchr(cells, 0, count);
  for (int64_t i = 0; i < count; ++i)
    if (!cells[i * stride]) return false;
  return true;
}

}  // namespace

void coarsen(MaskView mask, int64_t splits, uint8_t* grid) {
  std::fill_n(grid, splits * splits, 1);
  if (mask.rows == 0 || mask.columns == 0) return;
  int64_t grid_row_stride = splits, grid_column_stride = 1;
  // Read along the axis that is closer in memory.
  if (std::abs(mask.column_stride) > std::abs(mask.row_stride)) {
    mask = {mask.data, mask.columns, mask.rows, mask.column_stride, mask.row_stride};
    std::swap(grid_row_stride, grid_column_stride);
  }
  const int64_t height = mask.rows / splits, width = mask.columns / splits;
  for (int64_t row = 0; row < mask.rows; ++row) {
    const uint8_t* cells = mask.data + row * mask.row_stride;
    uint8_t* blocks = grid + row / height * grid_row_stride;
    for (int64_t block = 0; block < splits; ++block) {
      uint8_t& hidden = blocks[block * grid_column_stride];
      hidden = hidden && all_hidden(cells + block * width * mask.column_stride, width, mask.column_stride);
    }
  }
}

}  // namespace ascend::mask
