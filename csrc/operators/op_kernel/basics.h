// Small helpers for all kernels.
//
// The kernels rely on the compiler's auto-sync to order vector calls. For that, every function must be inline.
#pragma once

#include "kernel_operator.h"
#include "tiling_data.h"

namespace conformance {

using AscendC::GlobalTensor;
using AscendC::LocalTensor;
using AscendC::TPipe;
using AscendC::TPosition;

// A queue has two buffers, so that one is copied while the other is in use.
constexpr int32_t kBuffers = 2;
// The elements of four bytes that one repeat of a vector instruction takes, and that one block holds.
constexpr int32_t kLanes = 64;
constexpr int32_t kLanesInBlock = 8;

__aicore__ inline int64_t Smaller(int64_t first, int64_t second) { return first < second ? first : second; }
__aicore__ inline int64_t Larger(int64_t first, int64_t second) { return first > second ? first : second; }
__aicore__ inline int64_t DivideUp(int64_t dividend, int64_t divisor) { return (dividend + divisor - 1) / divisor; }
__aicore__ inline int64_t RoundUp(int64_t number, int64_t step) { return DivideUp(number, step) * step; }

template <class T>
__aicore__ inline GlobalTensor<T> GlobalAt(GM_ADDR address) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(address));
  return tensor;
}

// Reserves a buffer in UB, until the pipe is reset.
template <class T = float>
__aicore__ inline LocalTensor<T> Reserve(TPipe& pipe, int32_t elements) {
  AscendC::TBuf<TPosition::VECCALC> buffer;
  pipe.InitBuffer(buffer, RoundUp(elements, kRowAlignment) * sizeof(T));
  return buffer.Get<T>();
}

// Where a tile lies in its matrix. Tiles are numbered row by row.
struct TilePlace {
  int64_t top;
  int64_t left;
  int32_t rows;
  int32_t columns;

  __aicore__ inline TilePlace(const MatrixTiling& matrix, int64_t number) {
    const int64_t across = DivideUp(matrix.columns, matrix.tile_columns);
    top = number / across * matrix.tile_rows;
    left = number % across * matrix.tile_columns;
    rows = Smaller(matrix.tile_rows, matrix.rows - top);
    columns = Smaller(matrix.tile_columns, matrix.columns - left);
  }
};

__aicore__ inline int64_t CountTiles(const MatrixTiling& matrix) {
  return DivideUp(matrix.rows, matrix.tile_rows) * DivideUp(matrix.columns, matrix.tile_columns);
}

}  // namespace conformance
