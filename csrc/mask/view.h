// Strided views of attention masks. In a mask, a byte that is not 0 hides.
#pragma once

#include <cstdint>
#include <cstdlib>

namespace ascend::mask {

template <class Byte>
struct View {
  Byte* data;
  int64_t rows, columns, row_stride, column_stride;

  Byte* row(int64_t index) const { return data + index * row_stride; }
  Byte& at(int64_t row, int64_t column) const { return data[row * row_stride + column * column_stride]; }
  bool empty() const { return rows == 0 || columns == 0; }
  View transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  // Whether the cells of a column lie closer together than those of a row. An axis that repeats is never the closer.
  bool is_column_major() const {
    return rows > 1 && row_stride != 0 && (column_stride == 0 || std::abs(row_stride) < std::abs(column_stride));
  }
};

using Source = View<const uint8_t>;
using Target = View<uint8_t>;

inline int64_t divide_up(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }

}  // namespace ascend::mask
