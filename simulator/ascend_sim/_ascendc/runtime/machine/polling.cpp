// Flags in GM that one core sets with WriteGmByPassDCache, and another polls with ReadGmByPassDCache.
//
// A read that nothing orders after such a write first gets the old value, as it might on a device. A kernel that polls
// then reads again at the same line. It gets the new value, and is ordered after the writer. Any other read is a race.
#include <cstring>

#include "state.h"

namespace ascend_sim::machine {
namespace {

// The addresses and lines at which the running core has got an old value, each with the race that this is so far.
using OldReads = std::map<std::pair<uint64_t, Site>, Finding>;

}  // namespace

void post_flag(uint64_t address, uint64_t size, const Access& write) {
  Core& core = running();
  PostedFlag& flag = state().posted_flags[address];
  // A core that has polled a flag may reset it.
  const bool has_seen_it = std::find(flag.readers.begin(), flag.readers.end(), write.core) != flag.readers.end();
  const std::optional<uint32_t> seen_writer = has_seen_it ? std::optional<uint32_t>(flag.write.core) : std::nullopt;
  flag = {write, size, 0, core.others};
  flag.seen_writer = seen_writer;
  memcpy(&flag.old_value, reinterpret_cast<const void*>(address), size);
  Clock complete = core.known[kS];
  complete.ticks[kS] = std::max(complete.ticks[kS], core.complete_in_gm);
  flag.knowledge.join(core.index, complete);
}

bool poll_flag(uint64_t address, void* value, uint64_t size, const Access& read, const Region& region) {
  const auto posted = state().posted_flags.find(address);
  if (posted == state().posted_flags.end()) return false;
  PostedFlag& flag = posted->second;
  if (flag.size != size || is_ordered(flag.write, read, Space::GM)) return false;

  OldReads& old_reads = part_of_core<OldReads>();
  if (old_reads.count({address, read.site}) != 0) {
    // A loop may also have a first read before it.
    old_reads.erase(old_reads.lower_bound({address, 0}), old_reads.lower_bound({address + 1, 0}));
    learn(flag.knowledge);
    flag.readers.push_back(read.core);
  }
  if (std::find(flag.readers.begin(), flag.readers.end(), read.core) != flag.readers.end()) {
    memcpy(value, reinterpret_cast<const void*>(address), size);
    return true;
  }

  const std::string message = format(
      "ReadGmByPassDCache reads %s, which %s writes at {1}. Nothing orders the two cores, and the read is not "
      "repeated until the value changes.",
      region.name.c_str(), name_of_core(flag.write.core).c_str());
  const Finding race = {Fault::Race, message,      {read.site, flag.write.site},
                        read.core,   region.index, address - region.begin};
  old_reads.try_emplace({address, read.site}, race);
  memcpy(value, &flag.old_value, size);
  return true;
}

void check_polls_at_end() {
  for (const auto& [read, race] : part_of_core<OldReads>()) add_finding(race);
}

}  // namespace ascend_sim::machine

void ascend_sim::complete_scalar_writes_to_gm() {
  machine::Core& core = machine::running();
  core.complete_in_gm = core.issued[machine::kS]++;
}
