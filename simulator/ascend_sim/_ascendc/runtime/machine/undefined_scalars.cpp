// Undefined values in scalar code, where the machine cannot follow them from one operation to the next.
//
// A read of undefined bytes is a finding unless the kernel has no use for the value. To learn that, the launch is run
// again in trials, with other garbage in those bytes. Each trial keeps a digest of the branches, the operands of
// comparisons, the addresses and the results. If all digests are the same, the value is discarded.
//
// A variable that was never set holds the compiler's pattern. It is found when a comparison gets that pattern.
#include <cinttypes>
#include <cstring>

#include "state.h"

namespace ascend_sim::machine {
namespace {

constexpr Garbage kEachGarbage[] = {Garbage::Zeros, Garbage::Ones, Garbage::LargePositive, Garbage::LargeNegative};
// If several lines read undefined bytes, so many of them are tried one by one.
constexpr size_t kMostSingleTrials = 8;

// In every type of number, the large kinds are finite. They differ from place to place, so that they do not cancel.
uint8_t garbage_byte(Garbage garbage, uint64_t address) {
  if (garbage == Garbage::Zeros) return 0;
  if (garbage == Garbage::Ones) return 0xff;
  const uint8_t magnitude = 0x70 | mixed(0, address) >> 61;
  return garbage == Garbage::LargePositive ? magnitude : 0x80 | magnitude;
}

bool is_among(Site site, const std::vector<Site>& sites) {
  return std::find(sites.begin(), sites.end(), site) != sites.end();
}

uint64_t digest_of_trial(const std::vector<Site>& reads, Garbage garbage) {
  state().trial = Trial{reads, garbage};
  run_again();
  trace(state().has_stopped);
  for (const Finding& finding : state().findings) trace(mixed(static_cast<int>(finding.kind), finding.count));
  for (const Region& region : state().global_memory.regions) trace(region.digest_of_writes());
  return std::exchange(state().trial, std::nullopt)->digest;
}

bool have_an_effect(const std::vector<Site>& reads) {
  std::optional<uint64_t> first;
  for (Garbage garbage : kEachGarbage) {
    const uint64_t digest = digest_of_trial(reads, garbage);
    if (first && digest != *first) return true;
    first = digest;
  }
  return false;
}

// Returns reads that are sure to have no effect. It stops at the first that has one, since that is the one to show.
std::vector<Site> without_effect(const std::vector<Site>& reads) {
  if (!have_an_effect(reads)) return reads;
  std::vector<Site> harmless;
  for (Site read : reads) {
    if (harmless.size() + 1 == reads.size() || harmless.size() == kMostSingleTrials || have_an_effect({read})) break;
    harmless.push_back(read);
  }
  return harmless;
}

bool can_run_again() {
  const auto cut_it_short = [](const Finding& one) {
    return one.kind == Fault::Hang || one.kind == Fault::Unsupported;
  };
  return std::none_of(state().findings.begin(), state().findings.end(), cut_it_short);
}

}  // namespace

std::vector<uint8_t> check_scalar_read(Bytes bytes, uint64_t size, Site site, const Address& address,
                                       const Region* region) {
  uint8_t reasons = 0;
  for (uint64_t byte = 0; byte < size; ++byte) reasons |= reasons_of(bytes.undefined[byte]);
  if (reasons == 0 || (reasons & kAlreadyReported) != 0 || is_among(site, state().discarded_reads)) return {};

  if (const std::optional<Trial>& trial = state().trial) {
    if (!is_among(site, trial->reads)) return {};
    std::vector<uint8_t> garbage(bytes.data, bytes.data + size);
    for (uint64_t byte = 0; byte < size; ++byte) {
      if (reasons_of(bytes.undefined[byte]) != 0) garbage[byte] = garbage_byte(trial->garbage, address.at + byte);
    }
    return garbage;
  }

  if (count_repeat(Fault::UndefinedValue, {site})) return {};
  if (!is_among(site, state().undefined_reads)) state().undefined_reads.push_back(site);
  const uint64_t offset = region != nullptr ? address.at - region->begin : address.at;
  const char* memory = region != nullptr ? region->name.c_str() : name_of(address.space);
  add_finding(Fault::UndefinedValue, {site},
              format("%s reads an undefined value at byte %" PRIu64 " of %s, and the kernel uses it. It comes from %s.",
                     state().sites.call(site), offset, memory, describe_undefined(reasons)));
  return {};
}

void excuse_discarded_reads() {
  const std::vector<Site> reads = state().undefined_reads;
  if (reads.empty() || !can_run_again()) return;
  // Garbage can make a loop endless. A trial that runs much longer than the launch did has shown its effect.
  const uint64_t budget = std::exchange(state().launch.step_budget, 2 * state().most_steps);
  state().discarded_reads = without_effect(reads);
  state().launch.step_budget = budget;
  run_again();
}

void note_defined_data(const void* data, uint64_t size) {
  for (uint64_t offset = 0; offset + sizeof(kUnsetPattern) <= size; offset += sizeof(kUnsetPattern)) {
    if (memcmp(static_cast<const uint8_t*>(data) + offset, &kUnsetPattern, sizeof(kUnsetPattern)) == 0)
      state().has_pattern_in_data = true;
  }
}

void report_unset_variable() {
  if (state().has_pattern_in_data) return;
  report(Fault::UndefinedValue, "This comparison uses a variable or a member that was never given a value.");
}

}  // namespace ascend_sim::machine
