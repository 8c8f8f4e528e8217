// Reverses the first steps of each sequence, and copies the rest. A row is one step of one sequence.
#include "row_copier.h"

namespace conformance {

struct ReversedRows {
  GlobalTensor<int64_t> lengths;
  const ReverseTiling& tiling;

  __aicore__ inline int64_t OffsetOf(int64_t row) const {
    const int64_t sequence = row / tiling.steps;
    const int64_t step = row % tiling.steps;
    const int64_t length = lengths.GetValue(sequence);
    const int64_t source_step = step < length ? length - 1 - step : step;
    return sequence * tiling.sequence_stride + source_step * tiling.step_stride;
  }
};

}  // namespace conformance

extern "C" __global__ __aicore__ void conformance_reverse_by_length(GM_ADDR values, GM_ADDR lengths, GM_ADDR out,
                                                                    GM_ADDR workspace, GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  REGISTER_TILING_DEFAULT(ReverseTiling);
  GET_TILING_DATA(tiling_data, tiling);
  AscendC::TPipe pipe;
  conformance::RowCopier copier(pipe, values, out, tiling_data.copy);
  const conformance::ReversedRows sources{conformance::GlobalAt<int64_t>(lengths), tiling_data};
  const int64_t tiles = conformance::CountTiles(tiling_data.copy.matrix);
  for (int64_t tile = AscendC::GetBlockIdx(); tile < tiles; tile += AscendC::GetBlockNum()) {
    copier.Copy(conformance::TilePlace(tiling_data.copy.matrix, tile), sources);
  }
}
