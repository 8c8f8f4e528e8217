// Transposes squares of 16 x 16 elements with the processor's vector instructions.
#pragma once

#include <cstdint>

namespace ascend_sim::cube {

template <class T>
using Lanes __attribute__((vector_size(16 * sizeof(T)))) = T;

// Four rounds of interleaving the upper rows with the lower ones move each element to its mirror position.
template <class T>
void transpose_square(void* to, const void* from) {
  Lanes<T> rows[16];
  __builtin_memcpy(rows, from, sizeof(rows));
#pragma unroll
  for (int round = 0; round < 4; ++round) {
    Lanes<T> mixed[16];
#pragma unroll
    for (int row = 0; row < 8; ++row) {
      mixed[2 * row] =
          __builtin_shufflevector(rows[row], rows[row + 8], 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
      mixed[2 * row + 1] = __builtin_shufflevector(rows[row], rows[row + 8], 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13,
                                                   29, 14, 30, 15, 31);
    }
    __builtin_memcpy(rows, mixed, sizeof(rows));
  }
  __builtin_memcpy(to, rows, sizeof(rows));
}

}  // namespace ascend_sim::cube
