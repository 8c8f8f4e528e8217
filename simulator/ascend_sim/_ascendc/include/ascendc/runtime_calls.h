// What the headers for synchronisation, queues and the system need of the machine. Kernels do not call these by name.
#pragma once

#include "machine.h"
#include "number_types.h"

namespace ascend_sim {

// Flags.
void set_pipe_flag(Pipe from, Pipe to, int id);
void wait_pipe_flag(Pipe from, Pipe to, int id);
void set_cross_core_flag(int mode, Pipe pipe, int id);
void wait_cross_core_flag(int id);
void sync_all(bool is_vector_only);
void clear_unit_flags();

// Synchronisation through a workspace in GM.
void sync_all_through(const Address& workspace, const Address& scratch, bool is_vector_only, int used_cores);
void set_block_flag(const Address& workspace, const Address& scratch, bool is_vector_only, int block, int event);
void wait_block_flag(const Address& workspace, const Address& scratch, bool is_vector_only, int block, int event);
void wait_for_previous_block(const Address& workspace);
void notify_next_block(const Address& workspace);
void arrive_at_group(const Address& workspace, uint32_t index, uint32_t arrivers);
void wait_for_group(const Address& workspace, uint32_t arrivers, uint32_t round);

// Atomic copies and the data cache.
enum class AtomicKind : uint8_t { None, Add, Max, Min };
void set_atomic_kind(AtomicKind kind);
void set_atomic_type(Type type);
void flush_data_cache(uint64_t address, bool is_whole_cache);
void complete_scalar_writes_to_gm();
void read_past_cache(const void* pointer, void* value, size_t size);
void write_past_cache(void* pointer, const void* value, size_t size);

// The memory that a TPipe or a TBufPool hands out.
struct Arena {
  uint32_t used[static_cast<int>(Space::FB) + 1] = {};
  uint32_t buffer_count = 0;
  uint32_t pool_begin = 0;
  uint32_t pool_size = 0;  // It is 0 for a TPipe, which has all of each space.
  uint32_t most_buffers = 64;
};

void open_pipe(void* pipe, Arena& arena);
void close_pipe();
void reset_arena(Arena& arena);
void* current_pipe();
// Returns the offset of `buffer_count` new buffers of `size` bytes each. A pool counts as 0 buffers.
uint32_t reserve(Arena& arena, Space space, uint32_t size, uint32_t buffer_count);

int fetch_event_id(Pipe from, Pipe to);
int allocate_event_id(Pipe from, Pipe to);
void release_event_id(Pipe from, Pipe to, int id);

// Queues. Each is known by a handle, which is never 0.
struct Route {
  Pipe producer;
  Pipe consumer;
};

struct QueueKind {
  Route route;
  uint32_t depth;
};

struct QueuedBuffer {
  uint64_t tensor;  // What the queue needs to know the buffer again.
  uint32_t begin;
  uint32_t size;
  int32_t tag;
};

uint32_t create_queue(const Arena& arena, QueueKind kind);
void add_buffer(uint32_t queue, uint32_t begin, uint32_t size);
QueuedBuffer allocate_from(uint32_t queue);
bool enqueue(uint32_t queue, uint64_t tensor, int32_t tag, Route route);
QueuedBuffer dequeue(uint32_t queue, uint64_t tensor);  // With 0 for the tensor, it takes the oldest.
void free_to(uint32_t queue, uint64_t tensor);
void free_all_events(uint32_t queue);
uint32_t count_queued(uint32_t queue);
bool has_idle_buffer(uint32_t queue);

// The core and the launch.
int64_t block_count();
int64_t block_of_core();
int64_t block_index();  // Vector cores of a mixed kernel are counted one by one.
int64_t sub_block_count();
int64_t sub_block_index();
int64_t system_cycle();
uint8_t* system_workspace();
void set_system_workspace(uint8_t* workspace);

// One argument of printf, in each form that its format might ask for.
struct Printable {
  int64_t integer = 0;
  double real = 0;
  const char* text = nullptr;
};

void print(const char* pattern, const Printable* values, size_t count);
[[noreturn]] void fail_assertion(const char* condition, const char* pattern, const Printable* values, size_t count);

}  // namespace ascend_sim
