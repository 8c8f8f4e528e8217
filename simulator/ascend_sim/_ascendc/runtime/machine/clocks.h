// Vector clocks: which instructions are sure to be complete at some point of a kernel.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "ascendc/machine.h"

namespace ascend_sim::machine {

// The pipes of a core, numbered without gaps so that they can index arrays.
enum Lane : uint8_t { kS, kV, kM, kMte1, kMte2, kMte3, kFix, kLaneCount };

inline Lane lane_of(Pipe pipe) { return pipe == Pipe::FIX ? kFix : static_cast<Lane>(pipe); }

inline const char* name_of(Lane lane) {
  static const char* const kNames[] = {"S", "V", "M", "MTE1", "MTE2", "MTE3", "FIX"};
  return kNames[lane];
}

// Each pipe numbers its instructions from 1. A clock holds, for each pipe of one core, the last that is complete.
struct Clock {
  uint32_t ticks[kLaneCount] = {};
  uint32_t early_waits = 0;  // A bit for each WaitFlag before this point whose SetFlag has not been issued yet.

  void join(const Clock& other) {
    for (int lane = 0; lane < kLaneCount; ++lane) ticks[lane] = std::max(ticks[lane], other.ticks[lane]);
    early_waits |= other.early_waits;
  }
};

// The clocks of several cores. Most kernels never hear of another core, so only those that were heard of are kept.
class Knowledge {
 public:
  // Returns null if nothing is known of the core.
  const Clock* of(uint32_t core) const {
    const size_t index = position(core);
    const bool is_known = index < entries_.size() && entries_[index].core == core;
    return is_known ? &entries_[index].clock : nullptr;
  }

  void join(uint32_t core, const Clock& clock) {
    const size_t index = position(core);
    if (index == entries_.size() || entries_[index].core != core) entries_.insert(entries_.begin() + index, {core, {}});
    entries_[index].clock.join(clock);
  }

  void join(const Knowledge& other) {
    for (const Entry& entry : other.entries_) join(entry.core, entry.clock);
  }

 private:
  struct Entry {
    uint32_t core;
    Clock clock;
  };

  size_t position(uint32_t core) const {
    const auto is_before = [](const Entry& entry, uint32_t wanted) { return entry.core < wanted; };
    return std::lower_bound(entries_.begin(), entries_.end(), core, is_before) - entries_.begin();
  }

  std::vector<Entry> entries_;  // Sorted by core.
};

}  // namespace ascend_sim::machine
