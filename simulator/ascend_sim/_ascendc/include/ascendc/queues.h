// TPipe, which hands out the memory on the chip, and the queues and buffers that get it.
#pragma once

#include "synchronisation.h"
#include "system.h"
#include "traits.h"

namespace ascend_sim {

// Returns where a TQue at this position gets its data from.
constexpr AscendC::TPosition source_of(AscendC::TPosition position) {
  using AscendC::TPosition;
  if (position == TPosition::VECIN || space_of(position) == Space::L1) return TPosition::GM;
  if (position == TPosition::A2) return TPosition::A1;
  if (position == TPosition::B2 || position == TPosition::C2PIPE2GM) return TPosition::B1;
  if (position == TPosition::C2) return TPosition::C1;
  return position;
}

// Returns where a TQue at this position sends its data.
constexpr AscendC::TPosition destination_of(AscendC::TPosition position) {
  using AscendC::TPosition;
  if (position == TPosition::VECOUT || position == TPosition::CO2) return TPosition::GM;
  return position == TPosition::CO1 ? TPosition::CO2 : position;
}

// Returns the pipe that fills a queue's buffers, and the one that uses them.
constexpr Route route_between(AscendC::TPosition source, AscendC::TPosition destination) {
  const Space to = space_of(destination);
  switch (space_of(source)) {
    case Space::GM:
      if (to == Space::UB) return {Pipe::MTE2, Pipe::V};
      return {Pipe::MTE2, to == Space::L1 ? Pipe::MTE1 : Pipe::M};
    case Space::UB:
      if (to == Space::GM) return {Pipe::V, Pipe::MTE3};
      return to == Space::L1 ? Route{Pipe::MTE3, Pipe::MTE1} : Route{Pipe::MTE2, Pipe::MTE3};
    case Space::L1:
      return {Pipe::MTE1, to == Space::FB ? Pipe::FIX : Pipe::M};
    default:
      return {Pipe::M, Pipe::FIX};
  }
}

constexpr uint32_t round_up_to_block(uint32_t size) { return (size + 31) / 32 * 32; }

template <class T>
AscendC::LocalTensor<T> tensor_in(AscendC::TPosition position, const QueuedBuffer& buffer) {
  AscendC::TBuffAddr address;
  address.logicPos = static_cast<uint8_t>(position);
  address.bufferHandle = reinterpret_cast<AscendC::TBufHandle>(buffer.tensor);
  address.bufferAddr = address.buffer_begin = buffer.begin;
  address.dataLen = buffer.size;
  address.buffer_end = buffer.begin + buffer.size;
  address.user_tag = buffer.tag;
  return AscendC::LocalTensor<T>(address);
}

class BufferSource;

}  // namespace ascend_sim

namespace AscendC {

// Its settings change only the speed on the A2 and A3.
struct TQueConfig {
  bool nd2nz = false;
  bool nz2nd = false;
  bool scmBlockGroup = false;
  uint32_t bufferLen = 0;
  uint32_t bufferNumber = 0;
  uint32_t consumerSize = 0;
  TPosition consumer[8] = {};
  bool enableStaticEvtId = false;
  bool enableLoopQueue = false;
};

template <TPosition source, TPosition destination, int32_t depth, auto config = 0>
class TQueBind {
 public:
  static constexpr bool isTQue = true;

  template <class T>
  LocalTensor<T> AllocTensor() {
    return ascend_sim::tensor_in<T>(kPosition, ascend_sim::allocate_from(handle_));
  }

  template <class T>
  void AllocTensor(LocalTensor<T>& tensor) {
    tensor = AllocTensor<T>();
  }

  template <class T>
  bool EnQue(const LocalTensor<T>& tensor) {
    return EnQue<source, destination>(tensor);
  }

  template <TPosition from, TPosition to, class T>
  bool EnQue(const LocalTensor<T>& tensor) {
    constexpr ascend_sim::Route kRoute = ascend_sim::route_between(from, to);
    return ascend_sim::enqueue(handle_, handle_of(tensor), tensor.GetUserTag(), kRoute);
  }

  template <class T>
  LocalTensor<T> DeQue() {
    return ascend_sim::tensor_in<T>(kPosition, ascend_sim::dequeue(handle_, 0));
  }

  template <TPosition from, TPosition to, class T>
  LocalTensor<T> DeQue() {
    return DeQue<T>();
  }

  template <class T>
  void DeQue(LocalTensor<T>& tensor) {
    ascend_sim::dequeue(handle_, handle_of(tensor));
  }

  template <class T>
  void FreeTensor(const LocalTensor<T>& tensor) {
    ascend_sim::free_to(handle_, handle_of(tensor));
  }

  void FreeAllEvent() { ascend_sim::free_all_events(handle_); }
  int32_t GetTensorCountInQue() { return ascend_sim::count_queued(handle_); }
  bool HasTensorInQue() { return GetTensorCountInQue() > 0; }
  bool VacantInQue() { return GetTensorCountInQue() < depth; }
  bool HasIdleBuffer() { return ascend_sim::has_idle_buffer(handle_); }

  // A pool of the kernel's own calls the first of these once, and then the second for each buffer.
  void InitStartBufHandle(TBufHandle, uint8_t, uint32_t) { handle_ = 0; }

  template <class Pool>
  void InitBufHandle(Pool* pool, uint32_t, TBufHandle, uint32_t address, uint32_t size) {
    if (handle_ == 0) handle_ = ascend_sim::create_queue(pool->arena_, kKind);
    ascend_sim::add_buffer(handle_, address, ascend_sim::round_up_to_block(size));
  }

 private:
  friend class ascend_sim::BufferSource;

  static constexpr TPosition kPosition =
      ascend_sim::space_of(destination) == ascend_sim::Space::GM ? source : destination;
  static constexpr ascend_sim::QueueKind kKind = {ascend_sim::route_between(source, destination), depth};

  template <class T>
  static uint64_t handle_of(const LocalTensor<T>& tensor) {
    return reinterpret_cast<uint64_t>(tensor.GetBufferHandle());
  }

  uint32_t handle_ = 0;
};

template <TPosition position, int32_t depth, auto config = 0>
class TQue : public TQueBind<ascend_sim::source_of(position), ascend_sim::destination_of(position), depth, config> {};

template <TPosition position, int32_t depth = 1, auto config = 0>
using TSCM = TQueBind<position, TPosition::TSCM, depth, config>;

// A buffer with no queue. The kernel orders its uses itself.
template <TPosition position = TPosition::LCM>
class TBuf {
 public:
  static constexpr bool isTQue = false;

  template <class T>
  LocalTensor<T> Get() const {
    return ascend_sim::tensor_in<T>(is_initialised_ ? position : TPosition::MAX, buffer_);
  }

  template <class T>
  LocalTensor<T> Get(uint32_t count) const {
    return GetWithOffset<T>(count, 0);
  }

  template <class T>
  LocalTensor<T> GetWithOffset(uint32_t count, uint32_t byte_offset) const {
    LocalTensor<T> tensor = Get<uint8_t>()[byte_offset].template ReinterpretCast<T>();
    tensor.SetSize(count);
    return tensor;
  }

  void InitStartBufHandle(TBufHandle, uint8_t, uint32_t) {}

  template <class Pool>
  void InitBufHandle(Pool*, uint32_t, TBufHandle, uint32_t address, uint32_t size) {
    buffer_ = {0, address, ascend_sim::round_up_to_block(size), 0};
    is_initialised_ = true;
  }

  // A TBuf also has the calls of a queue. They order nothing.
  template <class T>
  LocalTensor<T> AllocTensor() const {
    return Get<T>();
  }
  template <class T>
  LocalTensor<T> DeQue() const {
    return Get<T>();
  }
  template <class T>
  void EnQue(const LocalTensor<T>&) const {}
  template <class T>
  void FreeTensor(const LocalTensor<T>&) const {}

 private:
  friend class ascend_sim::BufferSource;

  ascend_sim::QueuedBuffer buffer_ = {};
  bool is_initialised_ = false;
};

}  // namespace AscendC

namespace ascend_sim {

// What TPipe and TBufPool have in common.
class BufferSource {
 public:
  template <class Queue>
  bool InitBuffer(Queue& queue, uint8_t count, uint32_t size) {
    size = round_up_to_block(size);
    const uint32_t begin = reserve(arena_, space_of(Queue::kPosition), size, count);
    queue.handle_ = create_queue(arena_, Queue::kKind);
    for (uint32_t index = 0; index < count; ++index) add_buffer(queue.handle_, begin + index * size, size);
    return true;
  }

  // Each tuple is the address and the size of one buffer.
  template <class Queue, class... Begins, class... Sizes>
  bool InitBuffer(Queue& queue, const std::tuple<Begins, Sizes>&... places) {
    queue.handle_ = create_queue(arena_, Queue::kKind);
    (add_buffer(queue.handle_, std::get<0>(places), round_up_to_block(std::get<1>(places))), ...);
    return true;
  }

  template <AscendC::TPosition position>
  bool InitBuffer(AscendC::TBuf<position>& buffer, uint32_t size) {
    size = round_up_to_block(size);
    buffer.buffer_ = {0, reserve(arena_, space_of(position), size, 1), size, 0};
    buffer.is_initialised_ = true;
    return true;
  }

  template <class Pool>
  bool InitBufPool(Pool& pool, uint32_t size) {
    size = round_up_to_block(size);
    pool.arena_ = {{}, 0, reserve(arena_, Pool::kSpace, size, 0), size};
    return true;
  }

  template <class Pool, class SharedPool>
  bool InitBufPool(Pool& pool, uint32_t size, SharedPool& shared) {
    size = round_up_to_block(size);
    if (size > shared.arena_.pool_size) {
      report(Fault::OnChipOverflow, "A TBufPool of %u bytes cannot share one of %u bytes.", size,
             shared.arena_.pool_size);
    }
    pool.arena_ = {{}, 0, shared.arena_.pool_begin, size};
    return true;
  }

  Arena arena_;
};

}  // namespace ascend_sim

namespace AscendC {

template <TPosition position, uint32_t most_buffers = 4>
class TBufPool : public ascend_sim::BufferSource {
 public:
  static constexpr ascend_sim::Space kSpace = ascend_sim::space_of(position);

  void Reset() { ascend_sim::reset_arena(arena_); }
};

class TPipe : public ascend_sim::BufferSource {
 public:
  TPipe() {
    InitSocState();
    Init();
  }

  ~TPipe() {
    if (is_open_) Destroy();
  }

  void Init() {
    ascend_sim::open_pipe(this, arena_);
    is_open_ = true;
  }

  void Reset() {
    ascend_sim::reset_arena(arena_);
    InitSocState();
  }

  void DestroyWithoutPipeAll() {
    ascend_sim::close_pipe();
    is_open_ = false;
  }

  void Destroy() {
    DestroyWithoutPipeAll();
    PipeBarrier<PIPE_ALL>();
  }

  TEventID FetchEventID(HardEvent event) {
    const ascend_sim::Route route = ascend_sim::route_of(event);
    return ascend_sim::fetch_event_id(route.producer, route.consumer);
  }

  template <HardEvent event>
  TEventID FetchEventID() {
    return FetchEventID(event);
  }

  template <HardEvent event>
  TEventID AllocEventID() {
    constexpr ascend_sim::Route kRoute = ascend_sim::route_of(event);
    return ascend_sim::allocate_event_id(kRoute.producer, kRoute.consumer);
  }

  template <HardEvent event>
  void ReleaseEventID(TEventID id) {
    constexpr ascend_sim::Route kRoute = ascend_sim::route_of(event);
    ascend_sim::release_event_id(kRoute.producer, kRoute.consumer, id);
  }

  template <class... Arguments>
  void InitSpmBuffer(const Arguments&...) {
    ascend_sim::unsupported("InitSpmBuffer");
  }
  template <class... Arguments>
  void WriteSpmBuffer(const Arguments&...) {
    ascend_sim::unsupported("WriteSpmBuffer");
  }
  template <class... Arguments>
  void ReadSpmBuffer(const Arguments&...) {
    ascend_sim::unsupported("ReadSpmBuffer");
  }

 private:
  bool is_open_ = false;
};

}  // namespace AscendC

// Makes a class of the kernel's own a pool that TPipe::InitBufPool accepts. The class places its buffers itself.
#define EXTERN_IMPL_BUFPOOL(Pool, position, most_buffers)                                       \
 public:                                                                                        \
  static constexpr ::ascend_sim::Space kSpace = ::ascend_sim::space_of(position);               \
  static constexpr ::AscendC::TPosition poolPos = position;                                     \
  ::ascend_sim::Arena arena_;                                                                   \
  void Init() { arena_ = {}; }                                                                  \
  void Reset() { ::ascend_sim::reset_arena(arena_); }                                           \
  ::AscendC::TBufHandle GetBufHandle(uint8_t) { return nullptr; }                               \
  uint32_t GetCurAddr() { return arena_.pool_begin + arena_.used[int(kSpace)]; }                \
  void SetCurAddr(uint32_t address) { arena_.used[int(kSpace)] = address - arena_.pool_begin; } \
  uint8_t GetCurBufSize() { return arena_.buffer_count; }                                       \
  void SetCurBufSize(uint8_t count) { arena_.buffer_count = count; }

inline AscendC::TPipe* GetTPipePtr() { return static_cast<AscendC::TPipe*>(ascend_sim::current_pipe()); }

namespace AscendC {

using ::GetTPipePtr;

// Gives all the memory at a position that TPipe has not handed out.
template <class T, TPosition position>
bool PopStackBuffer(LocalTensor<T>& tensor) {
  constexpr ascend_sim::Space kSpace = ascend_sim::space_of(position);
  const uint32_t used = GetTPipePtr() == nullptr ? 0 : GetTPipePtr()->arena_.used[static_cast<int>(kSpace)];
  const uint32_t size = ascend_sim::size_of(kSpace);
  tensor = ascend_sim::tensor_in<T>(position, {0, used, used < size ? size - used : 0, 0});
  return used < size;
}

// Hands out one memory from its start, for kernels that have no TPipe.
template <Hardware memory = Hardware::UB>
class LocalMemAllocator {
  static constexpr TPosition kPositions[] = {TPosition::GM, TPosition::VECCALC, TPosition::A1, TPosition::A2,
                                             TPosition::B2, TPosition::CO1,     TPosition::C2, TPosition::C2PIPE2GM};
  static constexpr TPosition kPosition = kPositions[static_cast<int>(memory)];

 public:
  uint32_t GetCurAddr() const { return arena_.used[static_cast<int>(ascend_sim::space_of(kPosition))]; }

  template <TPosition position, class T>
  LocalTensor<T> Alloc(uint32_t count) {
    const uint32_t size = ascend_sim::round_up_to_block(uint64_t{count} * SizeOfBits<T>::value / 8);
    const ascend_sim::Space space = ascend_sim::space_of(kPosition);
    const uint64_t start = ascend_sim::reserve(arena_, space, size, 0);
    LocalTensor<T> tensor(ascend_sim::Address{space, start, start, start + size}, position);
    tensor.SetSize(count);
    return tensor;
  }

  template <TPosition position, class T, uint32_t count>
  LocalTensor<T> Alloc() {
    return Alloc<position, T>(count);
  }

  template <class T>
  LocalTensor<T> Alloc(uint32_t count) {
    return Alloc<kPosition, T>(count);
  }

  template <class T, uint32_t count>
  LocalTensor<T> Alloc() {
    return Alloc<kPosition, T>(count);
  }

 private:
  ascend_sim::Arena arena_;
};

}  // namespace AscendC
