// Scalar code: undefined values, pointers and references, and flags that cores poll.
#include "machine_helpers.h"

template <class T = float>
__aicore__ inline __gm__ T* pointer(GM_ADDR address) {
  return reinterpret_cast<__gm__ T*>(address);
}

// Reads element `index` of a tile whose first eight elements have values. `use` chooses what becomes of it.
__global__ __vector__ void use_element(GM_ADDR x, GM_ADDR out, uint32_t index, int use) {
  DataCopy(local(0), global(x), 8);
  PipeBarrier<PIPE_ALL>();
  [[maybe_unused]] const float ahead = local(0).GetValue(index + 16);  // read ahead
  const float value = local(0).GetValue(index);                        // read
  const uint32_t bits = __builtin_bit_cast(uint32_t, value);
  Duplicate(local(1), 0.0f, kCount);
  PipeBarrier<PIPE_ALL>();
  if (use == 1) local(1).SetValue(8, value);  // This is padding.
  if (use == 2) Duplicate(local(2), value, 8);
  if (use == 3) local(1).SetValue(7, value);
  if (use == 4) Adds(local(1), local(1), value, 8);
  if (use == 5) Muls(local(1), local(1), value, 8);
  if (use == 6 && value < 0) PipeBarrier<PIPE_V>();
  if (use == 7 && bits == 12345) PipeBarrier<PIPE_V>();
  if (use == 8) Duplicate(local(2)[bits % 2 * 8], 0.0f, 8);
  if (use == 9) Duplicate(local(2), 0.0f, bits % 8);
  PipeBarrier<PIPE_ALL>();

  // The launch may be run several times, but must add only once.
  SetAtomicAdd<float>();
  DataCopy(global(out), local(1), 8);
  SetAtomicNone();
}

struct Padded {
  int32_t first;
  int64_t second;
};

__global__ __vector__ void copy_struct(GM_ADDR tiling, GM_ADDR out) {
  const Padded copy = *pointer<Padded>(tiling);  // struct
  pointer<int64_t>(out)[0] = copy.first + copy.second;
}

__global__ __vector__ void increment(GM_ADDR out) {
  *pointer(out) += 1;  // increment
}

template <class T>
struct Tiler {
  __aicore__ Tiler() {}
  T count;
  T never_used;
};

template <class T>
__aicore__ inline void count_tiles(GM_ADDR out, T count, bool sets_count) {
  Tiler<T> tiler;
  if (sets_count) tiler.count = count;
  const Tiler<T> copy = tiler;
  [[maybe_unused]] const GlobalTensor<float> never_used = global(out)[copy.never_used];
  for (int64_t tile = 0; tile < copy.count; ++tile) pointer(out)[0] += 1;  // loop
}

__global__ __vector__ void unset_member(GM_ADDR out, int64_t count, bool sets_count, bool is_wide) {
  if (is_wide) return count_tiles<int64_t>(out, count, sets_count);
  count_tiles<int32_t>(out, count, sets_count);
}

__global__ __vector__ void compare_data(GM_ADDR x, GM_ADDR out) { pointer<int32_t>(out)[0] = *pointer<int32_t>(x) < 0; }

// Writes element `index` of the first of two buffers. `how` chooses the way to reach it.
__global__ __vector__ void reach_buffer(GM_ADDR x, uint32_t index, int how) {
  TPipe pipe;
  TBuf<> buffer, neighbour;
  pipe.InitBuffer(buffer, kBytes);
  pipe.InitBuffer(neighbour, kBytes);
  const LocalTensor<float> tensor = buffer.Get<float>();
  if (how == 0) tensor(index) = 1;     // by reference
  if (how == 3) global(x)(index) = 1;  // in GM
  __ubuf__ float* start = reinterpret_cast<__ubuf__ float*>(tensor.GetPhyAddr());
  if (how == 1) start[index] = 1;                                      // by pointer
  if (how == 2) copy_gm_to_ubuf(start, x, 0, 1, index / 8 + 1, 0, 0);  // by intrinsic
}

__global__ __vector__ void reach_tensor(GM_ADDR x, GM_ADDR table, GM_ADDR out, int64_t index, bool uses_table) {
  GM_ADDR source = uses_table ? *pointer<GM_ADDR>(table) : x;
  *pointer(out) = pointer(source)[index];
}

// Nothing but auto-sync orders the two steps.
__global__ __vector__ void after_a_vector_call(GM_ADDR out, int how) {
  Duplicate(local(0), 2.0f, kCount);
  __ubuf__ float* raw = reinterpret_cast<__ubuf__ float*>(local(0).GetPhyAddr());
  if (how == 0) local(0)(1) += local(0)(2);
  if (how == 1) Abs(local(0), local(0), kCount);
  if (how == 2) vabs(raw, raw, 1, 1, 1, 8, 8);
  *pointer(out) = local(0)(1);
}

__global__ __vector__ void write_same_place(GM_ADDR out, float step) { *pointer(out) = 5 + step * GetBlockIdx(); }

__global__ __cube__ void scalars_on_a_cube_core(GM_ADDR out, bool is_in_l1) {
  const LocalTensor<float> tensor(is_in_l1 ? TPosition::A1 : TPosition::VECCALC, 0, 8);
  tensor.SetValue(0, 3.0f);
  *pointer(out) = tensor.GetValue(0);
}

// Writes two views of one cache line, and then copies the first.
__global__ __vector__ void two_views(GM_ADDR first, GM_ADDR second) {
  global(first).SetValue(0, 1.0f);
  global(second).SetValue(0, 2.0f);
  dcci(first, SINGLE_CACHE_LINE);
  DataCopy(local(0), global(first), 8);
}

enum PollFault { kNoFault, kFlagTooSoon, kNoLoop, kWriterKeepsLine, kReaderKeepsLine };

__aicore__ inline void wait_for_count(GM_ADDR flags, int32_t count, bool is_raw, int fault) {
  int32_t seen;
  do {
    if (fault != kReaderKeepsLine) dcci(flags, SINGLE_CACHE_LINE);
    seen = is_raw ? *pointer<int32_t>(flags) : global<int32_t>(flags).GetValue(0);
  } while (seen != count && seen != 2 && fault != kNoLoop);
}

// One block writes two tiles, and counts them in a flag. The other polls the flag through its cache, and copies them.
__global__ __vector__ void hand_over(GM_ADDR x, GM_ADDR workspace, GM_ADDR flags, GM_ADDR out, int writer, bool is_raw,
                                     int fault) {
  const bool is_writer = GetBlockIdx() == writer;
  for (int32_t tile = 0; tile < 2; ++tile) {
    if (!is_writer) wait_for_count(flags, tile + 1, is_raw, fault);
    DataCopy(local(tile), global(is_writer ? x : workspace)[tile * kCount], kCount);
    order<HardEvent::MTE2_MTE3>();
    DataCopy(global(is_writer ? workspace : out)[tile * kCount], local(tile), kCount);
    if (!is_writer) continue;
    if (fault != kFlagTooSoon) order<HardEvent::MTE3_S>();
    global<int32_t>(flags).SetValue(0, tile + 1);
    if (fault != kWriterKeepsLine) dcci(flags, SINGLE_CACHE_LINE);
  }
}

// Each block sets its own flag, and waits for all. The flags are far apart.
__global__ __vector__ void gather_all(GM_ADDR values, GM_ADDR flags, GM_ADDR out) {
  constexpr int kGap = 1024;
  const GlobalTensor<int32_t> flag = global<int32_t>(flags);
  WriteGmByPassDCache(pointer(values) + GetBlockIdx(), GetBlockIdx() + 1.0f);
  DataSyncBarrier<MemDsbT::DDR>();
  flag.SetValue(GetBlockIdx() * kGap, 1);
  for (int64_t ready = 0; ready < GetBlockNum();) {
    dcci(flags, ENTIRE_DATA_CACHE);
    ready = 0;
    for (int block = 0; block < GetBlockNum(); ++block) ready += flag.GetValue(block * kGap);
  }
  float sum = 0;
  for (int block = 0; block < GetBlockNum(); ++block) sum += ReadGmByPassDCache(pointer(values) + block);
  WriteGmByPassDCache(pointer(out) + GetBlockIdx(), sum);
}
