// Flash attention. A block's cube core and its two vector cores pass tiles to each other through the workspace.
//
// Three flags are enough to share two slots. A core writes a slot again only after a flag that the other side sets
// later than its last use of that slot.
#include "attention_cube.h"
#include "attention_vector.h"

extern "C" __global__ __aicore__ void conformance_attention(GM_ADDR q, GM_ADDR k, GM_ADDR v, GM_ADDR out, GM_ADDR lse,
                                                            GM_ADDR workspace, GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
  REGISTER_TILING_DEFAULT(AttentionTiling);
  GET_TILING_DATA(tiling_data, tiling);
  // Vector cores are numbered across all blocks.
  const int64_t block = AscendC::GetBlockIdx() / AscendC::GetSubBlockNum();
  const conformance::AttentionWorkspace<DTYPE_Q> slots(AscendC::GetUserWorkspace(workspace), block, tiling_data);
  AscendC::TPipe pipe;
  if ASCEND_IS_AIC {
    conformance::AttentionCube<DTYPE_Q> core(pipe, q, k, v, slots, tiling_data);
    conformance::ProcessTasks(core, block, tiling_data);
  } else {
    conformance::AttentionVector<DTYPE_Q> core(pipe, out, lse, slots, tiling_data);
    conformance::ProcessTasks(core, block, tiling_data);
  }
}
