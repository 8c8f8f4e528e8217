// Walks over the bytes of an operand.
#pragma once

#include "memory.h"

namespace ascend_sim::machine {

// Visits the offset of each run.
template <class Visit>
void for_each_run(const Shape& shape, Visit visit) {
  for (uint64_t outer = 0; outer < shape.outer.count; ++outer) {
    for (uint64_t middle = 0; middle < shape.middle.count; ++middle) {
      int64_t offset = outer * shape.outer.stride + middle * shape.middle.stride;
      for (uint64_t inner = 0; inner < shape.inner.count; ++inner, offset += shape.inner.stride) visit(offset);
    }
  }
}

inline uint64_t bytes_in(const Shape& shape) {
  return shape.run * shape.inner.count * shape.middle.count * shape.outer.count;
}

inline Extent extent_of(const Shape& shape) {
  Extent extent = {0, static_cast<int64_t>(shape.run)};
  for (const Shape::Axis& axis : {shape.inner, shape.middle, shape.outer}) {
    (axis.stride < 0 ? extent.begin : extent.end) += (axis.count - 1) * axis.stride;
  }
  return extent;
}

// Returns the same bytes as fewer and longer runs.
inline Shape simplified(const Shape& shape) {
  Shape::Axis axes[] = {shape.inner, shape.middle, shape.outer};
  uint64_t run = shape.run;
  for (bool has_grown = true; has_grown;) {
    has_grown = false;
    for (Shape::Axis& axis : axes) {
      if (axis.count == 1 || axis.stride < 0 || static_cast<uint64_t>(axis.stride) > run) continue;
      run += (axis.count - 1) * axis.stride;
      axis = {};
      has_grown = true;
    }
  }
  if (axes[0].count == 1) std::swap(axes[0], axes[1].count > 1 ? axes[1] : axes[2]);
  return {run, axes[0], axes[1], axes[2]};
}

}  // namespace ascend_sim::machine
