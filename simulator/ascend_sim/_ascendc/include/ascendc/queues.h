// Queues and buffers. They get their memory from a TPipe.
#pragma once

#include "synchronisation.h"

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
