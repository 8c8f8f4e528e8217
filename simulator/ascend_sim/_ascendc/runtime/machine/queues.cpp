// TPipe's buffers and event ids, and the queues that hand buffers from one pipe to another.
//
// A queue orders pipes with the same flags that SetFlag uses. EnQue sets one from the producer to the consumer, and
// DeQue waits for it. FreeTensor and AllocTensor do the same in the other direction.
#include "state.h"

namespace ascend_sim::machine {
namespace {

constexpr int kMatmulFlags = 3;  // TPipe keeps this many flags from M to MTE1 set on a cube core.

// A flag that a queue has set, and not yet waited for.
struct Event {
  Lane from = kS;
  Lane to = kS;
  int id = -1;
};

struct Buffer {
  enum Owner { kNobody, kKernel, kQueue };
  uint32_t begin;
  uint32_t size;
  Owner owner = kNobody;
  Event event;
  int32_t tag = 0;
};

struct Queue {
  QueueKind kind;
  const Arena* arena;
  std::vector<Buffer> buffers;
  std::vector<uint32_t> waiting;  // The buffers between EnQue and DeQue, the oldest first.
  uint32_t next_buffer = 0;
};

struct Resources {
  std::deque<Queue> queues;                // A queue's handle is its index plus 1.
  std::vector<uint32_t> with_free_events;  // The handles of queues in which FreeTensor may have left a flag set.
  uint8_t used_ids[kLaneCount][kLaneCount] = {};
  void* pipe = nullptr;
};

Resources& resources() { return core_state<Resources>(); }

Queue& queue_of(uint32_t handle, const char* call) {
  if (handle == 0 || handle > resources().queues.size()) {
    stop(Fault::QueueMisuse, "%s is called on a queue that has no buffers. Call InitBuffer for it first.", call);
  }
  return resources().queues[handle - 1];
}

// A tensor's handle names its queue and its buffer.
QueuedBuffer describe_buffer(uint32_t handle, uint32_t index) {
  const Buffer& buffer = resources().queues[handle - 1].buffers[index];
  return {uint64_t{handle} << 8 | index, buffer.begin, buffer.size, buffer.tag};
}

// Returns null, after a finding, if the kernel does not hold this buffer of this queue.
Buffer* held_buffer(uint32_t handle, uint64_t tensor, const char* call) {
  Queue& queue = queue_of(handle, call);
  if (tensor >> 8 != handle || (tensor & 0xff) >= queue.buffers.size()) {
    report(Fault::QueueMisuse, "%s gets a tensor that does not come from this queue.", call);
    return nullptr;
  }
  Buffer& buffer = queue.buffers[tensor & 0xff];
  if (buffer.owner == Buffer::kKernel) return &buffer;
  const char* why =
      buffer.owner == Buffer::kQueue ? "is still in the queue. Call DeQue first" : "has already been freed";
  report(Fault::QueueMisuse, "%s gets a tensor that %s.", call, why);
  return nullptr;
}

int free_id(Lane from, Lane to) {
  const int id = __builtin_ctz(~uint32_t{resources().used_ids[from][to]});
  if (id < kFlagIds) return id;
  stop(Fault::QueueMisuse,
       "All 8 event ids of HardEvent::%s_%s are in use. Each buffer of a queue can hold one. "
       "Use fewer buffers, or call FreeAllEvent or ReleaseEventID.",
       name_of(from), name_of(to));
}

int take_id(Lane from, Lane to) {
  const int id = free_id(from, to);
  resources().used_ids[from][to] |= 1 << id;
  return id;
}

Event set_event(Pipe from_pipe, Pipe to_pipe, const char* call) {
  const Lane from = lane_of(from_pipe);
  const Lane to = lane_of(to_pipe);
  if (!running().has(from) || !running().has(to)) return {};
  const Event event = {from, to, take_id(from, to)};
  set_flag_at(state().sites.here(call), from, to, event.id);
  return event;
}

void wait_event(Buffer& buffer, const char* call) {
  const Event event = std::exchange(buffer.event, {});
  if (event.id < 0) return;
  wait_flag_at(state().sites.here(call), event.from, event.to, event.id);
  resources().used_ids[event.from][event.to] &= ~(1 << event.id);
}

void wait_free_events(Queue& queue, const char* call) {
  for (Buffer& buffer : queue.buffers) {
    if (buffer.owner == Buffer::kNobody) wait_event(buffer, call);
  }
}

void wait_free_events(const Arena& arena, const char* call) {
  for (uint32_t handle : std::exchange(resources().with_free_events, {})) {
    Queue& queue = resources().queues[handle - 1];
    if (queue.arena == &arena) {
      wait_free_events(queue, call);
    } else {
      resources().with_free_events.push_back(handle);
    }
  }
}

void forget_event_ids() { std::fill_n(&resources().used_ids[0][0], kLaneCount * kLaneCount, 0); }

}  // namespace
}  // namespace ascend_sim::machine

namespace ascend_sim {
using namespace machine;

void open_pipe(void* pipe, Arena& arena) {
  resources().pipe = pipe;
  arena = {};
  forget_event_ids();
  if (!running().is_cube) return;
  for (int count = 0; count < kMatmulFlags; ++count) set_event(Pipe::M, Pipe::MTE1, "TPipe");
}

void close_pipe() {
  // The queues of a TBufPool end with the pipe too.
  for (uint32_t handle : std::exchange(resources().with_free_events, {}))
    wait_free_events(resources().queues[handle - 1], "TPipe");
  if (!running().is_cube) return;
  for (int id = 0; id < kMatmulFlags; ++id) {
    wait_flag_at(state().sites.here("TPipe"), kM, kMte1, id);
    release_event_id(Pipe::M, Pipe::MTE1, id);
  }
}

void reset_arena(Arena& arena) {
  wait_free_events(arena, "Reset");
  arena.buffer_count = 0;
  std::fill_n(arena.used, kSpaceCount, 0);
  if (arena.pool_size == 0) forget_event_ids();
}

void* current_pipe() { return resources().pipe; }

uint32_t reserve(Arena& arena, Space space, uint32_t size, uint32_t buffer_count) {
  uint32_t& used = arena.used[static_cast<int>(space)];
  const uint32_t begin = arena.pool_begin + used;
  const uint64_t total = uint64_t{used} + uint64_t{size} * std::max(buffer_count, 1u);
  used = total;
  arena.buffer_count += buffer_count;
  if (space == Space::GM || !running().has(space)) return begin;

  const uint64_t capacity = arena.pool_size != 0 ? arena.pool_size : size_of(space);
  if (total > capacity) {
    report(Fault::OnChipOverflow, "The buffers in %s%s now take %llu bytes, but it has %llu.",
           arena.pool_size != 0 ? "this TBufPool of " : "", name_of(space), static_cast<unsigned long long>(total),
           static_cast<unsigned long long>(capacity));
  }
  if (arena.buffer_count > arena.most_buffers) {
    const char* advice = arena.pool_size != 0 ? " Raise the second argument of its template." : "";
    report(Fault::QueueMisuse, "%s may have at most %u buffers, and now has %u.%s",
           arena.pool_size != 0 ? "This TBufPool" : "A TPipe", arena.most_buffers, arena.buffer_count, advice);
  }
  return begin;
}

int fetch_event_id(Pipe from, Pipe to) { return free_id(lane_of(from), lane_of(to)); }

int allocate_event_id(Pipe from, Pipe to) { return take_id(lane_of(from), lane_of(to)); }

void release_event_id(Pipe from, Pipe to, int id) {
  if (id < 0 || id >= kFlagIds) return report(Fault::BadParameter, "The event id is %d. It must be from 0 to 7.", id);
  resources().used_ids[lane_of(from)][lane_of(to)] &= ~(1 << id);
}

uint32_t create_queue(const Arena& arena, QueueKind kind) {
  resources().queues.push_back({kind, &arena});
  return resources().queues.size();
}

void add_buffer(uint32_t queue, uint32_t begin, uint32_t size) {
  queue_of(queue, "InitBuffer").buffers.push_back({begin, size});
}

QueuedBuffer allocate_from(uint32_t handle) {
  Queue& queue = queue_of(handle, "AllocTensor");
  const uint32_t count = queue.buffers.size();
  for (uint32_t tried = 0; tried < count; ++tried) {
    const uint32_t index = queue.next_buffer++ % count;
    Buffer& buffer = queue.buffers[index];
    if (buffer.owner != Buffer::kNobody) continue;
    buffer.owner = Buffer::kKernel;
    wait_event(buffer, "AllocTensor");
    return describe_buffer(handle, index);
  }
  stop(Fault::QueueMisuse,
       "AllocTensor finds no free buffer, so a device would hang. The queue has %u. Call FreeTensor first.", count);
}

bool enqueue(uint32_t handle, uint64_t tensor, int32_t tag, Route route) {
  Buffer* buffer = held_buffer(handle, tensor, "EnQue");
  if (buffer == nullptr) return false;
  Queue& queue = queue_of(handle, "EnQue");
  if (queue.kind.depth != 0 && queue.waiting.size() >= queue.kind.depth) {
    report(Fault::QueueMisuse,
           "EnQue is called on a full queue of depth %u. Call DeQue first, or make the queue deeper.",
           queue.kind.depth);
  }
  buffer->owner = Buffer::kQueue;
  buffer->tag = tag;
  buffer->event = set_event(route.producer, route.consumer, "EnQue");
  queue.waiting.push_back(tensor & 0xff);
  return true;
}

QueuedBuffer dequeue(uint32_t handle, uint64_t tensor) {
  Queue& queue = queue_of(handle, "DeQue");
  const auto place =
      tensor == 0 ? queue.waiting.begin() : std::find(queue.waiting.begin(), queue.waiting.end(), tensor & 0xff);
  if (place == queue.waiting.end()) stop(Fault::QueueMisuse, "DeQue finds no tensor in the queue. Call EnQue first.");
  const uint32_t index = *place;
  queue.waiting.erase(place);
  queue.buffers[index].owner = Buffer::kKernel;
  wait_event(queue.buffers[index], "DeQue");
  return describe_buffer(handle, index);
}

void free_to(uint32_t handle, uint64_t tensor) {
  Buffer* buffer = held_buffer(handle, tensor, "FreeTensor");
  if (buffer == nullptr) return;
  const Route route = queue_of(handle, "FreeTensor").kind.route;
  buffer->owner = Buffer::kNobody;
  buffer->event = set_event(route.consumer, route.producer, "FreeTensor");
  std::vector<uint32_t>& handles = resources().with_free_events;
  if (std::find(handles.begin(), handles.end(), handle) == handles.end()) handles.push_back(handle);
}

void free_all_events(uint32_t handle) {
  if (handle != 0) wait_free_events(queue_of(handle, "FreeAllEvent"), "FreeAllEvent");
}

uint32_t count_queued(uint32_t handle) { return handle == 0 ? 0 : queue_of(handle, "A query").waiting.size(); }

bool has_idle_buffer(uint32_t handle) {
  if (handle == 0) return false;
  const std::vector<Buffer>& buffers = queue_of(handle, "HasIdleBuffer").buffers;
  return std::any_of(buffers.begin(), buffers.end(),
                     [](const Buffer& buffer) { return buffer.owner == Buffer::kNobody; });
}

}  // namespace ascend_sim
