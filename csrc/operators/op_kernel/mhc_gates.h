// What the two passes of mHC share. A token with n streams has three runs of gates: n pre, n post and n * n res.
#pragma once

#include "tile_copier.h"

namespace conformance {

constexpr int32_t kPre = 0;
constexpr int32_t kPost = 1;
constexpr int32_t kRes = 2;
constexpr int32_t kRuns = 3;
constexpr int32_t kLongestRun = kMostStreams * kMostStreams;
constexpr int32_t kMostGates = kLongestRun + 2 * kMostStreams;
// A buffer of this size holds a tile of x, or one run of gates for a tile of tokens.
constexpr int32_t kMhcTileElements = kMhcTileRows * kMhcTileColumns;
static_assert(kLongestRun <= kMhcTileColumns, "A run of gates must fit into a tile.");

// A run does not start at a whole block, so the kernels keep each in a tile of its own.
struct GateRun {
  int32_t first;
  int32_t count;

  __aicore__ inline GateRun(int32_t streams, int32_t run)
      : first(run * streams), count(run == kRes ? streams * streams : streams) {}
};

struct MhcSizes {
  int64_t tokens;
  int64_t width;
  int64_t token_width;
  int32_t streams;
  int32_t gates;

  __aicore__ inline explicit MhcSizes(const MhcTiling& tiling)
      : tokens(tiling.tokens),
        width(tiling.width),
        token_width(tiling.streams * tiling.width),
        streams(tiling.streams),
        gates(tiling.streams * (tiling.streams + 2)) {}
};

// Gives this core's tiles of tokens to `worker.Process(top, rows)`.
template <class Worker>
__aicore__ inline void ProcessTokens(Worker& worker, const MhcTiling& tiling) {
  const int64_t step = AscendC::GetBlockNum() * tiling.tile_rows;
  for (int64_t top = AscendC::GetBlockIdx() * tiling.tile_rows; top < tiling.tokens; top += step) {
    worker.Process(top, Smaller(tiling.tile_rows, tiling.tokens - top));
  }
}

}  // namespace conformance
