// Multiplies matrices in GM on a cube core. Every step on the way has two buffers.
#pragma once

#include "basics.h"

namespace conformance {

// A row-major matrix in GM. `pitch` is the distance between two rows, in elements.
template <class T>
struct Matrix {
  GlobalTensor<T> data;
  int32_t rows;
  int32_t columns;
  int32_t pitch;

  // Gives the part that starts at an element, and has at most `size` rows and columns.
  __aicore__ inline Matrix Part(int32_t top, int32_t left, int32_t size) const {
    const int32_t part_rows = Smaller(size, rows - top);
    const int32_t part_columns = Smaller(size, columns - left);
    return Matrix{data[static_cast<int64_t>(top) * pitch + left], part_rows, part_columns, pitch};
  }
};

// The operands are half floats, and the first has at most kQueryTileRows rows.
template <class T>
class MatrixMultiplier {
 public:
  __aicore__ inline explicit MatrixMultiplier(TPipe& pipe) {
    pipe.InitBuffer(first_in_l1_, kBuffers, kQueryTileRows * kPartSize * sizeof(T));
    pipe.InitBuffer(second_in_l1_, kBuffers, kPartSize * kPartSize * sizeof(T));
    pipe.InitBuffer(first_in_l0_, kBuffers, kQueryTileRows * kPartSize * sizeof(T));
    pipe.InitBuffer(second_in_l0_, kBuffers, kPartSize * kPartSize * sizeof(T));
    pipe.InitBuffer(results_, kBuffers, kQueryTileRows * kPartSize * sizeof(float));
  }

  // Writes first * second. With `is_transposed`, it multiplies by the transpose of `second`.
  template <bool is_transposed>
  __aicore__ inline void Multiply(const Matrix<float>& result, const Matrix<T>& first, const Matrix<T>& second) {
    for (int32_t left = 0; left < result.columns; left += kPartSize) {
      const Matrix<float> target = result.Part(0, left, kPartSize);
      const LocalTensor<float> sums = results_.AllocTensor<float>();
      for (int32_t depth = 0; depth < first.columns; depth += kPartSize) {
        const Matrix<T> first_part = first.Part(0, depth, kPartSize);
        LoadFirst(first_part);
        if constexpr (is_transposed) {
          LoadTransposedSecond(second.Part(left, depth, kPartSize));
        } else {
          LoadSecond(second.Part(depth, left, kPartSize));
        }
        AddProduct(sums, target, first_part.columns, depth == 0);
      }
      results_.EnQue(sums);
      Store(target);
    }
  }

 private:
  static constexpr int32_t kPartSize = 128;
  // The cube works on fractals, which are squares with this side.
  static constexpr int32_t kSide = 16;
  static constexpr int32_t kFractal = kSide * kSide;

  // Copies a matrix into L1, where its fractals lie column by column.
  template <class Queue>
  __aicore__ static inline LocalTensor<T> CopyToL1(Queue& queue, const Matrix<T>& matrix) {
    const LocalTensor<T> buffer = queue.template AllocTensor<T>();
    const int32_t padded_rows = RoundUp(matrix.rows, kSide);
    const AscendC::Nd2NzParams copy(1, matrix.rows, matrix.columns, 0, matrix.pitch, padded_rows, 1, 0);
    AscendC::DataCopy(buffer, matrix.data, copy);
    queue.EnQue(buffer);
    return queue.template DeQue<T>();
  }

  // Moves fractals from L1 into L0, where they then lie row by row.
  __aicore__ static inline void LoadByRows(const LocalTensor<T>& target, const LocalTensor<T>& source,
                                           const Matrix<T>& matrix, bool transposes_fractals) {
    const int32_t down = DivideUp(matrix.rows, kSide);
    const int32_t across = DivideUp(matrix.columns, kSide);
    const AscendC::LoadData2DParams one_row(0, across, down, 0, 0, transposes_fractals, 0);
    for (int32_t row = 0; row < down; ++row) {
      AscendC::LoadData(target[row * across * kFractal], source[row * kFractal], one_row);
    }
  }

  __aicore__ inline void LoadFirst(const Matrix<T>& matrix) {
    LocalTensor<T> source = CopyToL1(first_in_l1_, matrix);
    const LocalTensor<T> target = first_in_l0_.AllocTensor<T>();
    LoadByRows(target, source, matrix, false);
    first_in_l0_.EnQue(target);
    first_in_l1_.FreeTensor(source);
  }

  // L0B holds each fractal transposed.
  __aicore__ inline void LoadSecond(const Matrix<T>& matrix) {
    LocalTensor<T> source = CopyToL1(second_in_l1_, matrix);
    const LocalTensor<T> target = second_in_l0_.AllocTensor<T>();
    LoadByRows(target, source, matrix, true);
    second_in_l0_.EnQue(target);
    second_in_l1_.FreeTensor(source);
  }

  // A matrix lies in L1 just as its transpose must lie in L0B.
  __aicore__ inline void LoadTransposedSecond(const Matrix<T>& matrix) {
    LocalTensor<T> source = CopyToL1(second_in_l1_, matrix);
    const LocalTensor<T> target = second_in_l0_.AllocTensor<T>();
    const int32_t fractals = DivideUp(matrix.rows, kSide) * DivideUp(matrix.columns, kSide);
    AscendC::LoadData(target, source, AscendC::LoadData2DParams(0, fractals, 1, 0, 0, false, 0));
    second_in_l0_.EnQue(target);
    second_in_l1_.FreeTensor(source);
  }

  __aicore__ inline void AddProduct(const LocalTensor<float>& sums, const Matrix<float>& target, int32_t depth,
                                    bool starts_from_zero) {
    LocalTensor<T> first = first_in_l0_.DeQue<T>();
    LocalTensor<T> second = second_in_l0_.DeQue<T>();
    AscendC::MmadParams product;
    // With m = 1, Mmad would read its first operand as a plain vector.
    product.m = RoundUp(target.rows, kSide);
    product.n = target.columns;
    product.k = depth;
    product.cmatrixInitVal = starts_from_zero;
    AscendC::Mmad(sums, first, second, product);
    // Small products into the same sums would otherwise overlap.
    AscendC::PipeBarrier<PIPE_M>();
    first_in_l0_.FreeTensor(first);
    second_in_l0_.FreeTensor(second);
  }

  __aicore__ inline void Store(const Matrix<float>& target) {
    LocalTensor<float> sums = results_.DeQue<float>();
    AscendC::FixpipeParamsV220 copy;
    copy.mSize = target.rows;
    copy.nSize = target.columns;
    copy.srcStride = RoundUp(target.rows, kSide);
    copy.dstStride = target.pitch;
    AscendC::Fixpipe(target.data, sums, copy);
    results_.FreeTensor(sums);
  }

  AscendC::TQue<TPosition::A1, 1> first_in_l1_;
  AscendC::TQue<TPosition::B1, 1> second_in_l1_;
  AscendC::TQue<TPosition::A2, 1> first_in_l0_;
  AscendC::TQue<TPosition::B2, 1> second_in_l0_;
  AscendC::TQue<TPosition::CO1, 1> results_;
};

}  // namespace conformance
