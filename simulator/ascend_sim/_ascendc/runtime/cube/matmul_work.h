// The two halves of the Matmul library's work: computing a part of a product, and storing it.
#pragma once

#include <deque>

#include "ascendc/matmul_calls.h"
#include "matrices.h"

namespace ascend_sim::matmul {

// A rectangle of the result.
struct Tile {
  uint32_t row, column, rows, columns;
};

// What the runtime keeps for one object.
struct Progress {
  cube::Buffer staged[3];  // For each input in UB, the copy that a client has sent.
  uint32_t next_tile = 0;  // Since an input was last set.
  Tile tile = {};          // The one in `sums`.
  cube::Buffer sums;
  bool was_synchronous = false;
  std::deque<uint32_t> awaited;             // The tickets of the requests that the kernel says it will wait for.
  std::deque<uint32_t> tiles_in_workspace;  // Their tickets.
  uint32_t taken_from_workspace = 0;
};

// One matrix of a batch. The members are indices into the left matrices, the right ones and the results.
struct Member {
  const Batch* batch = nullptr;
  uint32_t indices[3] = {};
};

// Computes a tile into `progress`.
void multiply(const Object& object, Progress& progress, const Tile& tile, bool adds_to_earlier,
              const Member& member = {});

// Stores the tile in `progress`. The destination is in GM, or else it is `in_ub`, which stands for a LocalTensor.
void store(const Object& object, Progress& progress, const Output& output, cube::Buffer* in_ub,
           const Member& member = {});

}  // namespace ascend_sim::matmul
