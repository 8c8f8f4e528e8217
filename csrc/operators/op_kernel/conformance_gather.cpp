// Gathers rows of a table. A negative index gives a row of the default.
#include "row_copier.h"

namespace conformance {

struct GatheredRows {
  GlobalTensor<int64_t> indices;
  int64_t row_stride;

  __aicore__ inline bool IsDefault(int64_t row) const { return indices.GetValue(row) < 0; }
  __aicore__ inline int64_t OffsetOf(int64_t row) const { return indices.GetValue(row) * row_stride; }

  // Counts the rows from `top` on that are all defaults, or all from the table.
  __aicore__ inline int32_t CountAlike(int64_t top, int64_t bottom) const {
    const bool is_default = IsDefault(top);
    int64_t row = top + 1;
    while (row < bottom && IsDefault(row) == is_default) ++row;
    return row - top;
  }
};

// Repeats eight bytes over a buffer. Duplicate takes at most four, so even and odd lanes are filled in turn.
__aicore__ inline void FillWithBits(const LocalTensor<uint32_t>& buffer, uint64_t bits, int32_t bytes) {
  const uint8_t repeats = bytes / (kLanes * sizeof(uint32_t));
  uint64_t even_lanes[2] = {0x5555555555555555, 0};
  uint64_t odd_lanes[2] = {0xaaaaaaaaaaaaaaaa, 0};
  AscendC::Duplicate(buffer, static_cast<uint32_t>(bits), even_lanes, repeats, 1, kLanesInBlock);
  AscendC::Duplicate(buffer, static_cast<uint32_t>(bits >> 32), odd_lanes, repeats, 1, kLanesInBlock);
}

__aicore__ inline void GatherRows(GM_ADDR table, GM_ADDR indices, GM_ADDR out, const GatherTiling& tiling) {
  TPipe pipe;
  RowCopier copier(pipe, table, out, tiling.copy);
  const GatheredRows sources{GlobalAt<int64_t>(indices), tiling.row_stride};

  AscendC::TQue<TPosition::VECOUT, 1> default_queue;
  pipe.InitBuffer(default_queue, 1, tiling.copy.tile_bytes);
  const LocalTensor<uint32_t> words = default_queue.AllocTensor<uint32_t>();
  FillWithBits(words, tiling.default_bits, tiling.copy.tile_bytes);
  default_queue.EnQue(words);
  LocalTensor<int8_t> defaults = default_queue.DeQue<int8_t>();

  const int64_t tiles = CountTiles(tiling.copy.matrix);
  for (int64_t tile = AscendC::GetBlockIdx(); tile < tiles; tile += AscendC::GetBlockNum()) {
    TilePlace run(tiling.copy.matrix, tile);
    const int64_t bottom = run.top + run.rows;
    for (; run.top < bottom; run.top += run.rows) {
      run.rows = sources.CountAlike(run.top, bottom);
      if (sources.IsDefault(run.top)) {
        copier.Write(run, defaults);
      } else {
        copier.Copy(run, sources);
      }
    }
  }
  default_queue.FreeTensor(defaults);
}

}  // namespace conformance

extern "C" __global__ __aicore__ void conformance_gather(GM_ADDR table, GM_ADDR indices, GM_ADDR out, GM_ADDR workspace,
                                                         GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  REGISTER_TILING_DEFAULT(GatherTiling);
  GET_TILING_DATA(tiling_data, tiling);
  conformance::GatherRows(table, indices, out, tiling_data);
}
