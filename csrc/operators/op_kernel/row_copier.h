// Copies rows from any place into a contiguous result. It moves bytes, so it keeps every bit and serves every dtype.
#pragma once

#include "basics.h"

namespace conformance {

// Moves a row in pieces. A piece is all of a tile's row if the elements are adjacent, and otherwise one element.
// In UB, each piece starts a new block.
class RowCopier {
 public:
  __aicore__ inline RowCopier(TPipe& pipe, GM_ADDR source, GM_ADDR target, const RowCopyTiling& tiling)
      : source_(GlobalAt<int8_t>(source)), target_(GlobalAt<int8_t>(target)), tiling_(tiling) {
    pipe.InitBuffer(queue_, kBuffers, tiling.tile_bytes);
  }

  // Fills some rows of a tile. `sources.OffsetOf(row)` says at which byte of the source a row starts.
  template <class Sources>
  __aicore__ inline void Copy(const TilePlace& place, const Sources& sources) {
    const int32_t row_bytes = PiecesInRow(place) * RoundUp(PieceBytes(place), kBlockBytes);
    LocalTensor<int8_t> buffer = queue_.AllocTensor<int8_t>();
    for (int32_t row = 0; row < place.rows; ++row) {
      const int64_t offset = sources.OffsetOf(place.top + row) + place.left * tiling_.column_stride;
      ReadRow(buffer[row * row_bytes], source_[offset], place);
    }
    queue_.EnQue(buffer);

    buffer = queue_.DeQue<int8_t>();
    Write(place, buffer);
    queue_.FreeTensor(buffer);
  }

  // The pieces are adjacent in the result, since a tile has several rows only if it has all their columns.
  __aicore__ inline void Write(const TilePlace& place, const LocalTensor<int8_t>& pieces) const {
    const int64_t offset = (place.top * tiling_.matrix.columns + place.left) * tiling_.element_bytes;
    const AscendC::DataCopyExtParams copy(place.rows * PiecesInRow(place), PieceBytes(place), 0, 0, 0);
    AscendC::DataCopyPad(target_[offset], pieces, copy);
  }

 private:
  static constexpr int64_t kLargestGap = 0xffffffff;

  __aicore__ inline bool HasAdjacentElements() const { return tiling_.column_stride == tiling_.element_bytes; }

  __aicore__ inline int32_t PiecesInRow(const TilePlace& place) const {
    return HasAdjacentElements() ? 1 : place.columns;
  }

  __aicore__ inline int32_t PieceBytes(const TilePlace& place) const {
    return tiling_.element_bytes * (HasAdjacentElements() ? place.columns : 1);
  }

  __aicore__ inline void ReadRow(const LocalTensor<int8_t>& row, const GlobalTensor<int8_t>& source,
                                 const TilePlace& place) const {
    const AscendC::DataCopyPadExtParams<int8_t> no_padding;
    const int64_t gap = tiling_.column_stride - tiling_.element_bytes;
    if (gap >= 0 && gap <= kLargestGap) {
      const AscendC::DataCopyExtParams copy(PiecesInRow(place), PieceBytes(place), gap, 0, 0);
      AscendC::DataCopyPad(row, source, copy, no_padding);
      return;
    }
    // One instruction can neither repeat an element nor step so far.
    const AscendC::DataCopyExtParams copy(1, tiling_.element_bytes, 0, 0, 0);
    for (int32_t column = 0; column < place.columns; ++column) {
      AscendC::DataCopyPad(row[column * kBlockBytes], source[column * tiling_.column_stride], copy, no_padding);
    }
  }

  GlobalTensor<int8_t> source_;
  GlobalTensor<int8_t> target_;
  RowCopyTiling tiling_;
  AscendC::TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> queue_;
};

}  // namespace conformance
