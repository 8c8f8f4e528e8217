// What the cube core and the vector cores of a block must agree on: their work, their flags and their workspace.
#pragma once

#include "basics.h"

namespace conformance {

// Flags between the cube core and both vector cores of a block.
constexpr uint8_t kWithinBlock = 2;
constexpr uint16_t kScoresAreReady = 0;
constexpr uint16_t kWeightsAreReady = 1;
constexpr uint16_t kSumsAreReady = 2;

// One tile of the queries of one KV head. It takes a step for each tile of the keys that any of them sees.
struct AttentionTask {
  int64_t first_row;  // Among all rows of q.
  int32_t rows;
  int64_t head_start;  // Among all rows of k.
  int64_t first_key;
  int64_t end_key;
  int64_t steps;

  __aicore__ inline AttentionTask(const AttentionTiling& tiling, int64_t number) {
    const int64_t head = number % tiling.kv_heads;
    const int64_t top = number / tiling.kv_heads * kQueryTileRows;
    first_row = head * tiling.rows + top;
    rows = Smaller(kQueryTileRows, tiling.rows - top);
    head_start = head * tiling.keys;

    int64_t first_query = top % tiling.queries;
    int64_t end_query = first_query + rows;
    if (end_query > tiling.queries) {
      // The tile has the last query of one head and the first of the next.
      first_query = 0;
      end_query = tiling.queries;
    }
    first_key = Larger(0, first_query + tiling.first_diagonal);
    end_key = Smaller(tiling.keys, end_query + tiling.last_diagonal);
    steps = DivideUp(Larger(0, end_key - first_key), kKeyTileRows);
  }

  __aicore__ inline int64_t FirstKeyOf(int64_t step) const { return first_key + step * kKeyTileRows; }
  __aicore__ inline int32_t KeysOf(int64_t step) const { return Smaller(kKeyTileRows, end_key - FirstKeyOf(step)); }
};

// A block's part of the workspace. Steps take turns with its slots. The sums are the weights times the values.
template <class T>
class AttentionWorkspace {
 public:
  __aicore__ inline AttentionWorkspace(GM_ADDR workspace, int64_t block, const AttentionTiling& tiling)
      : start_(workspace + block * kStages * tiling.slot_bytes), tiling_(tiling) {}

  __aicore__ inline GlobalTensor<float> Scores(int64_t step) const { return GlobalAt<float>(Slot(step)); }

  __aicore__ inline GlobalTensor<T> Weights(int64_t step) const {
    return GlobalAt<T>(Slot(step) + tiling_.weights_offset);
  }

  __aicore__ inline GlobalTensor<float> Sums(int64_t step) const {
    return GlobalAt<float>(Slot(step) + tiling_.sums_offset);
  }

 private:
  __aicore__ inline GM_ADDR Slot(int64_t step) const { return start_ + step % kStages * tiling_.slot_bytes; }

  GM_ADDR start_;
  const AttentionTiling& tiling_;
};

// Gives a block's tasks to `core.Process(task)`.
template <class Core>
__aicore__ inline void ProcessTasks(Core& core, int64_t block, const AttentionTiling& tiling) {
  const int64_t tasks = tiling.kv_heads * DivideUp(tiling.rows, kQueryTileRows);
  for (int64_t number = block; number < tasks; number += AscendC::GetBlockNum()) {
    core.Process(AttentionTask(tiling, number));
  }
}

}  // namespace conformance
