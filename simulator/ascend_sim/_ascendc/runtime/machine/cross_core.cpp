// Synchronisation between cores: the hardware's flags, and the calls that use global memory for it.
#include <cstring>

#include "state.h"

namespace ascend_sim::machine {
namespace {

constexpr size_t kLargestCount = 15;
constexpr uint64_t kSlotSize = 32;

// The flags that SyncAll takes.
constexpr int kAmongCubes = 11;
constexpr int kVectorsToCube = 12;
constexpr int kCubeToVectors = 13;
constexpr int kAmongOneKind = 14;

using Indices = std::vector<uint32_t>;

// Returns the cube cores or the vector cores of some blocks.
Indices cores_of(bool cubes, uint32_t first_block, uint32_t block_count) {
  const AscendSimLaunch& launch = state().launch;
  const uint32_t first_member = cubes ? 0 : launch.cubes_per_block;
  const uint32_t members = cubes ? launch.cubes_per_block : launch.vectors_per_block;
  Indices indices;
  for (uint32_t block = first_block; block < first_block + block_count; ++block) {
    for (uint32_t member = 0; member < members; ++member)
      indices.push_back(block * state().cores_per_block() + first_member + member);
  }
  return indices;
}

// Returns the cores that must all set a flag before it counts.
Indices group_of(const Core& sender, int mode) {
  return mode == 0 ? cores_of(sender.is_cube, 0, state().launch.blocks) : cores_of(sender.is_cube, sender.block, 1);
}

bool has_sent(uint32_t index, int mode, int id) {
  const Core* core = state().cores[index].get();
  return core != nullptr && !core->cross_core_flags[id].sent[mode].empty();
}

// Returns what a signal on a pipe of the running core tells of that core.
Clock clock_for_others(Lane lane) {
  Clock clock = running().completion_of(lane);
  clock.ticks[kS] = running().issued[kS]++;
  return clock;
}

// Finishes all that the running core has issued, and returns all that it knows.
Signal signal_of_drained_core(Site site) {
  drain_core();
  Signal signal{running().others, site};
  signal.knowledge.join(running().index, clock_for_others(kS));
  return signal;
}

std::string name_state_of(uint32_t index) {
  const Core* core = state().cores[index].get();
  return name_of_core(index) + (core != nullptr && core->has_ended ? ", which has ended" : "");
}

// Names a core that has not set a flag although others of its group have.
std::string describe_missing(const Core& waiter, int id) {
  for (int mode = 0; mode < 3; ++mode) {
    const Indices group = mode == 2 ? cores_of(!waiter.is_cube, waiter.block, 1) : group_of(waiter, mode);
    const auto is_sender = [&](uint32_t index) { return has_sent(index, mode, id); };
    const auto missing = std::find_if_not(group.begin(), group.end(), is_sender);
    const bool is_in_use = mode == 2 || std::any_of(group.begin(), group.end(), is_sender);
    if (is_in_use && missing != group.end()) return " from " + name_state_of(*missing);
  }
  return "";
}

void signal_cores(Site site, int mode, Lane lane, int id) {
  Core& core = running();
  const Clock clock = clock_for_others(lane);
  Signal signal{core.others, site};
  if (clock.early_waits != 0) return core.held_signals.push_back({mode, id, clock, signal});
  signal.knowledge.join(core.index, clock);
  send_signal(core, mode, id, std::move(signal));
}

void wait_for_cores(Site site, int id) {
  Core& core = running();
  std::vector<Signal>& received = core.cross_core_flags[id].received;
  const auto describe = [&] {
    std::string text = format("cross-core flag %d", id) + describe_missing(core, id);
    if (core.early_waits.empty()) return text;
    const EarlyWait& wait = core.early_waits[0];
    return text + format(", while its pipe %s waits for flag %d of HardEvent::%s_%s", name_of(wait.to), wait.id,
                         name_of(wait.from), name_of(wait.to));
  };
  wait_until(site, [&] { return !received.empty(); }, describe);
  learn(received.front().knowledge);
  received.erase(received.begin());
}

// Checks the workspace that a call synchronises through. The simulator keeps the flags themselves elsewhere.
void check_workspace(const Address& workspace, uint64_t size, Site site, bool must_be_zero) {
  Region* region = state().global_memory.intended_by(workspace);
  if (region == nullptr || !region->contains(workspace.at) || !region->contains(workspace.at + size - 1)) {
    return report_outside_region(region, workspace.at, workspace.at + size, site, true);
  }
  if (!must_be_zero) return;
  region->prepare(workspace.at, size);
  for (uint64_t slot = workspace.at; slot < workspace.at + size; slot += kSlotSize) {
    if (*region->undefined_at(slot) == 0 && *reinterpret_cast<const int32_t*>(slot) == 0) continue;
    return report(Fault::BadParameter, "The workspace of %s must be set to 0 before the call.",
                  state().sites.call(site));
  }
}

// Finishes the core's work, and overwrites the start of a buffer in UB, as a call that polls through it does.
void use_scratch(const Address& scratch, uint64_t size, const char* call) {
  drain_core();
  const Bytes bytes = Instruction(Pipe::MTE2, call).write(scratch, Shape{size});
  memset(bytes.undefined, kUnspecified, size);
  drain_core();
}

uint64_t vector_core_count() { return uint64_t{state().launch.blocks} * state().launch.vectors_per_block; }

Mailbox& mailbox_of_pair(Address workspace, bool is_vector_only, int block, int event, Site site) {
  const uint64_t cores = state().launch.blocks * (is_vector_only ? 1 : 2);
  workspace.at += (cores * event + block) * kSlotSize;
  check_workspace(workspace, kSlotSize, site, true);
  return state().mailboxes[workspace.at];
}

// How often the running core has called WaitPreBlock.
struct Turns {
  uint64_t count = 0;
};

}  // namespace

void learn(const Knowledge& knowledge) {
  Core& core = running();
  core.others.join(knowledge);
  if (const Clock* own = knowledge.of(core.index)) {
    // A signal vouches for scalar writes only in GM. On the chip they still need a flag from S.
    Clock clock = *own;
    clock.ticks[kS] = 0;
    core.known[kS].join(clock);
  }
}

void send_signal(Core& sender, int mode, int id, Signal signal) {
  Signal joined{{}, signal.site};
  sender.cross_core_flags[id].sent[mode].push_back(std::move(signal));
  const Indices group = group_of(sender, mode);
  if (!std::all_of(group.begin(), group.end(), [&](uint32_t index) { return has_sent(index, mode, id); })) return;

  for (uint32_t index : group) {
    std::vector<Signal>& sent = state().cores[index]->cross_core_flags[id].sent[mode];
    joined.knowledge.join(sent.front().knowledge);
    sent.erase(sent.begin());
  }
  for (uint32_t index : mode == 2 ? cores_of(!sender.is_cube, sender.block, 1) : group) {
    std::vector<Signal>& received = state().cores[index]->cross_core_flags[id].received;
    received.push_back(joined);
    if (received.size() != kLargestCount + 1) continue;
    add_finding(
        Fault::UnpairedFlag, {joined.site},
        format(
            "Cross-core flag %d can be set 16 times before %s waits for it. Its counter holds only 15, and an overflow "
            "stops the device. Make the setting core wait for a flag in the other direction.",
            id, name_of_core(index).c_str()));
  }
}

void check_cross_core_flags_at_end(const Core& core) {
  const char* harm = "The next kernel would then pass a wait too early.";
  for (int id = 0; id < kCrossCoreIds; ++id) {
    const CrossCoreFlag& flag = core.cross_core_flags[id];
    if (!flag.received.empty()) {
      const std::string message =
          format("Cross-core flag %d is set here, but %s ends without waiting for it. Its counter stays at %zu. %s", id,
                 name_of_core(core.index).c_str(), flag.received.size(), harm);
      add_finding({Fault::UnpairedFlag, message, {flag.received.back().site}, core.index});
    }
    for (int mode = 0; mode < 3; ++mode) {
      if (flag.sent[mode].empty()) continue;
      const std::string message =
          format("Cross-core flag %d is set here in mode %d, but another core of the group ends without setting it. %s",
                 id, mode, harm);
      add_finding({Fault::UnpairedFlag, message, {flag.sent[mode].back().site}, core.index});
    }
  }
}

}  // namespace ascend_sim::machine

namespace ascend_sim {
using namespace machine;

void set_cross_core_flag(int mode, Pipe pipe, int id) {
  if (mode < 0 || mode > 2)
    stop(Fault::BadParameter, "CrossCoreSetFlag has mode %d. The A2 and A3 have the modes 0, 1 and 2.", mode);
  if (pipe == Pipe::S || pipe == Pipe::ALL) {
    report(Fault::BadParameter,
           "CrossCoreSetFlag does not support PIPE_S or PIPE_ALL. Name the pipe whose work the other core needs.");
    if (pipe == Pipe::ALL) drain_core();
    pipe = Pipe::S;
  }
  // The hardware uses the low four bits of an id.
  signal_cores(state().sites.here("CrossCoreSetFlag"), mode, lane_of(pipe), id % kCrossCoreIds);
}

void wait_cross_core_flag(int id) { wait_for_cores(state().sites.here("CrossCoreWaitFlag"), id % kCrossCoreIds); }

void sync_all(bool is_vector_only) {
  const Site site = state().sites.here("SyncAll");
  drain_core();
  if (is_vector_only) {
    signal_cores(site, 0, kMte3, kAmongOneKind);
    wait_for_cores(site, kAmongOneKind);
  } else if (running().is_cube) {
    wait_for_cores(site, kVectorsToCube);
    signal_cores(site, 0, kFix, kAmongCubes);
    wait_for_cores(site, kAmongCubes);
    signal_cores(site, 2, kMte3, kCubeToVectors);
  } else {
    signal_cores(site, 2, kMte3, kVectorsToCube);
    wait_for_cores(site, kCubeToVectors);
  }
}

void sync_all_through(const Address& workspace, const Address& scratch, bool is_vector_only, int used_cores) {
  if (running().is_cube) return;
  const Site site = state().sites.here("SyncAll");
  const uint64_t all_cores = is_vector_only ? state().launch.blocks : vector_core_count();
  const uint64_t cores = used_cores > 0 ? used_cores : all_cores;
  check_workspace(workspace, cores * kSlotSize, site, true);
  use_scratch(scratch, cores * kSlotSize, "SyncAll");

  Mailbox& mailbox = state().mailboxes[workspace.at];
  const uint64_t round = mailbox.rounds;
  mailbox.signals.push_back(signal_of_drained_core(site));
  if (mailbox.signals.size() == cores) {
    for (const Signal& signal : std::exchange(mailbox.signals, {})) mailbox.last_round.join(signal.knowledge);
    ++mailbox.rounds;
  }
  const auto describe = [&] {
    return format("%zu more cores to call SyncAll", static_cast<size_t>(cores - mailbox.signals.size()));
  };
  wait_until(site, [&] { return mailbox.rounds > round; }, describe);
  learn(mailbox.last_round);
}

void set_block_flag(const Address& workspace, const Address& scratch, bool is_vector_only, int block, int event) {
  if (running().is_cube) return;
  const Site site = state().sites.here("IBSet");
  use_scratch(scratch, kSlotSize, "IBSet");
  Mailbox& mailbox = mailbox_of_pair(workspace, is_vector_only, block, event, site);
  const auto describe = [&] {
    return format("an IBWait to take the last IBSet of block %d and event %d", block, event);
  };
  wait_until(site, [&] { return mailbox.signals.empty(); }, describe);
  learn(mailbox.last_round);
  mailbox.signals.push_back(signal_of_drained_core(site));
}

void wait_block_flag(const Address& workspace, const Address& scratch, bool is_vector_only, int block, int event) {
  if (running().is_cube) return;
  const Site site = state().sites.here("IBWait");
  use_scratch(scratch, kSlotSize, "IBWait");
  Mailbox& mailbox = mailbox_of_pair(workspace, is_vector_only, block, event, site);
  wait_until(
      site, [&] { return !mailbox.signals.empty(); },
      [&] { return format("an IBSet of block %d and event %d", block, event); });
  learn(std::exchange(mailbox.signals, {}).front().knowledge);
  mailbox.last_round = signal_of_drained_core(site).knowledge;
}

// The blocks take turns in a ring. The mailbox counts the turns that have ended.
void wait_for_previous_block(const Address& workspace) {
  if (running().is_cube) return;
  const Site site = state().sites.here("WaitPreBlock");
  check_workspace(workspace, state().launch.blocks * kSlotSize, site, false);
  Mailbox& mailbox = state().mailboxes[workspace.at];
  const uint64_t turn = core_state<Turns>().count++ * state().launch.blocks + block_index();
  drain_core();
  wait_until(
      site, [&] { return mailbox.rounds >= turn; },
      [] { return std::string("NotifyNextBlock of the block before it"); });
  learn(mailbox.last_round);
}

void notify_next_block(const Address& workspace) {
  if (running().is_cube) return;
  Mailbox& mailbox = state().mailboxes[workspace.at];
  mailbox.last_round.join(signal_of_drained_core(state().sites.here("NotifyNextBlock")).knowledge);
  ++mailbox.rounds;
}

// Each arriving core has a mailbox of its own, with one signal for each round.
void arrive_at_group(const Address& workspace, uint32_t index, uint32_t arrivers) {
  if (running().is_cube) return;
  const Site site = state().sites.here("GroupBarrier");
  if (index >= arrivers) stop(Fault::BadParameter, "Arrive has index %u, but its group has %u cores.", index, arrivers);
  check_workspace(workspace, kSlotSize, site, true);
  Signal signal{running().others, site};
  signal.knowledge.join(running().index, clock_for_others(kMte3));
  state().mailboxes[workspace.at + index].signals.push_back(signal);
}

void wait_for_group(const Address& workspace, uint32_t arrivers, uint32_t round) {
  if (running().is_cube) return;
  const Site site = state().sites.here("GroupBarrier");
  for (uint32_t index = 0; index < arrivers; ++index) {
    const Mailbox& mailbox = state().mailboxes[workspace.at + index];
    const auto describe = [&] { return format("the Arrive with index %u", index); };
    wait_until(site, [&] { return mailbox.signals.size() > round; }, describe);
    learn(mailbox.signals[round].knowledge);
  }
}

}  // namespace ascend_sim
