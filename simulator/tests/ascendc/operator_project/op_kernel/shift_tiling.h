#pragma once

#include <cstdint>

struct ShiftTiling {
  int64_t count;
  int64_t step;
};
