#include "matrices.h"

#include <algorithm>

namespace ascend_sim::cube {
namespace {

template <uint32_t kSize>
void gather_lines(const Factor& factor, uint32_t depth, Bytes from, const StoredMatrix& stored, bool lines_are_rows) {
  for (uint32_t line = 0; line < factor.lines; ++line) {
    for (uint32_t position = 0; position < depth; ++position) {
      const uint32_t byte = position * kSize;
      const Bytes to = factor.bytes + (byte / kBlock * factor.next_depth + line * kBlock + byte % kBlock);
      move_bytes(to, from + (lines_are_rows ? stored.offset(line, position) : stored.offset(position, line)), kSize);
    }
  }
}

}  // namespace

Shape StoredMatrix::shape() const {
  if (strip_width == 0) return {uint64_t{columns} * element_size, {rows, pitch * element_size}};
  const uint32_t row_size = strip_width * element_size;
  return {uint64_t{rows} * row_size, {ceil_div(columns, strip_width), pitch * row_size}};
}

int64_t StoredMatrix::end() const {
  const Shape runs = shape();
  return start + (runs.inner.count - 1) * runs.inner.stride + runs.run;
}

Factor to_factor(Buffer& fractals, Bytes from, const StoredMatrix& stored, bool lines_are_rows) {
  const uint32_t lines = lines_are_rows ? stored.rows : stored.columns;
  const uint32_t depth = lines_are_rows ? stored.columns : stored.rows;
  const int64_t next_depth = round_up(lines, kRows) * kBlock;
  fractals = Buffer(ceil_div(depth * stored.element_size, kBlock) * next_depth);
  const Factor factor = {fractals.bytes(), lines, kFractal, next_depth};
  if (stored.element_size == 1) gather_lines<1>(factor, depth, from, stored, lines_are_rows);
  if (stored.element_size == 2) gather_lines<2>(factor, depth, from, stored, lines_are_rows);
  if (stored.element_size == 4) gather_lines<4>(factor, depth, from, stored, lines_are_rows);
  return factor;
}

void store_sums(Bytes to, const StoredMatrix& stored, Bytes sums, Conversion conversion, const Bytes* scales) {
  const uint32_t row_size = kRows * stored.element_size;
  Buffer converted(stored.rows * row_size);
  for (uint32_t column = 0; column < stored.columns; column += kRows) {
    const uint32_t width = std::min(kRows, stored.columns - column);
    for (uint32_t lane = 0; scales != nullptr && lane < width; ++lane) {
      const Bytes scale = *scales + (column + lane) * sizeof(uint64_t);
      __builtin_memcpy(&conversion.scales[lane], scale.data, sizeof(uint64_t));
      conversion.undefined_scales[lane] = any_undefined(scale.undefined, sizeof(uint64_t));
    }
    conversion.apply(converted.bytes(), sums + column / kRows * round_up(stored.rows, kRows) * kResultRow, stored.rows);
    // An NZ result gets the padding of its last fractal too.
    const uint32_t size = stored.strip_width == 0 ? width * stored.element_size : row_size;
    for (uint32_t row = 0; row < stored.rows; ++row)
      move_bytes(to + stored.offset(row, column), converted.bytes() + row * row_size, size);
  }
}

}  // namespace ascend_sim::cube
