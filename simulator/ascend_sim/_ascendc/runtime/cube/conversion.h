// What Fixpipe does to each number on its way out of L0C.
#pragma once

#include "ascendc/cube_fixpipe.h"
#include "call.h"

namespace ascend_sim::cube {

// Where a mode takes its scale from.
enum class Scaling { None, One, PerColumn };

// Returns the scaling of a mode. Ends the launch if the mode does not lead from the one type to the other.
Scaling check_mode(const Call& call, QuantMode_t mode, Type from, Type to);

struct Conversion {
  QuantMode_t mode;
  Type from;
  bool relu;
  uint64_t scales[kRows] = {};  // One for each column of the fractal.
  uint8_t undefined_scales[kRows] = {};

  // Converts rows of 16 elements.
  void apply(Bytes results, Bytes sums, uint32_t rows) const;
};

}  // namespace ascend_sim::cube
