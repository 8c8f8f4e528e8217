// TPipe and the pools, which hand out the memory on the chip.
#pragma once

#include "queues.h"
#include "system.h"
#include "traits.h"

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
    pool.arena_ = {{}, 0, reserve(arena_, Pool::kSpace, size, 0), size, Pool::kMostBuffers};
    return true;
  }

  template <class Pool, class SharedPool>
  bool InitBufPool(Pool& pool, uint32_t size, SharedPool& shared) {
    size = round_up_to_block(size);
    if (size > shared.arena_.pool_size) {
      report(Fault::OnChipOverflow, "A TBufPool of %u bytes cannot share one of %u bytes.", size,
             shared.arena_.pool_size);
    }
    pool.arena_ = {{}, 0, shared.arena_.pool_begin, size, Pool::kMostBuffers};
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
  static constexpr uint32_t kMostBuffers = most_buffers;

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
  static constexpr uint32_t kMostBuffers = most_buffers;                                        \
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
    const uint32_t size = ascend_sim::round_up_to_block(uint64_t{count} * SizeOfBits<PrimT<T>>::value / 8);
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

  template <class Trait>
  LocalTensor<Trait> Alloc() {
    return Alloc<Trait::tPos, Trait>(ascend_sim::elements_spanned_by(typename Trait::LiteLayoutType{}));
  }

 private:
  ascend_sim::Arena arena_;
};

}  // namespace AscendC
