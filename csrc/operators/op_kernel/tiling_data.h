// What the tiling functions tell the kernels. Both sides include this file, so it must stay valid C++11.
#pragma once

#include <cstdint>

namespace conformance {

constexpr int32_t kBlockBytes = 32;
// A row of a tile is padded to so many elements. It then fills whole blocks, both as float and as half.
constexpr int32_t kRowAlignment = 16;

// The limits of a tile of the softmax and of the merge.
constexpr int32_t kTileElements = 8192;
constexpr int32_t kMostTileRows = 128;
constexpr int32_t kMostTileColumns = 1024;

// The limit of a tile of the operators that only move data.
constexpr int32_t kCopyTileBytes = 32 * 1024;

constexpr int32_t kMostStreams = 8;
constexpr int32_t kMhcTileRows = 32;
constexpr int32_t kMhcTileColumns = 64;

constexpr int32_t kQueryTileRows = 64;
constexpr int32_t kKeyTileRows = 128;
constexpr int32_t kMostValueColumns = 512;
// The cube core works on one tile of keys while the vector cores work on another.
constexpr int32_t kStages = 2;

}  // namespace conformance

// How a matrix is cut into tiles.
struct MatrixTiling {
  int64_t rows;
  int64_t columns;
  int32_t tile_rows;
  int32_t tile_columns;
};

struct MergeTiling {
  MatrixTiling matrix;
  int64_t parts;
};

// How rows are copied into a contiguous result. All strides are in bytes.
struct RowCopyTiling {
  MatrixTiling matrix;
  int64_t column_stride;
  int32_t element_bytes;
  int32_t tile_bytes;
};

struct GatherTiling {
  RowCopyTiling copy;
  int64_t row_stride;
  uint64_t default_bits;  // The default element, repeated to fill eight bytes.
};

struct ReverseTiling {
  RowCopyTiling copy;
  int64_t steps;
  int64_t sequence_stride;
  int64_t step_stride;
};

struct MhcTiling {
  int64_t tokens;
  int64_t width;
  int32_t streams;
  int32_t tile_rows;
  float per_element;  // 1 / (streams * width)
  float norm_eps;
  float hc_eps;
  int32_t has_gamma;
  int32_t has_grad_x_post;
};

struct AttentionTiling {
  int64_t kv_heads;  // Those of the whole batch.
  int64_t rows;      // The queries of all the heads that share a KV head.
  int64_t queries;
  int64_t keys;
  // Query i sees the keys from i + first_diagonal to i + last_diagonal.
  int64_t first_diagonal;
  int64_t last_diagonal;
  // The workspace has a slot for each block and stage. The scores are at its start.
  int64_t slot_bytes;
  int64_t weights_offset;
  int64_t sums_offset;
  int32_t width;
  int32_t value_width;
  float scale;
};
