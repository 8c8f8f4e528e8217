// The cube core's part of attention: the two matrix products.
#pragma once

#include "attention_task.h"
#include "matrix_multiplier.h"

namespace conformance {

template <class T>
class AttentionCube {
 public:
  __aicore__ inline AttentionCube(TPipe& pipe, GM_ADDR q, GM_ADDR k, GM_ADDR v, const AttentionWorkspace<T>& workspace,
                                  const AttentionTiling& tiling)
      : q_(GlobalAt<T>(q)),
        k_(GlobalAt<T>(k)),
        v_(GlobalAt<T>(v)),
        workspace_(workspace),
        tiling_(tiling),
        multiplier_(pipe) {}

  // The scores are one step ahead, so that the vector cores always have work.
  __aicore__ inline void Process(const AttentionTask& task) {
    for (int64_t step = 0; step <= task.steps; ++step) {
      if (step < task.steps) FindScores(task, step);
      if (step > 0) SumValues(task, step - 1);
    }
  }

 private:
  __aicore__ inline void FindScores(const AttentionTask& task, int64_t step) {
    const int32_t width = tiling_.width;
    const Matrix<T> queries{q_[task.first_row * width], task.rows, width, width};
    const Matrix<T> keys{k_[(task.head_start + task.FirstKeyOf(step)) * width], task.KeysOf(step), width, width};
    const Matrix<float> scores{workspace_.Scores(step), task.rows, keys.rows, kKeyTileRows};
    multiplier_.template Multiply<true>(scores, queries, keys);
    AscendC::CrossCoreSetFlag<kWithinBlock, PIPE_FIX>(kScoresAreReady);
  }

  __aicore__ inline void SumValues(const AttentionTask& task, int64_t step) {
    const int32_t width = tiling_.value_width;
    const Matrix<T> weights{workspace_.Weights(step), task.rows, task.KeysOf(step), kKeyTileRows};
    const Matrix<T> values{v_[(task.head_start + task.FirstKeyOf(step)) * width], weights.columns, width, width};
    const Matrix<float> sums{workspace_.Sums(step), task.rows, width, width};
    AscendC::CrossCoreWaitFlag(kWeightsAreReady);
    multiplier_.template Multiply<false>(sums, weights, values);
    AscendC::CrossCoreSetFlag<kWithinBlock, PIPE_FIX>(kSumsAreReady);
  }

  GlobalTensor<T> q_, k_, v_;
  const AttentionWorkspace<T>& workspace_;
  const AttentionTiling& tiling_;
  MatrixMultiplier<T> multiplier_;
};

}  // namespace conformance
