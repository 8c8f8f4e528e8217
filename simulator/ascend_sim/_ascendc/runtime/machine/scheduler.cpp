// Runs each core as a coroutine. A core runs until it must wait, so a launch is deterministic and a deadlock is exact.
#include <alloca.h>
#include <sys/mman.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "state.h"

namespace ascend_sim::machine {

Running now;

namespace {

constexpr int64_t kStepsPerTurn = 1 << 24;
constexpr uint64_t kGuardSize = 1 << 20;

ucontext_t scheduler_context;
const std::function<void()>* host_work = nullptr;
std::vector<uint8_t*> spare_stacks;

uint8_t* take_stack() {
  if (spare_stacks.empty()) {
    uint8_t* guard = map_pages(kGuardSize + kStackSize);
    mprotect(guard, kGuardSize, PROT_NONE);
    return guard + kGuardSize;
  }
  uint8_t* stack = spare_stacks.back();
  spare_stacks.pop_back();
  return stack;
}

void leave_core() { swapcontext(&running().context, &scheduler_context); }

void run_kernel() {
  const AscendSimLaunch& launch = state().launch;
  void* arguments = alloca(launch.arguments_size);
  if (launch.arguments_size != 0) memcpy(arguments, launch.arguments, launch.arguments_size);
  (running().is_cube ? launch.cube_entry : launch.vector_entry)(arguments);

  finish_raw_access();
  check_flags_at_end();
  drain_core();
  write_back_data_cache();
  running().has_ended = true;
}

void start_block(uint32_t block) {
  const AscendSimLaunch& launch = state().launch;
  for (uint32_t member = 0; member < state().cores_per_block(); ++member) {
    const uint32_t index = block * state().cores_per_block() + member;
    const bool is_cube = member < launch.cubes_per_block;
    state().cores[index] = std::make_unique<Core>(index, block, is_cube ? 0 : member - launch.cubes_per_block, is_cube);
  }
}

// Keeps what a core has written to global variables for that core alone.
void put_away_variables(Core& core) {
  for (const auto& [byte, first_value] : state().first_values) {
    if (*byte != first_value) core.own_values[byte] = std::exchange(*byte, first_value);
  }
}

void take_turn(Core& core) {
  if (core.stack == nullptr) {
    core.stack = take_stack();
    getcontext(&core.context);
    core.context.uc_stack = {core.stack, 0, kStackSize};
    core.context.uc_link = &scheduler_context;
    makecontext(&core.context, run_kernel, 0);
  }

  for (const auto& [byte, value] : std::exchange(core.own_values, {})) *byte = value;
  now.core = &core;
  now.stack_begin = reinterpret_cast<uint64_t>(core.stack);
  now.steps_left = kStepsPerTurn;
  do {
    now.stack_size = kStackSize;
    swapcontext(&scheduler_context, &core.context);
    now.stack_size = 0;
    const std::function<void()>* work = std::exchange(host_work, nullptr);
    if (work == nullptr) break;
    (*work)();
  } while (true);
  core.steps += kStepsPerTurn - now.steps_left;
  state().most_steps = std::max(state().most_steps, core.steps);
  now.core = nullptr;
  put_away_variables(core);
}

// Gives back what an ended core no longer needs, so that the next core finds it in the processor's cache.
void release_memory(Core& core) {
  for (OnChipMemory*& memory : core.memories) {
    if (memory != nullptr) std::exchange(memory, nullptr)->give_back(state().histories);
  }
  if (core.stack != nullptr) spare_stacks.push_back(std::exchange(core.stack, nullptr));
}

// Runs the cores of a block until each has ended, waits, or lets others run. Says whether any of them ran.
bool run_block(uint32_t block) {
  const uint32_t count = state().cores_per_block();
  bool any_ran = false;
  uint32_t has_had_turn = 0;
  for (bool one_ran = true; one_ran;) {
    one_ran = false;
    for (uint32_t member = 0; member < count && !state().has_stopped; ++member) {
      Core& core = *state().cores[block * count + member];
      if (core.has_ended || (has_had_turn >> member & 1) || (core.can_go_on && !core.can_go_on())) continue;
      take_turn(core);
      if (core.has_ended) release_memory(core);
      if (!core.can_go_on) has_had_turn |= 1 << member;
      any_ran = one_ran = true;
    }
  }
  return any_ran;
}

bool block_has_ended(uint32_t block) {
  const uint32_t count = state().cores_per_block();
  for (uint32_t member = 0; member < count; ++member) {
    if (!state().cores[block * count + member]->has_ended) return false;
  }
  return true;
}

void end_block(uint32_t block) {
  const uint32_t count = state().cores_per_block();
  for (uint32_t member = 0; member < count; ++member) {
    std::unique_ptr<Core>& core = state().cores[block * count + member];
    check_cross_core_flags_at_end(*core);
    core.reset();
  }
}

// Says what each core waits for. Cores that wait at the same line share a sentence.
void report_deadlock(uint32_t blocks_at_once) {
  std::vector<const Core*> firsts;
  std::vector<int> counts;
  for (const auto& core : state().cores) {
    if (core == nullptr || core->has_ended) continue;
    size_t group = 0;
    while (group < firsts.size() && firsts[group]->waits_at != core->waits_at) ++group;
    if (group == firsts.size()) {
      firsts.push_back(core.get());
      counts.push_back(0);
    }
    ++counts[group];
  }

  Finding finding{Fault::Deadlock, "No core can go on.", {firsts[0]->waits_at}, firsts[0]->index};
  for (size_t group = 0; group < firsts.size(); ++group) {
    const Core& core = *firsts[group];
    finding.sites.push_back(core.waits_at);
    finding.message += format(" At {%zu}, %s waits for %s.", group + 1, name_of_core(core.index).c_str(),
                              core.describe_wait().c_str());
    if (counts[group] == 2) finding.message += " One more core waits there.";
    if (counts[group] > 2) finding.message += format(" %d more cores wait there.", counts[group] - 1);
  }
  if (state().launch.blocks > blocks_at_once) {
    finding.message += format(" The launch has %u blocks, but the chip runs only %u at a time.", state().launch.blocks,
                              blocks_at_once);
  }
  add_finding(finding);
  state().has_stopped = true;
}

}  // namespace

Core::Core(uint32_t index, uint32_t block, uint32_t sub_block, bool is_cube)
    : index(index),
      block(block),
      sub_block(sub_block),
      is_cube(is_cube),
      system_workspace(state().launch.system_workspace) {}

Core::~Core() { release_memory(*this); }

std::string name_of_core(uint32_t index) {
  const AscendSimLaunch& launch = state().launch;
  const uint32_t block = index / state().cores_per_block();
  const uint32_t member = index % state().cores_per_block();
  if (member < launch.cubes_per_block) return format("the cube core of block %u", block);
  if (launch.vectors_per_block == 1) return format("the vector core of block %u", block);
  return format("vector core %u of block %u", member - launch.cubes_per_block, block);
}

void run_cores() {
  const AscendSimLaunch& launch = state().launch;
  const bool is_one_vector_core = launch.cubes_per_block == 0 && launch.vectors_per_block == 1;
  const uint32_t blocks_at_once = launch.cube_cores * (is_one_vector_core ? 2 : 1);
  state().cores.resize(uint64_t{launch.blocks} * state().cores_per_block());

  std::vector<uint32_t> active;
  uint32_t next_block = 0;
  while (!state().has_stopped && (next_block < launch.blocks || !active.empty())) {
    while (active.size() < blocks_at_once && next_block < launch.blocks) {
      start_block(next_block);
      active.push_back(next_block++);
    }

    bool any_ran = false;
    for (uint32_t block : active) any_ran |= run_block(block);
    if (state().has_stopped) break;
    if (!any_ran) report_deadlock(blocks_at_once);

    // An ended block may still hold flags that others need.
    // So it is kept, unless its cores are needed or all blocks have ended.
    const auto ended =
        std::stable_partition(active.begin(), active.end(), [](uint32_t block) { return !block_has_ended(block); });
    if (ended != active.begin() && next_block == launch.blocks) continue;
    std::for_each(ended, active.end(), end_block);
    active.erase(ended, active.end());
  }
  state().cores.clear();
}

void wait_until(Site site, std::function<bool()> can_go_on, std::function<std::string()> describe_wait) {
  if (can_go_on()) return;
  Core& core = running();
  core.waits_at = site;
  core.can_go_on = std::move(can_go_on);
  core.describe_wait = std::move(describe_wait);
  leave_core();
  core.can_go_on = nullptr;
}

void end_turn() {
  Core& core = running();
  core.steps += kStepsPerTurn - std::exchange(now.steps_left, kStepsPerTurn);
  if (core.steps > state().launch.step_budget) {
    stop(Fault::Hang, "The core has not ended after %" PRIu64 " steps. This loop probably never ends.", core.steps);
  }
  // If cores always took turns, an endless loop in all of them would take as many times longer to find.
  if (may_be_polling(core)) let_others_run();
}

void let_others_run() { leave_core(); }

void run_on_host_stack(const std::function<void()>& work) {
  host_work = &work;
  leave_core();
}

void end_launch() {
  finish_raw_access();
  state().has_stopped = true;
  setcontext(&scheduler_context);
  abort();
}

void abort_outside_kernel() {
  fputs("A call of Ascend C was made outside a kernel. Launch the kernel, and do not call it as a function.\n", stderr);
  abort();
}

}  // namespace ascend_sim::machine
