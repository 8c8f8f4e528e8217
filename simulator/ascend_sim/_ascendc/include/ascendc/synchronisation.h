// Flags and barriers, within a core and between cores.
#pragma once

#include "runtime_calls.h"
#include "system.h"
#include "tensor.h"

// The pairs of pipes that have flags.
// clang-format off
#define ASCEND_SIM_EVENTS(EVENT)                                                                                   \
  EVENT(MTE2, MTE1) EVENT(MTE1, MTE2) EVENT(MTE1, M) EVENT(M, MTE1) EVENT(MTE2, V) EVENT(V, MTE2) EVENT(MTE3, V)   \
  EVENT(V, MTE3) EVENT(M, V) EVENT(V, M) EVENT(V, V) EVENT(MTE3, MTE1) EVENT(MTE1, MTE3) EVENT(MTE1, V)            \
  EVENT(MTE2, M) EVENT(M, MTE2) EVENT(V, MTE1) EVENT(M, FIX) EVENT(FIX, M) EVENT(MTE3, MTE2) EVENT(MTE2, MTE3)     \
  EVENT(S, V) EVENT(V, S) EVENT(S, MTE2) EVENT(MTE2, S) EVENT(S, MTE3) EVENT(MTE3, S) EVENT(MTE2, FIX)             \
  EVENT(FIX, MTE2) EVENT(FIX, S) EVENT(M, S) EVENT(FIX, MTE3) EVENT(MTE1, FIX) EVENT(FIX, MTE1) EVENT(FIX, FIX)
// clang-format on

namespace AscendC {

#define ASCEND_SIM_EVENT_NAME(from, to) from##_##to,
enum class HardEvent : uint8_t { ASCEND_SIM_EVENTS(ASCEND_SIM_EVENT_NAME) MAX };
#undef ASCEND_SIM_EVENT_NAME

enum class MemDsbT : uint8_t { ALL, DDR, UB, SEQ };

using TEventID = int8_t;
constexpr TEventID INVALID_TEVENTID = -1;

}  // namespace AscendC

namespace ascend_sim {

constexpr Route route_of(AscendC::HardEvent event) {
  switch (event) {
#define ASCEND_SIM_EVENT_ROUTE(from, to) \
  case AscendC::HardEvent::from##_##to:  \
    return {Pipe::from, Pipe::to};
    ASCEND_SIM_EVENTS(ASCEND_SIM_EVENT_ROUTE)
#undef ASCEND_SIM_EVENT_ROUTE
    default:
      return {Pipe::S, Pipe::S};
  }
}

}  // namespace ascend_sim

#undef ASCEND_SIM_EVENTS

// The compiler's intrinsics.

inline void set_flag(pipe_t from, pipe_t to, int id) {
  ascend_sim::set_pipe_flag(ascend_sim::Pipe(from), ascend_sim::Pipe(to), id);
}
inline void wait_flag(pipe_t from, pipe_t to, int id) {
  ascend_sim::wait_pipe_flag(ascend_sim::Pipe(from), ascend_sim::Pipe(to), id);
}
inline void pipe_barrier(pipe_t pipe) { ascend_sim::order_within(ascend_sim::Pipe(pipe)); }
inline void wait_flag_dev(uint16_t id) { ascend_sim::wait_cross_core_flag(id); }
inline void set_ffts_base_addr(uint64_t) {}

// Bits 4 and 5 of the message are the mode, and bits 8 to 11 the flag.
inline void ffts_cross_core_sync(pipe_t pipe, uint64_t message) {
  ascend_sim::set_cross_core_flag(message >> 4 & 3, ascend_sim::Pipe(pipe), message >> 8 & 15);
}

namespace AscendC {

template <HardEvent event>
void SetFlag(int32_t id) {
  constexpr ascend_sim::Route kRoute = ascend_sim::route_of(event);
  ascend_sim::set_pipe_flag(kRoute.producer, kRoute.consumer, id);
}

template <HardEvent event>
void WaitFlag(int32_t id) {
  constexpr ascend_sim::Route kRoute = ascend_sim::route_of(event);
  ascend_sim::wait_pipe_flag(kRoute.producer, kRoute.consumer, id);
}

template <pipe_t pipe>
void PipeBarrier() {
  ascend_sim::order_within(ascend_sim::Pipe(pipe));
}

template <pipe_t from, pipe_t to>
struct TQueSync {
  void SetFlag(TEventID id) { set_flag(from, to, id); }
  void WaitFlag(TEventID id) { wait_flag(from, to, id); }
};

template <MemDsbT memory>
void DataSyncBarrier() {
  dsb(static_cast<mem_dsb_t>(memory));
}

template <uint8_t mode, pipe_t pipe>
void CrossCoreSetFlag(uint16_t id) {
  ascend_sim::set_cross_core_flag(mode, ascend_sim::Pipe(pipe), id);
}

// On the A2 and A3 this holds up the whole core, whatever its template arguments are.
template <uint8_t mode = 0, pipe_t pipe = PIPE_S>
void CrossCoreWaitFlag(uint16_t id) {
  ascend_sim::wait_cross_core_flag(id);
}

template <pipe_t pipe>
void NotifyEvent(uint16_t id) {
  CrossCoreSetFlag<2, pipe>(id);
}

template <pipe_t pipe = PIPE_S>
void WaitEvent(uint16_t id) {
  CrossCoreWaitFlag(id);
}

inline uint16_t GetffstMsg(uint16_t mode, uint16_t id) { return 1 | (mode & 3) << 4 | (id & 15) << 8; }
inline void SetSyncBaseAddr(uint64_t) {}

template <bool is_vector_only = true>
void SyncAll() {
  ascend_sim::sync_all(is_vector_only);
}

template <bool is_vector_only = true>
void SyncAll(const GlobalTensor<int32_t>& workspace, const LocalTensor<int32_t>& scratch, int32_t used_cores = 0) {
  ascend_sim::sync_all_through(workspace.address(), scratch.address(), is_vector_only, used_cores);
}

template <bool is_vector_only = true>
void IBSet(const GlobalTensor<int32_t>& workspace, const LocalTensor<int32_t>& scratch, int32_t block, int32_t event) {
  ascend_sim::set_block_flag(workspace.address(), scratch.address(), is_vector_only, block, event);
}

template <bool is_vector_only = true>
void IBWait(const GlobalTensor<int32_t>& workspace, const LocalTensor<int32_t>& scratch, int32_t block, int32_t event) {
  ascend_sim::wait_block_flag(workspace.address(), scratch.address(), is_vector_only, block, event);
}

inline void InitDetermineComputeWorkspace(GlobalTensor<int32_t>&, LocalTensor<int32_t>&) { PipeBarrier<PIPE_ALL>(); }
inline void WaitPreBlock(GlobalTensor<int32_t>& workspace, LocalTensor<int32_t>&) {
  ascend_sim::wait_for_previous_block(workspace.address());
}
inline void NotifyNextBlock(GlobalTensor<int32_t>& workspace, LocalTensor<int32_t>&) {
  ascend_sim::notify_next_block(workspace.address());
}

enum class PipeMode : uint8_t { SCALAR_MODE, MTE3_MODE, MAX };

// Lets one group of vector cores wait for the copies to GM of another group.
template <PipeMode mode>
class GroupBarrier {
  static_assert(mode == PipeMode::MTE3_MODE, "GroupBarrier supports only MTE3_MODE.");

 public:
  GroupBarrier(GM_ADDR workspace, uint32_t arrivers, uint32_t /* waiters */)
      : workspace_(ascend_sim::address_of(workspace, ascend_sim::Space::GM)), arrivers_(arrivers) {}

  void Arrive(uint32_t index) { ascend_sim::arrive_at_group(workspace_, index, arrivers_); }
  void Wait(uint32_t /* index */) { ascend_sim::wait_for_group(workspace_, arrivers_, rounds_++); }
  uint64_t GetWorkspaceLen() { ascend_sim::unsupported("GroupBarrier::GetWorkspaceLen"); }

 private:
  ascend_sim::Address workspace_;
  uint32_t arrivers_;
  uint32_t rounds_ = 0;
};

// These let fused kernels overlap. Launches never overlap here.
template <pipe_t = PIPE_MTE3, pipe_t = PIPE_FIX>
void SetNextTaskStart() {}
inline void WaitPreTaskEnd() {}

}  // namespace AscendC
