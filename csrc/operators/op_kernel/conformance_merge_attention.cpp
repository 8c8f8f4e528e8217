// Joins attention over parts of the keys. A row is one head of one token, and each core takes whole tiles of the result.
#include "tile_copier.h"

namespace conformance {

template <class T>
class Merge {
 public:
  __aicore__ inline Merge(TPipe& pipe, GM_ADDR outs, GM_ADDR lses, GM_ADDR out, GM_ADDR lse, const MergeTiling& tiling)
      : outs_(GlobalAt<T>(outs)),
        lses_(GlobalAt<float>(lses)),
        out_(GlobalAt<T>(out)),
        lse_(GlobalAt<float>(lse)),
        parts_(tiling.parts),
        height_(tiling.matrix.rows),
        width_(tiling.matrix.columns),
        copier_(pipe),
        math_(pipe, kMostTileRows),
        values_(Reserve(pipe, kTileElements)),
        sums_(Reserve(pipe, kTileElements)),
        weights_(Reserve(pipe, kMostTileRows)),
        peak_(Reserve(pipe, kMostTileRows)),
        total_(Reserve(pipe, kMostTileRows)) {}

  __aicore__ inline void MergeTile(const TilePlace& place) {
    const Tile sums(sums_, place.rows, place.columns);
    FindPeak(place);
    sums.Clear();
    AscendC::Duplicate(total_, 0.0f, place.rows);
    for (int64_t part = 0; part < parts_; ++part) AddPart(sums, place, part);

    if (place.left == 0) {
      AscendC::Ln(weights_, total_, place.rows);
      AscendC::Add(weights_, weights_, peak_, place.rows);
      copier_.WriteVector(lse_[place.top], weights_, place.rows);
    }
    // The peak has a weight of 1. So only a row whose parts are all empty has a smaller total, and it stays 0.
    AscendC::Maxs(total_, total_, 1.0f, place.rows);
    math_.ApplyByRow<Arithmetic::kDivide>(sums, sums, total_);
    copier_.Write(out_[place.top * width_ + place.left], width_, sums);
  }

 private:
  __aicore__ inline void FindPeak(const TilePlace& place) {
    // The peak is always finite, since -inf minus -inf would be NaN.
    AscendC::Duplicate(peak_, kLowestFloat, place.rows);
    for (int64_t part = 0; part < parts_; ++part) {
      copier_.ReadVector(weights_, lses_[part * height_ + place.top], place.rows);
      AscendC::Max(peak_, peak_, weights_, place.rows);
    }
  }

  __aicore__ inline void AddPart(const Tile& sums, const TilePlace& place, int64_t part) {
    const int64_t first_row = part * height_ + place.top;
    const Tile values(values_, place.rows, place.columns);
    copier_.ReadVector(weights_, lses_[first_row], place.rows);
    copier_.Read(values, outs_[first_row * width_ + place.left], width_);
    // An empty part may hold NaN, which a weight of 0 would not remove.
    math_.ClearEmptyRows(values, weights_);

    AscendC::Sub(weights_, weights_, peak_, place.rows);
    AscendC::Exp(weights_, weights_, place.rows);
    AscendC::Add(total_, total_, weights_, place.rows);
    math_.ApplyByRow<Arithmetic::kMultiply>(values, values, weights_);
    AscendC::Add(sums.data, sums.data, values.data, sums.Size());
  }

  GlobalTensor<T> outs_;
  GlobalTensor<float> lses_;
  GlobalTensor<T> out_;
  GlobalTensor<float> lse_;
  int64_t parts_;
  int64_t height_;
  int64_t width_;
  TileCopier copier_;
  TileMath math_;
  LocalTensor<float> values_;
  LocalTensor<float> sums_;
  LocalTensor<float> weights_;
  LocalTensor<float> peak_;
  LocalTensor<float> total_;
};

}  // namespace conformance

extern "C" __global__ __aicore__ void conformance_merge_attention(GM_ADDR outs, GM_ADDR lses, GM_ADDR out, GM_ADDR lse,
                                                                  GM_ADDR workspace, GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  REGISTER_TILING_DEFAULT(MergeTiling);
  GET_TILING_DATA(tiling_data, tiling);
  AscendC::TPipe pipe;
  conformance::Merge<DTYPE_OUTS> merge(pipe, outs, lses, out, lse, tiling_data);
  const int64_t tiles = conformance::CountTiles(tiling_data.matrix);
  for (int64_t tile = AscendC::GetBlockIdx(); tile < tiles; tile += AscendC::GetBlockNum()) {
    merge.MergeTile(conformance::TilePlace(tiling_data.matrix, tile));
  }
}
