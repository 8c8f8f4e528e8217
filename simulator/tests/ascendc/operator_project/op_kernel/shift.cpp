// y = x + step. The key 2 goes through the workspace, and the key 3 lets all blocks meet first.
#include "kernel_operator.h"
#include "shift_tiling.h"

using namespace AscendC;

template <class T>
__aicore__ inline void Add(GM_ADDR from, GM_ADDR to, int64_t count, int64_t step) {
  GlobalTensor<T> source, target;
  source.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(from));
  target.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(to));
  if (GetBlockIdx() != 0) return;
  for (int64_t index = 0; index < count; ++index) {
    const T value = source.GetValue(index);  // reads
    target.SetValue(index, value + step);    // writes
  }
}

extern "C" __global__ __aicore__ void shift(GM_ADDR x, GM_ADDR y, GM_ADDR scratch, GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIV_1_0);
  REGISTER_TILING_DEFAULT(ShiftTiling);
  GET_TILING_DATA(data, tiling);
  if (TILING_KEY_IS(1)) {
    Add<DTYPE_X>(x, y, data.count, data.step);
  } else if (TILING_KEY_IS(2)) {
    // A step below 0 skips the first half, so that the second reads a workspace that was never written.
    if (data.step >= 0) Add<DTYPE_X>(x, scratch, data.count, 0);
    Add<DTYPE_X>(GetUserWorkspace(scratch), y, data.count, data.step);
  } else if (TILING_KEY_IS(3)) {
    SyncAll();
    Add<DTYPE_X>(x, y, data.count, data.step);
  }
}
