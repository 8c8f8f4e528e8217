// A vector core's part of attention: the softmax and the running result, for half of a task's rows.
#pragma once

#include "attention_task.h"
#include "online_softmax.h"
#include "tile_copier.h"

namespace conformance {

template <class T>
class AttentionVector {
 public:
  __aicore__ inline AttentionVector(TPipe& pipe, GM_ADDR out, GM_ADDR lse, const AttentionWorkspace<T>& workspace,
                                    const AttentionTiling& tiling)
      : out_(GlobalAt<T>(out)),
        lse_(GlobalAt<float>(lse)),
        workspace_(workspace),
        tiling_(tiling),
        copier_(pipe),
        math_(pipe, kMostRows),
        softmax_(pipe, math_, kMostRows),
        scratch_(Reserve(pipe, kMostRows * kKeyTileRows)),
        result_(Reserve(pipe, kMostRows * kMostValueColumns)),
        corrections_(Reserve(pipe, kStages * kMostRows)) {}

  // The weights are one step ahead, so that the cube core always has work.
  __aicore__ inline void Process(const AttentionTask& task) {
    const int32_t larger_half = DivideUp(task.rows, 2);
    top_ = AscendC::GetSubBlockIdx() * larger_half;
    rows_ = Smaller(larger_half, task.rows - top_);
    // A core without rows still takes its part in the flags.
    const bool has_rows = rows_ > 0;

    if (has_rows) Start();
    for (int64_t step = 0; step <= task.steps; ++step) {
      if (step < task.steps) {
        AscendC::CrossCoreWaitFlag(kScoresAreReady);
        if (has_rows) FindWeights(task, step);
        AscendC::CrossCoreSetFlag<kWithinBlock, PIPE_MTE3>(kWeightsAreReady);
      }
      if (step > 0) {
        AscendC::CrossCoreWaitFlag(kSumsAreReady);
        if (has_rows) AddSums(step - 1);
      }
    }
    if (has_rows) Finish(task.first_row + top_);
  }

 private:
  static constexpr int32_t kMostRows = kQueryTileRows / 2;

  // The result is kept in strips, each as wide as the scratch tile.
  __aicore__ inline Tile ResultFrom(int32_t left) const {
    return Tile(result_[left * kMostRows], rows_, Smaller(kKeyTileRows, tiling_.value_width - left));
  }

  __aicore__ inline LocalTensor<float> CorrectionOf(int64_t step) const {
    return corrections_[step % kStages * kMostRows];
  }

  __aicore__ inline void Start() {
    softmax_.Start(rows_);
    for (int32_t left = 0; left < tiling_.value_width; left += kKeyTileRows) ResultFrom(left).Clear();
  }

  __aicore__ inline void FindWeights(const AttentionTask& task, int64_t step) {
    const Tile scores(scratch_, rows_, task.KeysOf(step));
    copier_.Read(scores, workspace_.Scores(step)[top_ * kKeyTileRows], kKeyTileRows);
    AscendC::Muls(scores.data, scores.data, tiling_.scale, scores.Size());
    for (int32_t row = 0; row < rows_; ++row) {
      // The column in which this query's own position lies.
      const int64_t own = (task.first_row + top_ + row) % tiling_.queries - task.FirstKeyOf(step);
      HideOutside(scores, row, own + tiling_.first_diagonal, own + tiling_.last_diagonal + 1);
    }
    softmax_.Update(scores, CorrectionOf(step));
    copier_.Write(workspace_.Weights(step)[top_ * kKeyTileRows], kKeyTileRows, scores);
  }

  // Gives a mask of the first `count` lanes, for any count.
  __aicore__ static inline uint64_t FirstLanes(int64_t count) {
    if (count <= 0) return 0;
    return count >= kLanes ? ~uint64_t{0} : (uint64_t{1} << count) - 1;
  }

  // Writes -inf into a row, except into its columns from `first` to before `end`.
  __aicore__ static inline void HideOutside(const Tile& scores, int32_t row, int64_t first, int64_t end) {
    if (first <= 0 && end >= scores.columns) return;
    for (int32_t left = 0; left < scores.columns; left += kLanes) {
      const uint64_t visible = FirstLanes(end - left) & ~FirstLanes(first - left);
      uint64_t hidden[2] = {FirstLanes(scores.columns - left) & ~visible, 0};
      if (hidden[0] != 0) AscendC::Duplicate(scores.Row(row)[left], kMinusInfinity, hidden, 1, 1, kLanesInBlock);
    }
  }

  __aicore__ inline void AddSums(int64_t step) {
    const int32_t width = tiling_.value_width;
    for (int32_t left = 0; left < width; left += kKeyTileRows) {
      const Tile result = ResultFrom(left);
      const Tile sums(scratch_, rows_, result.columns);
      copier_.Read(sums, workspace_.Sums(step)[top_ * width + left], width);
      math_.ApplyByRow<Arithmetic::kMultiply>(result, result, CorrectionOf(step));
      AscendC::Add(result.data, result.data, sums.data, result.Size());
    }
  }

  __aicore__ inline void Finish(int64_t first_row) {
    const int32_t width = tiling_.value_width;
    for (int32_t left = 0; left < width; left += kKeyTileRows) {
      const Tile result = ResultFrom(left);
      softmax_.DivideByTotal(result);
      copier_.Write(out_[first_row * width + left], width, result);
    }
    copier_.WriteVector(lse_[first_row], softmax_.LogSumExp(), rows_);
  }

  GlobalTensor<T> out_;
  GlobalTensor<float> lse_;
  const AttentionWorkspace<T>& workspace_;
  const AttentionTiling& tiling_;
  TileCopier copier_;
  TileMath math_;
  OnlineSoftmax softmax_;
  LocalTensor<float> scratch_, result_, corrections_;
  // This core's rows of the present task.
  int32_t top_ = 0;
  int32_t rows_ = 0;
};

}  // namespace conformance
