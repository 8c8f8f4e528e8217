// The C interface of launch.h.
#include <mutex>

#include "state.h"

namespace ascend_sim::machine {
namespace {

constexpr uint64_t kDefaultStepBudget = uint64_t{1} << 31;

// An outcome, with everything that it points to.
struct Outcome {
  AscendSimOutcome summary;
  std::vector<AscendSimFinding> findings;
  std::vector<AscendSimRegion> regions;
  std::deque<std::string> texts;
  std::deque<std::vector<uint64_t>> addresses;
  std::deque<std::vector<AscendSimChain>> chains;

  const char* keep(std::string text) { return texts.emplace_back(std::move(text)).c_str(); }
};

std::mutex one_launch_at_a_time;
thread_local Outcome last_outcome;

void set_up(const AscendSimLaunch& given) {
  AscendSimLaunch& launch = state().launch = given;
  if (launch.step_budget == 0) launch.step_budget = kDefaultStepBudget;
  for (uint64_t index = 0; index < launch.region_count; ++index) state().global_memory.add(launch.regions[index]);
  note_defined_data(launch.arguments, launch.arguments_size);
}

void run() {
  const CrashHandlers handlers;
  now.watches_steps = state().trial.has_value();
  run_cores();
}

void finish() {
  const std::vector<Finding>& findings = state().findings;
  const bool has_deadlock =
      std::any_of(findings.begin(), findings.end(), [](const Finding& one) { return one.kind == Fault::Deadlock; });
  if (!has_deadlock) {
    for (const Finding& doubt : state().doubts) add_finding(doubt);
  }
  if (state().has_stopped || !state().doubts.empty()) return;
  for (Region& region : state().global_memory.regions) region.finish();
}

void describe_outcome(Outcome& outcome) {
  outcome = {};
  for (const Finding& finding : state().findings) {
    std::vector<AscendSimChain>& chains = outcome.chains.emplace_back();
    for (Site site : finding.sites) {
      const std::vector<uint64_t>& addresses = outcome.addresses.emplace_back(state().sites.chain(site));
      chains.push_back({addresses.data(), addresses.size()});
    }
    outcome.findings.push_back({name_of(finding.kind), outcome.keep(finding.message),
                                outcome.keep(name_of_core(finding.core)), finding.core / state().cores_per_block(),
                                finding.region, finding.offset, chains.data(), chains.size()});
  }
  for (const Region& region : state().global_memory.regions) {
    outcome.regions.push_back(region.description);
    outcome.regions.back().name = outcome.keep(region.name);
  }

  AscendSimOutcome& summary = outcome.summary;
  summary.findings = outcome.findings.data();
  summary.finding_count = outcome.findings.size();
  summary.printed = outcome.keep(state().printed);
  summary.completed = !state().has_stopped;
  summary.regions = outcome.regions.data();
  summary.region_count = outcome.regions.size();
}

}  // namespace

void run_again() {
  for (Region& region : state().global_memory.regions) region.undo_writes();
  static_cast<Run&>(state()) = Run{};
  run();
}

}  // namespace ascend_sim::machine

const AscendSimOutcome* ascend_sim_launch(const AscendSimLaunch* launch) {
  using namespace ascend_sim::machine;
  const std::lock_guard<std::mutex> lock(one_launch_at_a_time);
  State launch_state;
  now.state = &launch_state;
  set_up(*launch);
  run();
  excuse_discarded_reads();
  finish();
  describe_outcome(last_outcome);
  now.state = nullptr;
  return &last_outcome.summary;
}
