// Moves the matrices of the Matmul library between memory and the fractals of a product.
#pragma once

#include <vector>

#include "conversion.h"
#include "product.h"

namespace ascend_sim::cube {

// Bytes that are in no memory of the machine.
struct Buffer {
  std::vector<uint8_t> data, undefined;

  explicit Buffer(size_t size = 0) : data(size), undefined(size) {}
  Bytes bytes() { return {data.data(), undefined.data()}; }
};

// A part of a matrix in memory. An NZ matrix is a row of strips, each of which is stored as a narrow ND matrix.
struct StoredMatrix {
  uint32_t element_size;
  uint32_t strip_width;  // 0 for ND.
  int64_t pitch;         // For ND, the elements of a whole row. For NZ, the rows of a whole strip.
  uint32_t rows, columns;
  int64_t start = 0;  // In bytes, from the start of the tensor.

  // Returns the place of an element, in bytes from `start`.
  int64_t offset(uint32_t row, uint32_t column) const {
    if (strip_width == 0) return (row * pitch + column) * element_size;
    return ((column / strip_width * pitch + row) * strip_width + column % strip_width) * element_size;
  }

  Shape shape() const;
  // Returns the bytes from the start of the tensor to the end of this part.
  int64_t end() const;
};

// Copies a matrix into fractals. The lines of the factor are the stored rows, or else the stored columns.
Factor to_factor(Buffer& fractals, Bytes from, const StoredMatrix& stored, bool lines_are_rows);

// Converts whole fractals of sums, and stores them. `scales` is null, or has one for each column.
void store_sums(Bytes to, const StoredMatrix& stored, Bytes sums, Conversion conversion, const Bytes* scales);

}  // namespace ascend_sim::cube
