// Moves tiles between GM and UB through double-buffered queues, and converts them to and from float.
#pragma once

#include "tile.h"

namespace conformance {

// `pitch` is the distance between two rows in GM, in elements. A tile that is larger than a buffer goes in parts.
class TileCopier {
 public:
  __aicore__ inline explicit TileCopier(TPipe& pipe) {
    pipe.InitBuffer(incoming_, kBuffers, kBufferBytes);
    pipe.InitBuffer(outgoing_, kBuffers, kBufferBytes);
  }

  template <class T>
  __aicore__ inline void Read(const Tile& tile, const GlobalTensor<T>& source, int64_t pitch) {
    const int32_t rows_in_buffer = kBufferBytes / (tile.pitch * sizeof(T));
    for (int32_t top = 0; top < tile.rows; top += rows_in_buffer) {
      const int32_t rows = Smaller(rows_in_buffer, tile.rows - top);
      AscendC::DataCopyExtParams copy = Bursts<T>(tile, rows);
      copy.srcStride = (pitch - tile.columns) * sizeof(T);
      copy.dstStride = PaddingInBlocks<T>(tile);
      LocalTensor<T> buffer = incoming_.AllocTensor<T>();
      AscendC::DataCopyPad(buffer, source[top * pitch], copy, AscendC::DataCopyPadExtParams<T>());
      incoming_.EnQue(buffer);

      buffer = incoming_.DeQue<T>();
      Convert(tile.Row(top), buffer, AscendC::RoundMode::CAST_NONE, rows * tile.pitch);
      incoming_.FreeTensor(buffer);
    }
  }

  template <class T>
  __aicore__ inline void Write(const GlobalTensor<T>& target, int64_t pitch, const Tile& tile) {
    const int32_t rows_in_buffer = kBufferBytes / (tile.pitch * sizeof(T));
    for (int32_t top = 0; top < tile.rows; top += rows_in_buffer) {
      const int32_t rows = Smaller(rows_in_buffer, tile.rows - top);
      LocalTensor<T> buffer = outgoing_.AllocTensor<T>();
      Convert(buffer, tile.Row(top), AscendC::RoundMode::CAST_RINT, rows * tile.pitch);
      outgoing_.EnQue(buffer);

      buffer = outgoing_.DeQue<T>();
      AscendC::DataCopyExtParams copy = Bursts<T>(tile, rows);
      copy.srcStride = PaddingInBlocks<T>(tile);
      copy.dstStride = (pitch - tile.columns) * sizeof(T);
      AscendC::DataCopyPad(target[top * pitch], buffer, copy);
      outgoing_.FreeTensor(buffer);
    }
  }

  __aicore__ inline void ReadVector(const LocalTensor<float>& values, const GlobalTensor<float>& source,
                                    int32_t count) {
    Read(Tile(values, 1, count), source, count);
  }

  __aicore__ inline void WriteVector(const GlobalTensor<float>& target, const LocalTensor<float>& values,
                                     int32_t count) {
    Write(target, count, Tile(values, 1, count));
  }

 private:
  static constexpr int32_t kBufferBytes = 16 * 1024;

  template <class T>
  __aicore__ static inline AscendC::DataCopyExtParams Bursts(const Tile& tile, int32_t rows) {
    return AscendC::DataCopyExtParams(rows, tile.columns * sizeof(T), 0, 0, 0);
  }

  // Counts the whole blocks of padding after a row. A copy itself skips the rest of the row's last block.
  template <class T>
  __aicore__ static inline uint32_t PaddingInBlocks(const Tile& tile) {
    return (tile.pitch - tile.columns) * sizeof(T) / kBlockBytes;
  }

  template <class To, class From>
  __aicore__ static inline void Convert(const LocalTensor<To>& result, const LocalTensor<From>& source,
                                        AscendC::RoundMode rounding, int32_t count) {
    // A Cast from float to float would round to whole numbers.
    if constexpr (sizeof(To) == sizeof(From)) {
      AscendC::DataCopy(result, source, count);
    } else {
      AscendC::Cast(result, source, rounding, count);
    }
  }

  AscendC::TQue<TPosition::VECIN, 1> incoming_;
  AscendC::TQue<TPosition::VECOUT, 1> outgoing_;
};

}  // namespace conformance
