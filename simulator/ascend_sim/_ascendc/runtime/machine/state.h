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
#include "findings.h"
#include "memory.h"

namespace ascend_sim::machine {

constexpr int kFlagIds = 8;
constexpr int kCrossCoreIds = 16;
constexpr uint64_t kCacheLine = 64;
constexpr uint64_t kStackSize = 2 << 20;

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
  uint64_t dirty = 0;  // One bit for each byte.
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

  // Says whether the core seems to be waiting for another one to change GM.
  bool is_polling() const { return repeated_reads >= 1000; }

  const uint32_t index;
  const uint32_t block;
  const uint32_t sub_block;
  const bool is_cube;

  // Order. What the scalar unit has waited for precedes all that it issues later, so known[kS] holds for every pipe.
  // Only the scalar unit waits for other cores, so one Knowledge serves all pipes.
  uint32_t issued[kLaneCount] = {1};  // Scalar accesses share a tick until another pipe or core hears of them.
  Clock known[kLaneCount];
  Knowledge others;
  uint32_t complete_in_gm = 0;  // The last tick of S whose writes are sure to have reached GM.
  Flag flags[kLaneCount][kLaneCount][kFlagIds];
  std::vector<EarlyWait> early_waits;
  std::vector<HeldSignal> held_signals;
  CrossCoreFlag cross_core_flags[kCrossCoreIds];
  std::vector<UnitFlag> unit_flags;
  bool follows_own_pipe = false;  // For the operand that is being checked.

  // Memory.
  OnChipMemory* memories[kSpaceCount] = {};
  std::unordered_map<uint64_t, CacheLine> data_cache;
  VariableBytes own_values;  // While the core does not run.
  AtomicKind atomic_kind = AtomicKind::None;
  AtomicKind last_atomic_kind = AtomicKind::Add;
  Type atomic_type = Type::Float;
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
  uint64_t last_read = 0;  // A place in GM, and how often the core has fetched from there since it last wrote to GM.
  uint64_t repeated_reads = 0;
};

// A meeting point in GM, for the calls that synchronise cores without a hardware flag.
struct Mailbox {
  std::vector<Signal> signals;
  uint64_t rounds = 0;
  Knowledge last_round;
};

// The last WriteGmByPassDCache to an address.
struct PostedFlag {
  Access write;
  uint64_t size;
  uint64_t old_value;
  Knowledge knowledge;                  // What was complete when it was written.
  std::vector<uint32_t> readers;        // The cores that have seen the new value.
  std::optional<uint32_t> seen_writer;  // The core of the write before this one, if the new writer polled that.
};

struct State {
  AscendSimLaunch launch;
  uint64_t space_sizes[kSpaceCount];
  GlobalMemory global_memory;
  Histories histories;
  Sites sites;
  std::vector<Finding> findings;
  std::vector<Finding> doubts;  // Each is reported, unless the launch ends in a surer deadlock.
  std::string printed;
  uint64_t instructions[2] = {};  // On vector cores, and on cube cores.
  int open_instructions = 0;
  std::map<uint64_t, Mailbox> mailboxes;
  std::map<uint64_t, PostedFlag> posted_flags;
  VariableBytes first_values;  // Of each global variable that some core has written.

  std::vector<std::unique_ptr<Core>> cores;  // Those of a block are made when it starts, and dropped when it ends.
  bool has_stopped = false;

  uint32_t cores_per_block() const { return launch.cubes_per_block + launch.vectors_per_block; }
};

// The hooks read these for every access of a kernel, so they are plain variables.
struct Running {
  State* state;
  Core* core;
  uint64_t stack_begin;
  uint64_t stack_size;  // It is 0 while no core runs.
  int64_t steps_left;   // Before end_turn looks for an endless loop.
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

// Returns the running core's own Part. Unlike core_state, this runs the destructor.
template <class Part>
Part& part_of_core() {
  static char key;
  for (auto& [owner, part] : running().storage) {
    if (owner == &key) return *static_cast<Part*>(part.get());
  }
  return *static_cast<Part*>(running().storage.emplace_back(&key, std::make_shared<Part>()).second.get());
}

// scheduler.cpp
std::string name_of_core(uint32_t index);
void run_cores();
void wait_until(Site site, std::function<bool()> can_go_on, std::function<std::string()> describe_wait);
void end_turn();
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
void post_flag(uint64_t address, uint64_t size, const Access& write);
// Reads a flag that another core has posted. Returns false, and does nothing, if this is an ordinary read.
bool poll_flag(uint64_t address, void* value, uint64_t size, const Access& read, const Region& region);
void check_polls_at_end();

// scalar_access.cpp
void access_through_pointer(uint64_t pointer, uint64_t size, bool is_write);
void write_back_data_cache();

// instruction.cpp. Says whether the kernel has written to this place.
bool reads_own_write(const Region& region, uint64_t address);

// races.cpp
void note_global_access(uint64_t address, bool is_write);
void settle_contests(const std::vector<Contest>& contests, const std::vector<uint8_t>& before, const Access& access,
                     Region& region);
std::vector<uint8_t> save_contested(const std::vector<Contest>& contests, Region& region);

// atomics.cpp. Replaces each element of `values` with its sum with, or the larger or smaller of it and, `earlier`.
void combine_atomically(AtomicKind kind, Type type, Bytes values, Bytes earlier, uint64_t size);

}  // namespace ascend_sim::machine
