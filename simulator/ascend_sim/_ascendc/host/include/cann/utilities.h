// Rounding and shapes, as CANN's base library offers them to operators.
#pragma once

#include "cann/tensors.h"

namespace Ops::Base {

// A division by 0 gives the first number, and an alignment to 0 gives 0.
template <class T>
T FloorDiv(T value, T step) {
  return step == 0 ? value : value / step;
}

template <class T>
T CeilDiv(T value, T step) {
  if (step == 0) return value;
  const bool is_rounded_down = value % step != 0 && (value < 0) == (step < 0);
  return value / step + is_rounded_down;
}

template <class T>
T FloorAlign(T value, T step) {
  return FloorDiv(value, step) * step;
}

template <class T>
T CeilAlign(T value, T step) {
  return CeilDiv(value, step) * step;
}

inline bool IsUnknownRank(const gert::Shape& shape) {
  return shape.GetDimNum() == 1 && shape[0] == ge::UNKNOWN_DIM_NUM;
}

inline void SetUnknownRank(gert::Shape& shape) { shape = {ge::UNKNOWN_DIM_NUM}; }

inline bool IsUnknownShape(const gert::Shape& shape) {
  return std::count(&shape[0], &shape[0] + shape.GetDimNum(), ge::UNKNOWN_DIM) != 0;
}

}  // namespace Ops::Base
