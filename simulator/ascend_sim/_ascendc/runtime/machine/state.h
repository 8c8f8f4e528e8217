// The state of the launch that is running, and of each of its cores.
#pragma once

#include <ucontext.h>

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "ascendc/number_types.h"
#include "ascendc/runtime_calls.h"
#include "bytes.h"
#include "findings.h"
#include "memory.h"

namespace ascend_sim::machine {

constexpr int kFlagIds = 8;
constexpr int kCrossCoreIds = 16;
constexpr uint64_t kCacheLine = 64;
constexpr uint64_t kStackSize = 2 << 20;
// The compiler fills each integer variable with this, until the kernel sets it.
constexpr uint32_t kUnsetPattern = 0xaaaaaaaa;

constexpr uint64_t line_of(uint64_t address) { return address / kCacheLine * kCacheLine; }

// Returns a bit for each byte of a line that is from `begin` up to `end`.
constexpr uint64_t bytes_of_line(uint64_t line, uint64_t begin, uint64_t end) {
  const uint64_t first = std::max(begin, line) - line;
  const uint64_t last = std::min(end, line + kCacheLine) - line - 1;
  return (~uint64_t{0} << first) & (~uint64_t{0} >> (63 - last));
}

// A flag between two pipes.
struct Flag {
  struct Setting {
    Clock clock;
    Site site;
  };
  std::vector<Setting> settings;  // It has more than one only after a finding.
};

// A WaitFlag that was issued before its SetFlag. It holds up its pipe, but the scalar unit goes on.
struct EarlyWait {
  Lane from;
  Lane to;
  int id;
  Site site;
  uint32_t bit;  // In Clock::early_waits.
  bool is_in_doubt = false;
};

// What a CrossCoreSetFlag tells the cores that wait for it.
struct Signal {
  Knowledge knowledge;
  Site site;
};

// A CrossCoreSetFlag on a pipe that an early wait holds up.
struct HeldSignal {
  int mode;
  int id;
  Clock clock;
  Signal signal;
};

struct CrossCoreFlag {
  std::vector<Signal> received;  // Its length is the flag's counter.
  std::vector<Signal> sent[3];   // By mode. Each waits for the other cores of its group to set the flag too.
};

// The unit flag of one fractal of L0C.
struct UnitFlag {
  bool is_full = false;
  Clock handed_over;
};

// A line of GM in a core's data cache.
struct CacheLine {
  uint8_t bytes[kCacheLine];  // As they were when the line was loaded.
  Region* region;
  Site loaded_at;
  Site written_at;
  uint64_t fetch;               // Which of the core's fetches from GM loaded it.
  uint64_t dirty = 0;           // One bit for each byte.
  uint64_t were_undefined = 0;  // The dirty bytes that had no value before.
  Clock complete_when_written;
};

// Bytes of the kernel's global variables, by their address. On a device each core has its own copy of those.
using VariableBytes = std::map<uint8_t*, uint8_t>;

struct Core {
  Core(uint32_t index, uint32_t block, uint32_t sub_block, bool is_cube);
  ~Core();

  const char* kind() const { return is_cube ? "cube" : "vector"; }
  bool has(Space space) const { return space == Space::GM || (space == Space::UB) != is_cube; }
  bool has(Lane lane) const {
    return is_cube ? lane != kV : lane == kS || lane == kV || lane == kMte2 || lane == kMte3;
  }

  // Returns what is complete when a pipe has finished all that was issued to it.
  Clock completion_of(Lane lane);

  // Returns what a scalar write that is issued now is sure to follow, as another core sees it.
  Clock complete_in_gm() const {
    Clock complete = known[kS];
    complete.ticks[kS] = std::max(complete.ticks[kS], last_tick_in_gm);
    return complete;
  }

  const uint32_t index;
  const uint32_t block;
  const uint32_t sub_block;
  const bool is_cube;

  // Order. What the scalar unit has waited for precedes all that it issues later, so known[kS] holds for every pipe.
  // Only the scalar unit waits for other cores, so one Knowledge serves all pipes.
  uint32_t issued[kLaneCount] = {1};  // Scalar accesses share a tick until another pipe or core hears of them.
  Clock known[kLaneCount];
  Knowledge others;
  uint32_t last_tick_in_gm = 0;  // The last tick of S whose writes are sure to have reached GM.
  Flag flags[kLaneCount][kLaneCount][kFlagIds];
  std::vector<EarlyWait> early_waits;
  std::vector<HeldSignal> held_signals;
  CrossCoreFlag cross_core_flags[kCrossCoreIds];
  std::vector<UnitFlag> unit_flags;
  bool is_in_matmul_request = false;
  bool follows_own_pipe = false;                   // For the operand that is being checked.
  std::vector<uint64_t> plain_copies[kLaneCount];  // By tick: a digest of the copy's operands, or 0.

  // Memory.
  OnChipMemory* memories[kSpaceCount] = {};
  std::unordered_map<uint64_t, CacheLine> data_cache;
  bool has_made_references = false;
  VariableBytes own_values;  // While the core does not run.
  AtomicKind atomic_kind = AtomicKind::Add;
  std::optional<Type> atomic_type;  // It is empty while copies are not atomic.
  void* system_workspace = nullptr;
  std::vector<std::pair<const void*, std::shared_ptr<void>>> storage;

  // Scheduling.
  uint8_t* stack = nullptr;
  ucontext_t context;
  bool has_ended = false;
  std::function<bool()> can_go_on;  // Empty unless the core waits.
  std::function<std::string()> describe_wait;
  Site waits_at = 0;
  uint64_t steps = 0;

  // Signs of polling.
  uint64_t fetches = 0;  // From GM, by the scalar unit.
  uint64_t writes_to_gm = 0;
  uint64_t rounds_without_write = 0;  // Flushes of the cache, and reads past it.
  uint64_t last_read = 0;  // A place in GM, and how often the core has fetched from there since it last wrote to GM.
  uint64_t repeated_reads = 0;
};

// A meeting point in GM, for the calls that synchronise cores without a hardware flag.
struct Mailbox {
  std::vector<Signal> signals;
  uint64_t rounds = 0;
  Knowledge last_round;
};

// A scalar write to a line of GM that other cores can poll for.
struct Post {
  Access write;
  uint64_t bytes;  // One bit for each byte of the line.
  uint64_t were_undefined;
  uint8_t old_bytes[kCacheLine];
  Knowledge knowledge;  // What was complete when it was written.
  std::vector<uint32_t> seen_by;
};

// One core's reads of one address that another core writes.
struct Poll {
  uint64_t last_fetch = 0;
  uint32_t fetch_count = 0;
  uint64_t writes = 0;  // The core's `writes_to_gm` at its last read.
  bool has_seen_a_post = false;
  std::map<std::vector<Site>, uint64_t> races;  // How often each was reported.
};

enum class Garbage { Zeros, Ones, LargePositive, LargeNegative };

// A run that finds out whether some scalar reads of undefined bytes have an effect.
struct Trial {
  std::vector<Site> reads;
  Garbage garbage;
  uint64_t digest = 0;
};

// What starts afresh if a launch is run again.
struct Run {
  Histories histories;
  std::vector<Finding> findings;
  std::vector<Finding> doubts;  // Each is reported, unless the launch ends in a surer deadlock.
  std::string printed;
  int open_instructions = 0;
  std::map<uint64_t, Mailbox> mailboxes;
  std::unordered_map<uint64_t, std::vector<Post>> posts;  // By line, with the oldest first.
  std::map<std::pair<uint32_t, uint64_t>, Poll> polls;    // By core and address.
  VariableBytes first_values;                             // Of each global variable that some core has written.
  std::vector<std::function<void()>> after_raw_access;
  std::vector<Site> undefined_reads;

  std::vector<std::unique_ptr<Core>> cores;  // Those of a block are made when it starts, and dropped when it ends.
  uint64_t most_steps = 0;                   // Of any one core.
  bool has_stopped = false;
};

struct State : Run {
  AscendSimLaunch launch;
  GlobalMemory global_memory;
  Sites sites;
  std::optional<Trial> trial;
  std::vector<Site> discarded_reads;
  bool has_pattern_in_data = false;  // If so, kUnsetPattern proves nothing.

  uint32_t cores_per_block() const { return launch.cubes_per_block + launch.vectors_per_block; }
};

// The hooks read these for every access of a kernel, so they are plain variables.
struct Running {
  State* state;
  Core* core;
  uint64_t stack_begin;
  uint64_t stack_size;  // It is 0 while no core runs.
  int64_t steps_left;   // Before end_turn looks for an endless loop.
  bool watches_steps;   // A trial is running, or some work waits for the end of a raw access.
};
[[gnu::visibility("hidden")]] extern Running now;

inline bool is_on_running_stack(uint64_t address) { return address - now.stack_begin < now.stack_size; }

[[noreturn]] void abort_outside_kernel();

inline State& state() {
  if (now.state == nullptr) abort_outside_kernel();
  return *now.state;
}

inline Core& running() {
  if (now.core == nullptr) abort_outside_kernel();
  return *now.core;
}

// Adds a number to the digest of the trial, if one is running.
inline void trace(uint64_t number) {
  if (std::optional<Trial>& trial = state().trial) trial->digest = mixed(trial->digest, number);
}

// launch.cpp. Undoes the launch, and runs it from its start.
void run_again();

// scheduler.cpp
std::string name_of_core(uint32_t index);
void run_cores();
void wait_until(Site site, std::function<bool()> can_go_on, std::function<std::string()> describe_wait);
void end_turn();
void let_others_run();
void run_on_host_stack(const std::function<void()>& work);

// crashes.cpp. While this exists, a signal in a kernel is a finding.
struct CrashHandlers {
  CrashHandlers();
  ~CrashHandlers();
};

// flags.cpp
void set_flag_at(Site site, Lane from, Lane to, int id);
void wait_flag_at(Site site, Lane from, Lane to, int id);
void order_lanes(Lane from, Lane to);
void drain_core();
void check_flags_at_end();
// Says whether the running core's instructions may have run in a wrong order. If so, the launch is in doubt.
bool doubt_order();

// unit_flags.cpp
void apply_unit_flag(const Access& access, const Address& address, const Shape& shape, bool hands_over);

// cross_core.cpp
void learn(const Knowledge& knowledge);
void send_signal(Core& sender, int mode, int id, Signal signal);
void check_cross_core_flags_at_end(const Core& core);

// polling.cpp
void add_post(uint64_t line, Post post, const Clock& complete);
void post_past_cache(Region& region, uint64_t address, uint64_t size, const Access& write);
// Returns the value that a scalar read gets, if another core has posted a write to those bytes.
std::optional<uint64_t> poll_flag(const Region& region, uint64_t address, uint64_t size, const Access& read,
                                  bool uses_cache);
// If this says no, the caller must report the race. A poll that completes later takes it back.
bool is_ordered_by_polling(const Access& earlier, const Access& later, uint64_t address);
void count_possible_poll();
void note_global_access(uint64_t address, bool is_write);
// These say whether a core seems to be waiting for another one to change GM.
bool may_be_polling(const Core& core);
bool may_be_polling(uint32_t core_index, uint64_t address);

// scalar_access.cpp
struct ScalarAccess {
  const char* call;
  bool is_write;
  void* value;  // It is null if the kernel's own code makes the access, after the machine has checked it.
  uint64_t size;
  bool uses_cache = true;
};
void access_scalar(const Address& address, const ScalarAccess& scalar);
Access scalar_access(Site site, Use use, bool is_raw);

// data_cache.cpp
void read_through_cache(Region& region, uint64_t begin, uint64_t end, Site site);
void write_through_cache(Region& region, uint64_t begin, uint64_t end, Site site);
// Returns the number of the fetch that a read through the cache would get its value from.
uint64_t fetch_for(uint64_t address);
void write_back_data_cache();

// raw_pointers.cpp
void access_through_pointer(uint64_t pointer, uint64_t size, bool is_write);
void after_raw_access(std::function<void()> work);
// Puts other bytes in memory, for the one load that the kernel is about to make.
void show_until_next_step(uint8_t* memory, const uint8_t* bytes, uint64_t size);
void finish_raw_access();

// undefined_scalars.cpp
// Reports undefined bytes. In a trial, it returns the bytes that the read gets in their place, if any.
std::vector<uint8_t> check_scalar_read(Bytes bytes, uint64_t size, Site site, const Address& address,
                                       const Region* region);
void excuse_discarded_reads();
void note_defined_data(const void* data, uint64_t size);
void report_unset_variable();

// instruction.cpp. Says whether the kernel has written to this place.
bool reads_own_write(const Region& region, uint64_t address);

// races.cpp
void settle_contests(const std::vector<Contest>& contests, const std::vector<uint8_t>& before, const Access& access,
                     Region& region);
std::vector<uint8_t> save_contested(const std::vector<Contest>& contests, Region& region);

// atomics.cpp. Replaces each element of `values` with its sum with, or the larger or smaller of it and, `earlier`.
void combine_atomically(AtomicKind kind, Type type, Bytes values, Bytes earlier, uint64_t size);

}  // namespace ascend_sim::machine
