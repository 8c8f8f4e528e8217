// One load, store or atomic in a kernel.
#pragma once

#include <cstdint>
#include <vector>

#include "atomics.h"

namespace ascend::sim {

struct Site {
  int index;
  Kind kind;
  std::vector<int64_t> shape;
  std::vector<int64_t> scales;  // one for each offset array
  std::vector<int> checked_axes;  // block pointers only
  Update update;
  bool writes;
  bool synchronising;  // an atomic or a volatile load
  bool acquires;  // its result can steer the program, so it orders what follows
  bool returns_data;  // an atomic whose result is a running sum or extreme, and steers nothing

  // An exchange whose result is dropped does what a plain store does: the last one wins.
  bool overwrites() const { return update == Update::exchange && !acquires; }
};

}  // namespace ascend::sim
