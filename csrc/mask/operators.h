// The mask library. Callers have checked shapes and indices, and no result depends on `threads`.
#pragma once

#include <vector>

#include "view.h"

namespace ascend::mask {

using Indices = std::vector<int64_t>;

// Writes 1 to a cell of the square `grid` where its whole block is hidden. The grid's side divides both of the mask's.
void coarsen(Source mask, Target grid, int threads);

// out[i, j] = mask[rows[i], columns[j]]
void select(Source mask, const Indices& rows, const Indices& columns, Target out, int threads);

void copy(Source mask, Target out, int threads);

// A task is a pair of devices, one with queries that see some of the other's keys.
struct Score {
  int64_t tasks = 0;
  Indices device_tasks;  // those in a device's row or column of the grid
};

// Device d holds the d-th of `splits` equal runs of `order`, a permutation of the square mask's tokens.
Score score_order(Source mask, const Indices& order, int64_t splits, int threads);

// For each token, `width` numbers to cluster by.
struct Features {
  std::vector<float> values;
  int64_t width = 0;

  const float* of(int64_t token) const { return values.data() + token * width; }
};

struct Found {
  static constexpr int kIdentity = -1, kGraph = 0;
  Indices order;
  int clusters = kIdentity;  // or the k of the k-means that gave it
};

// Without features, those of the mask's ten principal components are used.
Found search_order(Source mask, int64_t splits, const Features& features, int64_t iterations, int threads);

}  // namespace ascend::mask
