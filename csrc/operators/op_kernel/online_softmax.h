// The softmax of rows that arrive one tile of columns at a time.
#pragma once

#include "tile.h"

namespace conformance {

// Keeps the peak of each row so far, and the total of exp(score - peak).
class OnlineSoftmax {
 public:
  __aicore__ inline OnlineSoftmax(TPipe& pipe, const TileMath& math, int32_t most_rows)
      : math_(math),
        peak_(Reserve(pipe, most_rows)),
        total_(Reserve(pipe, most_rows)),
        scratch_(Reserve(pipe, most_rows)) {}

  __aicore__ inline void Start(int32_t rows) {
    rows_ = rows;
    // The peak is always finite, since -inf minus -inf would be NaN.
    AscendC::Duplicate(peak_, kLowestFloat, rows);
    AscendC::Duplicate(total_, 0.0f, rows);
  }

  // Takes in more scores, and turns them into weights. Earlier weights must then be multiplied by `correction`.
  __aicore__ inline void Update(const Tile& scores, const LocalTensor<float>& correction) const {
    math_.MaximumOfRows(scratch_, scores);
    AscendC::Max(scratch_, scratch_, peak_, rows_);
    AscendC::Sub(correction, peak_, scratch_, rows_);
    AscendC::Exp(correction, correction, rows_);
    AscendC::Adds(peak_, scratch_, 0.0f, rows_);

    Weigh(scores);
    math_.SumRows(scratch_, scores);
    AscendC::Mul(total_, total_, correction, rows_);
    AscendC::Add(total_, total_, scratch_, rows_);
  }

  // Turns scores into weights, which are exp(score - peak).
  __aicore__ inline void Weigh(const Tile& scores) const {
    math_.ApplyByRow<Arithmetic::kSubtract>(scores, scores, peak_);
    AscendC::Exp(scores.data, scores.data, scores.Size());
  }

  __aicore__ inline void DivideByTotal(const Tile& tile) const {
    // The peak has a weight of 1. So only a row without a finite score has a smaller total, and it stays 0.
    AscendC::Maxs(scratch_, total_, 1.0f, rows_);
    math_.ApplyByRow<Arithmetic::kDivide>(tile, tile, scratch_);
  }

  // Gives the log-sum-exp of each row. It is valid until the next call of any method.
  __aicore__ inline LocalTensor<float> LogSumExp() const {
    AscendC::Ln(scratch_, total_, rows_);
    AscendC::Add(scratch_, scratch_, peak_, rows_);
    return scratch_;
  }

 private:
  const TileMath& math_;
  LocalTensor<float> peak_;
  LocalTensor<float> total_;
  LocalTensor<float> scratch_;
  int32_t rows_ = 0;
};

}  // namespace conformance
