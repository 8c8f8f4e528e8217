// Pipes, flags and queues of one vector core. Most kernels are right when `fault` is 0.
#include "machine_helpers.h"

// Computes 2 * x + 1 for two tiles. Each value of `fault` leaves out one synchronisation.
__global__ __vector__ void by_flags(GM_ADDR x, GM_ADDR out, int fault) {
  for (uint32_t start = 0; start < 2 * kCount; start += kCount) {
    DataCopy(local(0), global(x)[start], kCount);  // load
    if (fault != 1) order<HardEvent::MTE2_V>();
    Muls(local(1), local(0), 2.0f, kCount);  // double
    if (fault != 2) PipeBarrier<PIPE_V>();
    Adds(local(2), local(1), 1.0f, kCount);  // add one
    if (fault != 3) order<HardEvent::V_MTE3>();
    DataCopy(global(out)[start], local(2), kCount);  // store
    if (fault != 4) order<HardEvent::V_MTE2>();
    if (fault != 5) order<HardEvent::MTE3_V>();
  }
}

// The first load is ordered before the second only through two other pipes.
__global__ __vector__ void transitive(GM_ADDR x, int fault) {
  DataCopy(local(0), global(x), kCount);  // first load
  order<HardEvent::MTE2_V>();
  order<HardEvent::V_MTE3>();
  if (!fault) order<HardEvent::MTE3_MTE2>();
  DataCopy(local(0), global(x)[kCount], kCount);  // second load
}

__global__ __vector__ void load_twice(GM_ADDR x, int second_start) {
  DataCopy(local(0), global(x), kCount);
  DataCopy(local(0), global(x)[second_start], kCount);
}

// The pipe is used twice. Its end orders the two rounds, unless that is left out.
__global__ __vector__ void reuse_pipe(GM_ADDR x, int fault) {
  TPipe pipe;
  for (int round = 0; round < 2; ++round) {
    TBuf<> buffer;
    pipe.InitBuffer(buffer, kBytes);
    DataCopy(buffer.Get<float>(), global(x)[round * kCount], kCount);
    fault ? pipe.DestroyWithoutPipeAll() : pipe.Destroy();
    pipe.Init();
  }
}

__global__ __vector__ void fill_pool(int buffer_count) {
  TPipe pipe;
  TBufPool<TPosition::VECCALC, 3> pool;
  TQue<TPosition::VECIN, 1> queue;
  pipe.InitBufPool(pool, 1024);
  pool.InitBuffer(queue, buffer_count, 32);
}

// A flag covers only what was issued before it was set.
__global__ __vector__ void flag_too_soon(GM_ADDR x, int fault) {
  if (fault) SetFlag<HardEvent::MTE2_V>(EVENT_ID1);
  DataCopy(local(0), global(x), kCount);
  if (!fault) SetFlag<HardEvent::MTE2_V>(EVENT_ID1);
  WaitFlag<HardEvent::MTE2_V>(EVENT_ID1);
  Abs(local(1), local(0), kCount);
}

// Two pipes work on alternate elements of the same blocks.
__global__ __vector__ void interleaved(int index) {
  uint64_t even_elements[2] = {0x5555555555555555, 0};
  Duplicate(local(0), 1.0f, even_elements, 1, 1, 8);
  local(0).SetValue(index, 2.0f);
}

__global__ __vector__ void overwrite_source(GM_ADDR x) {
  DataCopy(local(0), global(x), kCount);
  PipeBarrier<PIPE_ALL>();
  Abs(local(1), local(0), kCount);
  Duplicate(local(0), 0.0f, kCount);
}

// Sets every element of out to x[0] + 1, through the scalar unit.
__global__ __vector__ void through_scalar(GM_ADDR x, GM_ADDR out, int fault, int is_raw) {
  DataCopy(local(0), global(x), kCount);
  if (fault != 1) order<HardEvent::MTE2_S>();
  const float first = is_raw ? *reinterpret_cast<__ubuf__ float*>(local(0).GetPhyAddr()) : local(0).GetValue(0);
  // The load is complete and the scalar read is too, so this needs no flag.
  Duplicate(local(0), first + 1, kCount);
  order<HardEvent::V_S>();
  local(0).SetValue(1, first + 1);
  if (fault == 3) DataSyncBarrier<MemDsbT::UB>();
  if (fault < 2) order<HardEvent::S_MTE3>();
  DataCopy(global(out), local(0), kCount);
}

__global__ __vector__ void by_intrinsics(GM_ADDR x, GM_ADDR out, int fault) {
  DataCopy(local(0), global(x), kCount);
  if (!fault) set_flag(PIPE_MTE2, PIPE_V, EVENT_ID3);
  if (!fault) wait_flag(PIPE_MTE2, PIPE_V, EVENT_ID3);
  Abs(local(0), local(0), kCount);
  pipe_barrier(PIPE_V);
  Adds(local(0), local(0), 1.0f, kCount);
  TQueSync<PIPE_V, PIPE_MTE3> sync;
  sync.SetFlag(2);
  sync.WaitFlag(2);
  DataCopy(global(out), local(0), kCount);
}

__global__ __vector__ void pair_flags(int sets, int waits, int id) {
  for (int count = 0; count < sets; ++count) SetFlag<HardEvent::V_MTE2>(id);    // set
  for (int count = 0; count < waits; ++count) WaitFlag<HardEvent::V_MTE2>(id);  // wait
}

// The wait comes before its set. It is right, unless the set depends on the pipe that waits.
__global__ __vector__ void early_wait(GM_ADDR x, GM_ADDR out, int variant) {
  WaitFlag<HardEvent::MTE2_V>(EVENT_ID1);  // early
  if (variant == 1) order<HardEvent::V_MTE2>();
  if (variant == 2) PipeBarrier<PIPE_ALL>();
  if (variant == 3) Abs(local(1), local(0), kCount);
  DataCopy(local(0), global(x), kCount);
  SetFlag<HardEvent::MTE2_V>(EVENT_ID1);  // late
  Abs(local(2), local(0), kCount);
  order<HardEvent::V_MTE3>();
  DataCopy(global(out), local(2), kCount);
}

// Computes x + 1 for four tiles, with two buffers in each queue.
__global__ __vector__ void by_queues(GM_ADDR x, GM_ADDR out, int fault) {
  TPipe pipe;
  TQue<TPosition::VECIN, 1> inputs;
  TQue<TPosition::VECOUT, 1> outputs;
  pipe.InitBuffer(inputs, 2, kBytes);
  pipe.InitBuffer(outputs, 2, kBytes);
  for (uint32_t start = 0; start < 4 * kCount; start += kCount) {
    LocalTensor<float> input = inputs.AllocTensor<float>();
    DataCopy(input, global(x)[start], kCount);
    if (fault != 1) {
      inputs.EnQue(input);
      input = inputs.DeQue<float>();
    }
    LocalTensor<float> output = outputs.AllocTensor<float>();
    if (fault == 2) inputs.FreeTensor(input);
    Adds(output, input, 1.0f, kCount);
    if (fault != 2) inputs.FreeTensor(input);
    outputs.EnQue(output);
    output = outputs.DeQue<float>();
    DataCopy(global(out)[start], output, kCount);
    outputs.FreeTensor(output);
  }
}

// Copies two tiles through one buffer, and then two more with a queue that works in place.
__global__ __vector__ void by_bound_queues(GM_ADDR x, GM_ADDR out) {
  TPipe pipe;
  TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> queue;
  TQueBind<TPosition::VECIN, TPosition::VECOUT, 0> in_place;
  pipe.InitBuffer(queue, 1, kBytes);
  pipe.InitBuffer(in_place, 1, kBytes);
  for (uint32_t start = 0; start < 2 * kCount; start += kCount) {
    LocalTensor<float> tile = queue.AllocTensor<float>();
    DataCopy(tile, global(x)[start], kCount);
    queue.EnQue<TPosition::GM, TPosition::VECIN>(tile);
    tile = queue.DeQue<TPosition::GM, TPosition::VECIN, float>();
    Adds(tile, tile, 0.0f, kCount);
    queue.EnQue<TPosition::VECOUT, TPosition::GM>(tile);
    tile = queue.DeQue<TPosition::VECOUT, TPosition::GM, float>();
    DataCopy(global(out)[start], tile, kCount);
    queue.FreeTensor(tile);

    in_place.AllocTensor(tile);
    DataCopy(tile, global(x)[2 * kCount + start], kCount);
    in_place.EnQue(tile);
    in_place.DeQue(tile);
    DataCopy(global(out)[2 * kCount + start], tile, kCount);
    in_place.FreeTensor(tile);
  }
}

__global__ __vector__ void misuse_queue(int fault) {
  TPipe pipe;
  TQue<TPosition::VECIN, 1> queue, other;
  if (fault != 1) pipe.InitBuffer(queue, 2, kBytes);
  pipe.InitBuffer(other, 1, kBytes);
  LocalTensor<float> first = queue.AllocTensor<float>();
  LocalTensor<float> second = queue.AllocTensor<float>();
  if (fault == 2) queue.AllocTensor<float>();
  if (fault == 3) queue.DeQue<float>();
  if (fault == 4) other.EnQue(first);
  queue.EnQue(first);
  if (fault == 5) queue.EnQue(second);
  if (fault == 6) queue.FreeTensor(first);
  if (fault == 8) return;
  first = queue.DeQue<float>();
  queue.FreeTensor(first);
  if (fault == 7) queue.FreeTensor(first);
  queue.FreeTensor(second);
}

// Each freed buffer holds an event id until it is allocated again.
__global__ __vector__ void many_queues(int frees_events) {
  TPipe pipe;
  TQue<TPosition::VECIN, 1> queues[9];
  for (auto& queue : queues) {
    pipe.InitBuffer(queue, 1, 32);
    LocalTensor<float> tensor = queue.AllocTensor<float>();
    queue.FreeTensor(tensor);
    if (frees_events) queue.FreeAllEvent();
  }
}

// Writes what the calls of TPipe and TQue answer.
__global__ __vector__ void ask_pipe(GM_ADDR out) {
  __gm__ int32_t* answer = reinterpret_cast<__gm__ int32_t*>(out);
  TPipe pipe;
  TBuf<> buffer;
  TQue<TPosition::VECIN, 1> queue;
  pipe.InitBuffer(buffer, 33);
  pipe.InitBuffer(queue, 1, 64);
  *answer++ = GetTPipePtr() == &pipe;
  *answer++ = buffer.Get<float>().GetSize();
  *answer++ = uint32_t(buffer.GetWithOffset<float>(4, 32).GetPhyAddr());

  LocalTensor<float> tensor = queue.AllocTensor<float>();
  *answer++ = uint32_t(tensor.GetPhyAddr());
  tensor.SetUserTag(7);
  queue.EnQue(tensor);
  *answer++ =
      100 * queue.GetTensorCountInQue() + 10 * queue.HasTensorInQue() + queue.VacantInQue() + queue.HasIdleBuffer();
  tensor = queue.DeQue<float>();
  *answer++ = tensor.GetUserTag();
  queue.FreeTensor(tensor);
  *answer++ = 10 * queue.VacantInQue() + queue.HasIdleBuffer();

  const TEventID taken = pipe.AllocEventID<HardEvent::V_S>();
  *answer++ = pipe.FetchEventID(HardEvent::V_S);
  pipe.ReleaseEventID<HardEvent::V_S>(taken);
  *answer++ = pipe.FetchEventID<HardEvent::V_S>();

  LocalTensor<uint8_t> rest;
  PopStackBuffer<uint8_t, TPosition::LCM>(rest);
  *answer++ = rest.GetSize();
  pipe.Reset();
  pipe.InitBuffer(queue, 1, 64);
  *answer++ = uint32_t(queue.AllocTensor<float>().GetPhyAddr());

  LocalMemAllocator<Hardware::UB> allocator;
  allocator.Alloc<half, 20>();
  *answer++ = uint32_t(allocator.Alloc<float>(8).GetPhyAddr());
  *answer++ = allocator.GetCurAddr();
}

// Two pools share their memory. Reset makes the second wait for the first.
__global__ __vector__ void shared_pools(GM_ADDR x, int fault) {
  TPipe pipe;
  TBufPool<TPosition::VECCALC> pools[2];
  pipe.InitBufPool(pools[0], kBytes);
  pipe.InitBufPool(pools[1], kBytes, pools[0]);
  for (auto& pool : pools) {
    TQue<TPosition::VECIN, 1> queue;
    pool.InitBuffer(queue, fault == 2 ? 2 : 1, kBytes);
    LocalTensor<float> tensor = queue.AllocTensor<float>();
    DataCopy(tensor, global(x), kCount);
    queue.EnQue(tensor);
    tensor = queue.DeQue<float>();
    Abs(tensor, tensor, kCount);
    queue.FreeTensor(tensor);
    if (fault != 1) pool.Reset();
  }
}

// A pool that leaves a gap of 32 bytes before each buffer.
struct GappedPool {
  template <class Queue>
  __aicore__ void InitBuffer(Queue& queue, uint32_t size) {
    queue.InitStartBufHandle(GetBufHandle(GetCurBufSize()), 1, size);
    queue.InitBufHandle(this, 0, GetBufHandle(GetCurBufSize()), GetCurAddr() + 32, size);
    SetCurAddr(GetCurAddr() + 32 + size);
    SetCurBufSize(GetCurBufSize() + 1);
  }
  EXTERN_IMPL_BUFPOOL(GappedPool, TPosition::VECCALC, 4);
};

// Writes the addresses of buffers that the kernel places itself.
__global__ __vector__ void place_buffers(GM_ADDR out) {
  __gm__ int32_t* answer = reinterpret_cast<__gm__ int32_t*>(out);
  TPipe pipe;
  TBuf<> first, pooled_buffer;
  TQue<TPosition::VECIN, 1> pooled_queue, placed_queue;
  GappedPool pool;
  pipe.InitBuffer(first, 64);
  pipe.InitBufPool(pool, 1024);
  pool.InitBuffer(pooled_queue, 64);
  pool.InitBuffer(pooled_buffer, 64);
  pipe.InitBuffer(placed_queue, Std::make_tuple(4096, 32), Std::make_tuple(2048, 64));
  *answer++ = uint32_t(pooled_queue.AllocTensor<float>().GetPhyAddr());
  *answer++ = uint32_t(pooled_buffer.Get<float>().GetPhyAddr());
  *answer++ = uint32_t(placed_queue.AllocTensor<float>().GetPhyAddr());
  *answer++ = uint32_t(placed_queue.AllocTensor<float>().GetPhyAddr());
}
