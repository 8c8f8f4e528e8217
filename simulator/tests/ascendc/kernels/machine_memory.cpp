// Bounds, undefined bytes, the data cache, atomics, and kernels that crash.
#include "machine_helpers.h"

__aicore__ inline void copy_through_ub(GlobalTensor<float> to, GlobalTensor<float> from, uint32_t count) {
  DataCopy(local(0), from, count);  // copy in
  PipeBarrier<PIPE_ALL>();
  DataCopy(to, local(0), count);  // copy out
  PipeBarrier<PIPE_ALL>();
}

__global__ __vector__ void copy_at(GM_ADDR x, GM_ADDR out, int64_t from, int64_t to) {
  copy_through_ub(global(out)[to], global(x)[from], kCount);
}

__global__ __vector__ void through_pointers(GM_ADDR x, GM_ADDR out, int64_t from, int64_t to) {
  const float value = reinterpret_cast<__gm__ float*>(x)[from];  // raw read
  reinterpret_cast<__gm__ float*>(out)[to] = value;              // raw write
}

struct Tiling {
  int32_t fields[8];
};

__global__ __vector__ void read_tiling(GM_ADDR tiling, GM_ADDR out) {
  const Tiling copy = *reinterpret_cast<__gm__ Tiling*>(tiling);
  global<int32_t>(out).SetValue(0, copy.fields[0]);
}

__global__ __vector__ void fill_buffer(uint32_t size, uint32_t neighbour_size, int32_t start, uint32_t count) {
  TPipe pipe;
  TBuf<> buffer, neighbour;
  pipe.InitBuffer(buffer, size);
  pipe.InitBuffer(neighbour, neighbour_size);          // second buffer
  Duplicate(buffer.Get<float>()[start], 0.0f, count);  // filled
}

// Only the first eight elements get a value. All 64 are computed on and pass through the workspace.
__global__ __vector__ void pad(GM_ADDR x, GM_ADDR out, GM_ADDR scratch, uint32_t kept) {
  DataCopy(local(1), global(x), 8);
  PipeBarrier<PIPE_ALL>();
  Exp(local(1), local(1), kCount);
  PipeBarrier<PIPE_ALL>();
  DataCopy(global(scratch), local(1), kCount);
  PipeBarrier<PIPE_ALL>();
  DataCopy(local(2), global(scratch), kCount);
  PipeBarrier<PIPE_ALL>();
  DataCopy(global(out), local(2), kept);  // result
}

__global__ __vector__ void branch_on(GM_ADDR x, uint32_t index) {
  DataCopy(local(0), global(x), 8);
  PipeBarrier<PIPE_ALL>();
  if (local(0).GetValue(index) > 0) PipeBarrier<PIPE_V>();  // branch
}

// Each block writes one value with the scalar unit.
__global__ __vector__ void scalar_stores(GM_ADDR out, int stride, int bypasses_cache) {
  const float value = GetBlockIdx();
  __gm__ float* place = reinterpret_cast<__gm__ float*>(out) + GetBlockIdx() * stride;
  if (bypasses_cache) return WriteGmByPassDCache(place, value);
  global(out).SetValue(GetBlockIdx() * stride, value);  // scalar store
}

// The blocks write one cache line in turn.
__global__ __mix__(0, 1) void take_turns_on_line(GM_ADDR out, int fault) {
  for (int turn = 0; turn < GetBlockNum(); ++turn) {
    if (turn == GetBlockIdx()) global(out).SetValue(turn, turn + 1.0f);
    if (!fault) DataCacheCleanAndInvalid<float, CacheLine::ENTIRE_DATA_CACHE>(global(out));
    SyncAll();
  }
}

__global__ __vector__ void scalar_then_copy(GM_ADDR x, GM_ADDR out, int flushed_index) {
  global(x).SetValue(0, 5.0f);
  DataCacheCleanAndInvalid<float, CacheLine::SINGLE_CACHE_LINE, DcciDst::CACHELINE_OUT>(global(x)[flushed_index]);
  copy_through_ub(global(out), global(x), kCount);
}

__global__ __vector__ void copy_then_scalar(GM_ADDR x, GM_ADDR out, int fault) {
  const float before = global(out).GetValue(0);  // fills the cache
  copy_through_ub(global(out), global(x), kCount);
  if (!fault) dcci(out, SINGLE_CACHE_LINE);
  const float after = global(out).GetValue(1);  // may be old
  AscendC::printf("%.1f then %.1f in block %d of %s\n", before, after, GetBlockIdx(), "one");
}

template <class T>
__aicore__ inline void update(GM_ADDR x, GM_ADDR out, int kind) {
  DataCopy(local<T>(0), global<T>(x)[GetBlockIdx() * kCount], kCount);
  PipeBarrier<PIPE_ALL>();
  if (kind == 1) SetAtomicAdd<T>();
  if (kind == 2) SetAtomicMax<T>();
  if (kind == 3) SetAtomicMin<T>();
  DataCopy(global<T>(out), local<T>(0), kCount);
  SetAtomicNone();
}

__global__ __vector__ void update_atomically(GM_ADDR x, GM_ADDR out, int kind, int type) {
  if (type == 0) update<float>(x, out, kind);
  if (type == 1) update<half>(x, out, kind);
  if (type == 2) update<bfloat16_t>(x, out, kind);
  if (type == 3) update<int32_t>(x, out, kind);
  if (type == 4) update<int16_t>(x, out, kind);
  if (type == 5) update<int8_t>(x, out, kind);
}

// Block 0 clears the result, and then all add to it.
__global__ __mix__(0, 1) void clear_then_add(GM_ADDR x, GM_ADDR out, int fault) {
  if (GetBlockIdx() == 0) {
    Duplicate(local(1), 0.0f, kCount);
    PipeBarrier<PIPE_ALL>();
    DataCopy(global(out), local(1), kCount);
  }
  if (!fault) SyncAll();
  update<float>(x, out, 1);
}

__aicore__ int recurse(int depth) { return depth < 0 ? 0 : recurse(depth + 1) + 1; }

__BLOCK_LOCAL__ int32_t counter = 100;

__global__ __mix__(0, 1) void count_in_variable(GM_ADDR out) {
  counter += GetBlockIdx() + 1;
  SyncAll();
  global(out).SetValue(16 * GetBlockIdx(), counter);
}

__global__ __vector__ void go_wrong(GM_ADDR out, int how, int zero) {
  int value = 1;
  if (how == 1) value = 1 / zero;  // divides
  if (how == 2) value = recurse(0);
  if (how == 3) reinterpret_cast<void (*)()>(out + (int64_t{1} << 62))();
  while (how == 4) value += zero;  // loops
  assert(how != 5, "how is %d\n", how);
  if (how == 6) Trap();
  global<int32_t>(out).SetValue(0, value);
}
