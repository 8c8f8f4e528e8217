// What has happened to each byte of memory, as far as a later access could race with it.
//
// Memory is split into granules of 32 bytes. Each has a cell, which holds the number of a history. One instruction
// touches thousands of granules that mostly share a few histories. So it checks each history once, and remembers
// which history follows it. For each further granule it only replaces a number.
#pragma once

#include <cstdint>
#include <vector>

#include "clocks.h"

namespace ascend_sim::machine {

constexpr uint64_t kGranule = 32;
constexpr uint32_t kWholeGranule = 0xffffffff;

// Returns a hash with one more number in it.
constexpr uint64_t mixed(uint64_t hash, uint64_t number) {
  hash = (hash ^ number) * 0x9e3779b97f4a7c15 + 1;
  return hash ^ hash >> 32;
}

// A chain of calls in the kernel, with the name of the call at its end. See findings.h.
using Site = uint32_t;

enum class Use : uint8_t {
  Read,
  Write,
  Atomic,
  CachedWrite,  // A scalar write to GM that is still in its core's data cache.
  WriteBack,    // The rest of a cache line that is written back. It puts back the values that it once read.
};

struct Access {
  uint32_t core;
  uint32_t tick;
  Site site;
  uint32_t mask;  // The bytes of the granule.
  Lane lane;
  Use use;
  bool is_raw;  // It goes through a raw pointer, which auto-sync does not see.
};

// Bytes that two unordered accesses both write. That is harmless if they write the same values.
struct Contest {
  uint64_t offset;  // Of the granule.
  Access earlier;   // Its mask holds only the contested bytes.
};

// One operand of an instruction, while it is being recorded.
struct Recording {
  Access access;
  Space space;
  uint32_t* cells;
  int32_t region = -1;                       // In GM.
  std::vector<Contest>* contests = nullptr;  // If this is null, a contest is reported at once.
};

class Histories {
 public:
  // Starts an operand. The calls of `record` that follow must all be for it.
  void start_operand();

  // Records the bytes from `offset` to `offset + size`, and reports their races.
  void record(const Recording& recording, uint64_t offset, uint64_t size);

  // Records the same bytes of each of `count` granules.
  void record_granules(const Recording& recording, uint64_t first, uint64_t count, uint32_t mask);

  // Empties cells that are no longer needed.
  void forget(uint32_t* cells, uint64_t count);

  const std::vector<Access>& accesses(uint32_t cell) const { return histories_[cell].accesses; }

 private:
  // What became of a history when the present operand met it.
  struct Step {
    uint64_t operand = 0;
    uint32_t mask = 0;
    uint32_t next = 0;
    bool is_contested = false;
  };

  struct History {
    std::vector<Access> accesses;  // The oldest is first.
    int64_t users = 0;
    Step steps[2];  // For a part of a granule, and for a whole one.
    bool is_free = false;
  };

  Step take_step(const Recording& recording, uint32_t cell, uint32_t mask, uint64_t granule);
  void note_contests(const Recording& recording, uint32_t cell, uint32_t mask, uint64_t first, uint64_t end);
  uint32_t allocate();
  void release(uint32_t cell, uint64_t count);

  std::vector<History> histories_{1};  // History 0 is the empty one.
  std::vector<uint32_t> free_;
  std::vector<uint32_t> unused_;  // A step of the present operand may still lead to these.
  uint64_t operand_ = 0;
};

// Says whether an earlier access is sure to be complete when a later one, by the running core, starts.
bool is_ordered(const Access& earlier, const Access& later, Space space);

// Orders two accesses if auto-sync would, and says whether it did.
bool order_by_auto_sync(const Access& earlier, const Access& later);

void report_race(const Access& earlier, const Access& later, Space space, int32_t region, uint64_t offset);

}  // namespace ascend_sim::machine
