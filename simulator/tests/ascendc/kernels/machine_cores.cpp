// Order between cores, and on a cube core.
#include "machine_helpers.h"

constexpr uint32_t kSide = 16;
constexpr uint32_t kProductSize = kSide * kSide;

// Writes a matrix whose elements are all 16 * value, on a cube core.
__aicore__ inline void multiply(GlobalTensor<float> out, float value, int mmad_flag, int fixpipe_flag,
                                bool uses_event) {
  LocalTensor<half> left(TPosition::A2, 0, kProductSize), right(TPosition::B2, 0, kProductSize);
  LocalTensor<float> product(TPosition::CO1, 0, kProductSize);
  InitConstValue(left, InitConstValueParams<half>(1, 1, 0, value));
  InitConstValue(right, InitConstValueParams<half>(1, 1, 0, 1));
  order<HardEvent::MTE1_M>();
  MmadParams shape;
  shape.m = shape.n = shape.k = kSide;
  shape.unitFlag = mmad_flag;
  Mmad(product, left, right, shape);  // mmad
  order<HardEvent::M_MTE1>();
  if (uses_event) order<HardEvent::M_FIX>();
  FixpipeParamsV220 layout(kSide, kSide, kSide, kSide, false);
  layout.unitFlag = fixpipe_flag;
  Fixpipe(out, product, layout);  // fixpipe
  if (uses_event) order<HardEvent::FIX_M>();
}

__aicore__ inline void copy(GlobalTensor<float> to, GlobalTensor<float> from) {
  DataCopy(local(0), from, kCount);  // copy in
  order<HardEvent::MTE2_MTE3>();
  DataCopy(to, local(0), kCount);  // copy out
  order<HardEvent::MTE3_MTE2>();
}

__global__ __cube__ void two_products(GM_ADDR out, int mmad_flag, int fixpipe_flag, int uses_event) {
  TPipe pipe;
  pipe.Destroy();
  multiply(global(out), 1, mmad_flag, fixpipe_flag, uses_event);
  multiply(global(out)[kProductSize], 2, mmad_flag, fixpipe_flag, uses_event);
}

// The cube core hands two products to its vector cores, through one place in the workspace.
__global__ __mix__(1, 2) void hand_over(GM_ADDR out, GM_ADDR workspace, int fault) {
  const GlobalTensor<float> shared = global(workspace)[get_block_idx() * kProductSize];
  for (int round = 0; round < 2; ++round) {
    if ASCEND_IS_AIC {
      multiply(shared, round + 1, 0, 0, true);
      if (fault == 1) CrossCoreSetFlag<2, PIPE_MTE2>(3);
      if (fault != 1 && fault != 2) NotifyEvent<PIPE_FIX>(3);  // ready
      WaitEvent(4);                                            // cube waits
    } else {
      CrossCoreWaitFlag(3);  // vector waits
      if (fault == 3) CrossCoreSetFlag<2, PIPE_MTE2>(4);
      copy(global(out)[(2 * GetBlockIdx() + round) * kCount], shared);
      if (fault != 3 && (fault != 4 || GetSubBlockIdx() == 0)) CrossCoreSetFlag<2, PIPE_MTE2>(4);
    }
  }
}

__global__ __mix__(1, 2) void count_flags(int sets, int first_waits, int second_waits) {
  if ASCEND_IS_AIC {
    for (int count = 0; count < sets; ++count) ffts_cross_core_sync(PIPE_FIX, GetffstMsg(2, 5));  // counted set
  } else {
    for (int count = 0; count < (GetSubBlockIdx() ? second_waits : first_waits); ++count) wait_flag_dev(5);
  }
}

__global__ __mix__(1, 2) void bad_flag(int fault) {
  if (fault == 1) CrossCoreSetFlag<4, PIPE_MTE3>(0);
  if (fault == 2) CrossCoreSetFlag<2, PIPE_S>(0);
  if (fault == 3 && GetSubBlockIdx() == 1) CrossCoreSetFlag<1, PIPE_MTE3>(0);
}

// Each vector core writes a tile, and then reads its neighbour's. `how` chooses what orders them.
__global__ __mix__(1, 2) void exchange(GM_ADDR x, GM_ADDR out, GM_ADDR workspace, GM_ADDR flags, int how) {
  const int64_t own = GetBlockIdx();
  const int64_t other = how == 4 ? own ^ 1 : (own + 2) % (2 * GetBlockNum());
  if ASCEND_IS_AIV
    copy(global(workspace)[own * kCount], global(x)[own * kCount]);
  if (how == 1) SyncAll<false>();
  if ASCEND_IS_AIC
    return;

  if (how == 2) SyncAll();
  if (how == 3) CrossCoreSetFlag<0, PIPE_MTE3>(1);
  if (how == 4 || how == 7) CrossCoreSetFlag<1, PIPE_MTE3>(1);
  if (how == 3 || how == 4 || how == 7) CrossCoreWaitFlag(1);
  if (how == 5) SyncAll<false>(global<int32_t>(flags), local<int32_t>(1));
  if (how == 6) IBSet<false>(global<int32_t>(flags), local<int32_t>(1), own, 0);
  if (how == 6) IBWait<false>(global<int32_t>(flags), local<int32_t>(1), other, 0);
  // With 9, each core waits only for the first.
  GroupBarrier<PipeMode::MTE3_MODE> group(flags, how == 9 ? 1 : 2 * GetBlockNum(), 2 * GetBlockNum());
  if (how == 8 || (how == 9 && own == 0)) group.Arrive(own);
  if (how == 8 || how == 9) group.Wait(own);
  copy(global(out)[own * kCount], global(workspace)[other * kCount]);
}

// Every block writes the same place.
__global__ __vector__ void overwrite(GM_ADDR x, GM_ADDR out, GM_ADDR flags, int takes_turns) {
  GlobalTensor<int32_t> turns = global<int32_t>(flags);
  LocalTensor<int32_t> scratch = local<int32_t>(1);
  if (takes_turns) InitDetermineComputeWorkspace(turns, scratch);
  for (int round = 0; round < 2; ++round) {
    if (takes_turns) WaitPreBlock(turns, scratch);
    copy(global(out), global(x)[GetBlockIdx() * kCount]);
    if (takes_turns) NotifyNextBlock(turns, scratch);
  }
}

// Every block clears the result. Then the last block may fill it, while another still clears it.
__global__ __vector__ void clear_then_fill(GM_ADDR zeros, GM_ADDR x, GM_ADDR out) {
  copy(global(out), global(zeros));
  if (GetBlockIdx() == GetBlockNum() - 1) copy(global(out), global(x));
}

__global__ __mix__(0, 1) void meet() { SyncAll(); }

// Block 0 waits for a flag that block 1 sets with a copy.
__global__ __vector__ void poll(GM_ADDR ones, GM_ADDR flags) {
  if (GetBlockIdx() == 1) return copy(global(flags), global(ones));
  while (global(flags).GetValue(0) == 0) dcci(flags, ENTIRE_DATA_CACHE);
}

// A barrier through GM overwrites its buffer in UB.
__global__ __vector__ void lend_buffer(GM_ADDR flags, GM_ADDR out, int lent, bool is_pair) {
  Duplicate(local(0), 1.0f, kCount);
  if (!is_pair) SyncAll(global<int32_t>(flags), local<int32_t>(lent));
  if (is_pair) IBSet(global<int32_t>(flags), local<int32_t>(lent), 0, 0);
  if (is_pair) IBWait(global<int32_t>(flags), local<int32_t>(1), 0, 0);
  DataCopy(global(out), local(0), kCount);
}

// One block publishes a value and then a flag. The other polls the flag, and copies the value.
__global__ __vector__ void publish(GM_ADDR shared, GM_ADDR out, int writer, int fault) {
  __gm__ int32_t* flag = reinterpret_cast<__gm__ int32_t*>(shared);
  if (GetBlockIdx() == writer) {
    WriteGmByPassDCache(flag + 1, 42);
    if (fault != 1) DataSyncBarrier<MemDsbT::DDR>();
    return WriteGmByPassDCache(flag, 1);
  }
  while (ReadGmByPassDCache(flag) == 0 && fault != 2) continue;
  if (fault != 2) global<int32_t>(out).SetValue(0, ReadGmByPassDCache(flag + 1) * ReadGmByPassDCache(flag));
  if (fault != 2) WriteGmByPassDCache(flag, 0);
}

__global__ __mix__(1, 2) void introduce(GM_ADDR out, GM_ADDR workspace) {
  SetSysWorkspace(workspace);
  const int64_t row = g_coreType == AIC ? 3 * GetBlockIdx() : 3 * block_idx + 1 + GetSubBlockIdx();
  const int64_t answers[] = {GetBlockIdx(),    GetBlockNum(),  GetSubBlockIdx(),
                             GetSubBlockNum(), GetTaskRatio(), GetUserWorkspace(workspace) - GetSysWorkSpacePtr()};
  for (int index = 0; index < 6; ++index) global<int64_t>(out).SetValue(8 * row + index, answers[index]);
}
