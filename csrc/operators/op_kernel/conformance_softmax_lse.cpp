// Softmax with its log-sum-exp. Each core takes whole rows. It reads a row twice if the row is wider than a tile.
#include "online_softmax.h"
#include "tile_copier.h"

namespace conformance {

template <class T>
__aicore__ inline void SoftmaxLse(const GlobalTensor<T>& x, const GlobalTensor<T>& out, const GlobalTensor<float>& lse,
                                  const MatrixTiling& tiling) {
  TPipe pipe;
  TileCopier copier(pipe);
  const TileMath math(pipe, kMostTileRows);
  OnlineSoftmax softmax(pipe, math, kMostTileRows);
  const LocalTensor<float> buffer = Reserve(pipe, kTileElements);
  const LocalTensor<float> correction = Reserve(pipe, kMostTileRows);
  const int64_t width = tiling.columns;
  const int64_t step = AscendC::GetBlockNum() * tiling.tile_rows;

  for (int64_t top = AscendC::GetBlockIdx() * tiling.tile_rows; top < tiling.rows; top += step) {
    const int32_t rows = Smaller(tiling.tile_rows, tiling.rows - top);
    softmax.Start(rows);
    for (int64_t left = 0; left < width; left += tiling.tile_columns) {
      const Tile scores(buffer, rows, Smaller(tiling.tile_columns, width - left));
      copier.Read(scores, x[top * width + left], width);
      softmax.Update(scores, correction);
    }
    copier.WriteVector(lse[top], softmax.LogSumExp(), rows);

    for (int64_t left = 0; left < width; left += tiling.tile_columns) {
      const Tile weights(buffer, rows, Smaller(tiling.tile_columns, width - left));
      // The weights of rows that fit into one tile are still there.
      if (width > tiling.tile_columns) {
        copier.Read(weights, x[top * width + left], width);
        softmax.Weigh(weights);
      }
      softmax.DivideByTotal(weights);
      copier.Write(out[top * width + left], width, weights);
    }
  }
}

}  // namespace conformance

extern "C" __global__ __aicore__ void conformance_softmax_lse(GM_ADDR x, GM_ADDR out, GM_ADDR lse, GM_ADDR workspace,
                                                              GM_ADDR tiling) {
  using conformance::GlobalAt;
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  REGISTER_TILING_DEFAULT(MatrixTiling);
  GET_TILING_DATA(tiling_data, tiling);
  conformance::SoftmaxLse(GlobalAt<DTYPE_X>(x), GlobalAt<DTYPE_X>(out), GlobalAt<float>(lse), tiling_data);
}
