// A matrix of floats in UB, and arithmetic along its rows and columns.
#pragma once

#include "basics.h"

namespace conformance {

constexpr float kMinusInfinity = -__builtin_inff();
constexpr float kLowestFloat = -3.40282347e38f;

// Tiles of the same shape have the same padding. So a plain vector call on `Size()` elements combines two of them.
// The padding may hold anything.
struct Tile {
  LocalTensor<float> data;
  int32_t rows;
  int32_t columns;
  int32_t pitch;

  __aicore__ inline Tile(const LocalTensor<float>& buffer, int32_t row_count, int32_t column_count)
      : data(buffer), rows(row_count), columns(column_count), pitch(RoundUp(column_count, kRowAlignment)) {}

  __aicore__ inline int32_t Size() const { return rows * pitch; }
  __aicore__ inline LocalTensor<float> Row(int32_t row) const { return data[row * pitch]; }
  __aicore__ inline uint8_t PitchInBlocks() const { return pitch / kLanesInBlock; }
  // The mask of an instruction that starts at this column, and takes one row in each repeat.
  __aicore__ inline uint64_t LanesFrom(int32_t column) const { return Smaller(kLanes, columns - column); }
  __aicore__ inline void Clear() const { AscendC::Duplicate(data, 0.0f, Size()); }
};

enum class Arithmetic { kAdd, kSubtract, kMultiply, kDivide, kMaximum };

template <Arithmetic kind>
__aicore__ inline void Compute(const LocalTensor<float>& result, const LocalTensor<float>& first,
                               const LocalTensor<float>& second, uint64_t lanes, uint8_t repeats,
                               const AscendC::BinaryRepeatParams& strides) {
  if constexpr (kind == Arithmetic::kAdd) {
    AscendC::Add(result, first, second, lanes, repeats, strides);
  } else if constexpr (kind == Arithmetic::kSubtract) {
    AscendC::Sub(result, first, second, lanes, repeats, strides);
  } else if constexpr (kind == Arithmetic::kMultiply) {
    AscendC::Mul(result, first, second, lanes, repeats, strides);
  } else if constexpr (kind == Arithmetic::kDivide) {
    AscendC::Div(result, first, second, lanes, repeats, strides);
  } else {
    AscendC::Max(result, first, second, lanes, repeats, strides);
  }
}

// Combines each element of a tile with the value of its column.
template <Arithmetic kind>
__aicore__ inline void ApplyByColumn(const Tile& result, const Tile& tile, const LocalTensor<float>& values) {
  const AscendC::BinaryRepeatParams strides(1, 1, 1, tile.PitchInBlocks(), tile.PitchInBlocks(), 0);
  for (int32_t left = 0; left < tile.columns; left += kLanes) {
    Compute<kind>(result.data[left], tile.data[left], values[left], tile.LanesFrom(left), tile.rows, strides);
  }
}

// Copies one column of a tile into adjacent elements. That is the sum of each row, with all other lanes masked.
__aicore__ inline void TakeColumn(const LocalTensor<float>& result, const Tile& tile, int32_t column) {
  const int32_t lane = column % kLanesInBlock;
  uint64_t mask[2] = {uint64_t{1} << lane, 0};
  AscendC::WholeReduceSum(result, tile.data[column - lane], mask, tile.rows, 1, 1, tile.PitchInBlocks());
}

// The arithmetic on tiles that needs scratch memory. `values` has one element for each row.
class TileMath {
 public:
  __aicore__ inline TileMath(TPipe& pipe, int32_t most_rows)
      : blocks_(Reserve(pipe, most_rows * kLanesInBlock)), folded_(Reserve(pipe, most_rows * kLanes)) {}

  // Combines each element of a tile with the value of its row.
  template <Arithmetic kind>
  __aicore__ inline void ApplyByRow(const Tile& result, const Tile& tile, const LocalTensor<float>& values) const {
    Spread(values, tile.rows);
    const AscendC::BinaryRepeatParams strides(1, 1, 0, tile.PitchInBlocks(), tile.PitchInBlocks(), 1);
    for (int32_t left = 0; left < tile.columns; left += kLanes) {
      Compute<kind>(result.data[left], tile.data[left], blocks_, tile.LanesFrom(left), tile.rows, strides);
    }
  }

  // Adds values[r] * factors[c] to the element in row r and column c.
  __aicore__ inline void AddOuterProduct(const Tile& tile, const LocalTensor<float>& values,
                                         const LocalTensor<float>& factors) const {
    Spread(values, tile.rows);
    const AscendC::BinaryRepeatParams strides(1, 1, 0, tile.PitchInBlocks(), 0, 1);
    for (int32_t left = 0; left < tile.columns; left += kLanes) {
      AscendC::MulAddDst(tile.data[left], factors[left], blocks_, tile.LanesFrom(left), tile.rows, strides);
    }
  }

  // Writes 0 into the rows whose value is -inf.
  __aicore__ inline void ClearEmptyRows(const Tile& tile, const LocalTensor<float>& values) const {
    Spread(values, tile.rows);
    const LocalTensor<uint8_t> is_kept = folded_.ReinterpretCast<uint8_t>();
    const uint64_t all_lanes = kLanes;
    const AscendC::UnaryRepeatParams one_block_for_each_row(1, 0, kLanesInBlock, 1);
    AscendC::CompareScalar(is_kept, blocks_, kMinusInfinity, AscendC::CMPMODE::GT, all_lanes, tile.rows,
                           one_block_for_each_row);
    const AscendC::BinaryRepeatParams strides(1, 1, 1, tile.PitchInBlocks(), tile.PitchInBlocks(), 0);
    for (int32_t left = 0; left < tile.columns; left += kLanes) {
      AscendC::Select(tile.data[left], is_kept, tile.data[left], 0.0f, AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE,
                      tile.LanesFrom(left), tile.rows, strides);
    }
  }

  // Writes the sum of each row. The sums lie `step` elements apart.
  __aicore__ inline void SumRows(const LocalTensor<float>& values, const Tile& tile, int32_t step = 1) const {
    const Tile narrow = Fold<Arithmetic::kAdd>(tile);
    AscendC::WholeReduceSum(values, narrow.data, narrow.columns, narrow.rows, step, 1, narrow.PitchInBlocks());
  }

  // Writes the largest element of each row.
  __aicore__ inline void MaximumOfRows(const LocalTensor<float>& values, const Tile& tile) const {
    const Tile narrow = Fold<Arithmetic::kMaximum>(tile);
    AscendC::WholeReduceMax(values, narrow.data, narrow.columns, narrow.rows, 1, 1, narrow.PitchInBlocks(),
                            AscendC::ReduceOrder::ORDER_ONLY_VALUE);
  }

  // Adds the sum of each column to its total. Summing the tile first keeps the error of a long sum small.
  __aicore__ inline void AddColumnSums(const LocalTensor<float>& totals, const Tile& tile) const {
    AscendC::Duplicate(folded_, 0.0f, tile.columns);
    const AscendC::BinaryRepeatParams strides(1, 1, 1, 0, tile.PitchInBlocks(), 0);
    for (int32_t left = 0; left < tile.columns; left += kLanes) {
      AscendC::Add(folded_[left], tile.data[left], folded_[left], tile.LanesFrom(left), tile.rows, strides);
    }
    AscendC::Add(totals, totals, folded_, tile.columns);
  }

 private:
  // Fills a block with the value of each row. An instruction with a block stride of 0 then has it in every lane.
  __aicore__ inline void Spread(const LocalTensor<float>& values, int32_t rows) const {
    AscendC::Brcb(blocks_, values, DivideUp(rows, kLanesInBlock), AscendC::BrcbRepeatParams(1, kLanesInBlock));
  }

  // Combines the columns of a wide tile, until each row fits into one repeat.
  template <Arithmetic kind>
  __aicore__ inline Tile Fold(const Tile& tile) const {
    if (tile.columns <= kLanes) return tile;
    const Tile narrow(folded_, tile.rows, kLanes);
    const uint8_t pitch = narrow.PitchInBlocks();
    const AscendC::UnaryRepeatParams copy_strides(1, 1, pitch, tile.PitchInBlocks());
    AscendC::Adds(folded_, tile.data, 0.0f, tile.LanesFrom(0), tile.rows, copy_strides);
    const AscendC::BinaryRepeatParams strides(1, 1, 1, pitch, tile.PitchInBlocks(), pitch);
    for (int32_t left = kLanes; left < tile.columns; left += kLanes) {
      Compute<kind>(folded_, tile.data[left], folded_, tile.LanesFrom(left), tile.rows, strides);
    }
    return narrow;
  }

  LocalTensor<float> blocks_;
  LocalTensor<float> folded_;
};

}  // namespace conformance
