// Coarsening of attention masks. In a mask, a byte that is not 0 hides.
#pragma once

#include <cstdint>

namespace ascend::mask {

struct MaskView {
  const uint8_t* data;
  int64_t rows, columns, row_stride, column_stride;
};

// Fills the contiguous `splits` x `splits` grid: 1 where the whole block is hidden. `splits` divides both sides.
void coarsen(MaskView mask, int64_t splits, uint8_t* grid);

}  // namespace ascend::mask
