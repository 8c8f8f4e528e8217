// The arithmetic of Mmad, on bytes that the machine has already checked.
#pragma once

#include "call.h"

namespace ascend_sim::cube {

// A factor is a set of lines: the rows of the left matrix, or the columns of the right one.
// A fractal holds 32 bytes of each of 16 lines.
struct Factor {
  Bytes bytes;
  uint32_t lines;
  int64_t next_lines;  // The bytes from a fractal to the one with the next 16 lines.
  int64_t next_depth;  // The bytes from a fractal to the one that continues its lines.
};

enum class Start { Zero, Bias, Result };
enum class FloatPrecision { Full, Hf32TiesToEven, Hf32TiesToZero };

struct Product {
  Type type;  // Of the factors.
  Factor left, right;
  uint32_t depth;
  FloatPrecision precision;
  Start start;
  Bytes bias;
  Bytes result;  // Whole fractals in NZ order.
};

// An element of the result is undefined if its start, its row of the left matrix or its column of the right one is.
// With integers, an undefined element that is multiplied by zero does no harm. With floats it does: it may be a NaN.
void compute(const Product& product);

}  // namespace ascend_sim::cube
