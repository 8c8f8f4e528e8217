// Flags and barriers between the pipes of one core.
//
// A WaitFlag holds up only its own pipe, so a kernel may issue it before the SetFlag. The simulator still runs the
// later instructions of that pipe at once. That gives the right values unless they conflict with what they wait for.
// If they do, it is a deadlock, since a device has hung on that. So it is if the SetFlag cannot come.
#include "state.h"

namespace ascend_sim::machine {
namespace {

std::string name_of_flag(Lane from, Lane to, int id) {
  return format("flag %d of HardEvent::%s_%s", id, name_of(from), name_of(to));
}

// Says whether the running core has this flag. It ignores those of pipes that only the other kind of core has.
bool is_usable(Lane from, Lane to, int id) {
  if (!running().has(from) || !running().has(to)) return false;
  if (id >= 0 && id < kFlagIds) return true;
  report(Fault::BadParameter, "The event id is %d. It must be from 0 to 7.", id);
  return false;
}

[[noreturn]] void stop_at_early_wait(uint32_t bits, Site later, const char* reason) {
  const std::vector<EarlyWait>& waits = running().early_waits;
  const EarlyWait& wait =
      *std::find_if(waits.begin(), waits.end(), [&](const EarlyWait& one) { return one.bit & bits; });
  const std::string flag = name_of_flag(wait.from, wait.to, wait.id);
  add_finding(Fault::Deadlock, {wait.site, later},
              format("Pipe %s waits for %s, which is not set. %s", name_of(wait.to), flag.c_str(), reason));
  end_launch();
}

// Makes a pipe start its later instructions only after `clock`.
void wait_for(Lane lane, const Clock& clock) {
  if (lane == kS && clock.early_waits != 0) {
    stop_at_early_wait(clock.early_waits, state().sites.here(""),
                       "At {1} the scalar unit waits for that pipe, so no SetFlag can follow.");
  }
  running().known[lane].join(clock);
}

// Gives the clock of a SetFlag to everything that came after its early wait.
void resolve(std::vector<EarlyWait>::iterator wait, const Clock& setting) {
  Core& core = running();
  const auto update = [&](Clock& clock) {
    if ((clock.early_waits & wait->bit) == 0) return;
    clock.early_waits &= ~wait->bit;
    clock.join(setting);
  };
  for (Clock& clock : core.known) update(clock);
  for (UnitFlag& flag : core.unit_flags) update(flag.handed_over);
  for (HeldSignal& held : core.held_signals) update(held.clock);
  for (auto& from_one_pipe : core.flags) {
    for (auto& between_two_pipes : from_one_pipe) {
      for (Flag& flag : between_two_pipes) {
        for (Flag::Setting& other : flag.settings) update(other.clock);
      }
    }
  }
  if (wait->is_in_doubt) {
    const std::string message = format(
        "Pipe %s waits for %s before its SetFlag is issued, and more work follows on that pipe. The scalar unit may "
        "stall before it reaches the SetFlag, and devices have hung on this. Issue the SetFlag first.",
        name_of(wait->to), name_of_flag(wait->from, wait->to, wait->id).c_str());
    state().doubts.push_back({Fault::Deadlock, message, {wait->site}, core.index});
  }
  core.early_waits.erase(wait);

  for (HeldSignal& held : std::exchange(core.held_signals, {})) {
    if (held.clock.early_waits != 0) {
      core.held_signals.push_back(held);
      continue;
    }
    held.signal.knowledge.join(core.index, held.clock);
    send_signal(core, held.mode, held.id, held.signal);
  }
}

void add_early_wait(Site site, Lane from, Lane to, int id) {
  Core& core = running();
  uint32_t used_bits = 0;
  for (const EarlyWait& wait : core.early_waits) used_bits |= wait.bit;
  // A pipe's queue of instructions is finite. When it is full, the scalar unit cannot issue the SetFlag either.
  if (used_bits == ~uint32_t{0})
    stop_at_early_wait(used_bits, site, "Up to {1}, 32 more waits follow it with no SetFlag.");
  const uint32_t bit = ~used_bits & (used_bits + 1);
  core.early_waits.push_back({from, to, id, site, bit});
  if (to == kS) stop_at_early_wait(bit, site, "That pipe issues all instructions, so no SetFlag can follow.");
  core.known[to].early_waits |= bit;
}

}  // namespace

Clock Core::completion_of(Lane lane) {
  Clock clock = known[lane];
  clock.join(known[kS]);
  clock.ticks[lane] = lane == kS ? issued[kS]++ : issued[lane];
  return clock;
}

void set_flag_at(Site site, Lane from, Lane to, int id) {
  if (!is_usable(from, to, id)) return;
  if (from == to) return order_lanes(from, to);
  Core& core = running();
  const Clock clock = core.completion_of(from);

  const auto is_this_flag = [&](const EarlyWait& wait) { return wait.from == from && wait.to == to && wait.id == id; };
  const auto wait = std::find_if(core.early_waits.begin(), core.early_waits.end(), is_this_flag);
  if (wait != core.early_waits.end()) {
    if (clock.early_waits & wait->bit)
      stop_at_early_wait(wait->bit, site, "Its SetFlag at {1} can only run after this wait has ended.");
    return resolve(wait, clock);
  }

  std::vector<Flag::Setting>& settings = core.flags[from][to][id].settings;
  if (!settings.empty() && !count_repeat(Fault::UnpairedFlag, {site, settings.back().site})) {
    add_finding(Fault::UnpairedFlag, {site, settings.back().site},
                format("%s sets %s, which is still set from {1}. A flag has one bit, so the result is undefined. "
                       "Wait for the flag first, or use another id.",
                       state().sites.call(site), name_of_flag(from, to, id).c_str()));
  }
  settings.push_back({clock, site});
}

void wait_flag_at(Site site, Lane from, Lane to, int id) {
  if (!is_usable(from, to, id) || from == to) return;
  std::vector<Flag::Setting>& settings = running().flags[from][to][id].settings;
  if (settings.empty()) return add_early_wait(site, from, to, id);
  wait_for(to, settings.front().clock);
  settings.erase(settings.begin());
}

void order_lanes(Lane from, Lane to) { wait_for(to, running().completion_of(from)); }

void drain_core() {
  for (int lane = 0; lane < kLaneCount; ++lane) {
    if (running().has(static_cast<Lane>(lane))) order_lanes(static_cast<Lane>(lane), kS);
  }
}

bool doubt_order() {
  for (EarlyWait& wait : running().early_waits) wait.is_in_doubt = true;
  return !running().early_waits.empty();
}

void check_flags_at_end() {
  Core& core = running();
  if (!core.early_waits.empty())
    stop_at_early_wait(~uint32_t{0}, core.early_waits[0].site, "The kernel ends without setting it.");
  for (int from = 0; from < kLaneCount; ++from) {
    for (int to = 0; to < kLaneCount; ++to) {
      for (int id = 0; id < kFlagIds; ++id) {
        const std::vector<Flag::Setting>& settings = core.flags[from][to][id].settings;
        if (settings.empty() || count_repeat(Fault::UnpairedFlag, {settings.back().site})) continue;
        add_finding(Fault::UnpairedFlag, {settings.back().site},
                    format("%s sets %s, and it is still set when the kernel ends. "
                           "The next kernel on this core would then pass a wait too early.",
                           state().sites.call(settings.back().site), name_of_flag(Lane(from), Lane(to), id).c_str()));
      }
    }
  }
}

}  // namespace ascend_sim::machine

namespace ascend_sim {
using namespace machine;

void set_pipe_flag(Pipe from, Pipe to, int id) {
  set_flag_at(state().sites.here("SetFlag"), lane_of(from), lane_of(to), id);
}

void wait_pipe_flag(Pipe from, Pipe to, int id) {
  wait_flag_at(state().sites.here("WaitFlag"), lane_of(from), lane_of(to), id);
}

void order_pipes(Pipe from, Pipe to) { order_lanes(lane_of(from), lane_of(to)); }

void order_within(Pipe pipe) {
  if (pipe == Pipe::ALL) return drain_core();
  if (pipe != Pipe::S) order_pipes(pipe, pipe);
}

}  // namespace ascend_sim
