#include "history.h"

namespace ascend_sim::machine {
namespace {

// From this length on, a core's scalar reads of one granule share a record, and so a line.
constexpr size_t kCrowded = 16;
// From this length on, the oldest access is dropped. That can lose a race, but cannot invent one.
constexpr size_t kLongest = 192;

bool changes_bytes(Use use) { return use != Use::Read && use != Use::WriteBack; }

bool conflict(Use earlier, Use later) {
  if (earlier == Use::Atomic && later == Use::Atomic) return false;
  return changes_bytes(earlier) || changes_bytes(later);
}

bool stores(Use use) { return use == Use::Write || use == Use::CachedWrite; }

bool on_same_pipe(const Access& one, const Access& other) { return one.core == other.core && one.lane == other.lane; }

// Says whether every race with the earlier access would also be a race with the later one.
bool supersedes(const Access& later, const Access& earlier, bool is_contested) {
  // If two unordered writes store the same values, either may still be the one that comes last.
  if (is_contested && stores(earlier.use)) return is_ordered(earlier, later, Space::GM);
  if (stores(later.use)) return true;
  return later.use == earlier.use && on_same_pipe(earlier, later);
}

bool can_merge(const Access& earlier, const Access& later, bool is_crowded) {
  if (!on_same_pipe(earlier, later) || earlier.tick != later.tick || earlier.use != later.use) return false;
  return earlier.site == later.site || (is_crowded && later.use == Use::Read);
}

// Adds an access to a history, and takes out what it makes needless.
void append(std::vector<Access>& accesses, Access access, bool is_contested) {
  const bool is_crowded = accesses.size() >= kCrowded;
  const uint32_t touched = access.mask;
  size_t kept = 0;
  for (Access earlier : accesses) {
    if (can_merge(earlier, access, is_crowded)) {
      access.mask |= earlier.mask;
      continue;
    }
    if (supersedes(access, earlier, is_contested)) earlier.mask &= ~touched;
    if (earlier.mask != 0) accesses[kept++] = earlier;
  }
  accesses.resize(kept);

  if (kept >= kLongest) {
    // The first is often the write that all the others follow, so it stays.
    accesses.erase(accesses.begin() + 1);
  }
  accesses.push_back(access);
}

// Returns the mask of the bytes from `first` up to `end` of a granule.
uint32_t mask_of(uint64_t first, uint64_t end) { return (uint64_t{1} << end) - (uint64_t{1} << first); }

}  // namespace

void Histories::start_operand() {
  ++operand_;
  for (uint32_t cell : unused_) {
    History& history = histories_[cell];
    if (history.users != 0 || history.is_free) continue;
    history.is_free = true;
    free_.push_back(cell);
  }
  unused_.clear();
}

void Histories::record(const Recording& recording, uint64_t offset, uint64_t size) {
  const uint64_t end = offset + size;
  uint64_t granule = offset / kGranule;
  if (offset % kGranule != 0) {
    const uint64_t head_end = std::min(end - granule * kGranule, kGranule);
    record_granules(recording, granule, 1, mask_of(offset % kGranule, head_end));
    ++granule;
  }
  const uint64_t last = end / kGranule;
  if (granule < last) record_granules(recording, granule, last - granule, kWholeGranule);
  if (granule <= last && end % kGranule != 0) record_granules(recording, last, 1, mask_of(0, end % kGranule));
}

void Histories::record_granules(const Recording& recording, uint64_t first, uint64_t count, uint32_t mask) {
  uint32_t* const cells = recording.cells;
  const uint64_t end = first + count;
  const bool is_whole = mask == kWholeGranule;
  for (uint64_t granule = first; granule < end;) {
    const uint32_t cell = cells[granule];
    Step step = histories_[cell].steps[is_whole];
    if (step.operand != operand_ || step.mask != mask) {
      step = take_step(recording, cell, mask, granule);
      histories_[cell].steps[is_whole] = step;
    }

    const uint64_t start = granule;
    while (granule < end && cells[granule] == cell) cells[granule++] = step.next;
    if (step.is_contested) note_contests(recording, cell, mask, start, granule);
    histories_[step.next].users += granule - start;
    release(cell, granule - start);
  }
}

// Checks the operand against a history, and makes the history that follows.
Histories::Step Histories::take_step(const Recording& recording, uint32_t cell, uint32_t mask, uint64_t granule) {
  Access access = recording.access;
  access.mask = mask;
  Step step{operand_, mask, allocate()};

  // The newest comes first, because what orders it often orders the older ones too.
  const std::vector<Access>& accesses = histories_[cell].accesses;
  for (size_t index = accesses.size(); index-- > 0;) {
    const Access& earlier = accesses[index];
    const uint32_t shared = earlier.mask & mask;
    if (shared == 0 || !conflict(earlier.use, access.use)) continue;
    if (is_ordered(earlier, access, recording.space) || order_by_auto_sync(earlier, access)) continue;
    if (recording.contests != nullptr && stores(earlier.use) && stores(access.use)) {
      step.is_contested = true;
    } else {
      report_race(earlier, access, recording.space, recording.region, granule * kGranule + __builtin_ctz(shared));
    }
  }

  histories_[step.next].accesses = accesses;
  append(histories_[step.next].accesses, access, step.is_contested);
  return step;
}

void Histories::note_contests(const Recording& recording, uint32_t cell, uint32_t mask, uint64_t first, uint64_t end) {
  const std::vector<Access>& accesses = histories_[cell].accesses;
  for (size_t index = accesses.size(); index-- > 0;) {
    Access earlier = accesses[index];
    earlier.mask &= mask;
    if (earlier.mask == 0 || !stores(earlier.use) || is_ordered(earlier, recording.access, recording.space)) continue;
    mask &= ~earlier.mask;  // One contest for each byte is enough.
    for (uint64_t granule = first; granule < end; ++granule) {
      recording.contests->push_back({granule * kGranule, earlier});
    }
  }
}

void Histories::forget(uint32_t* cells, uint64_t count) {
  for (uint64_t granule = 0; granule < count;) {
    const uint32_t cell = cells[granule];
    const uint64_t start = granule;
    while (granule < count && cells[granule] == cell) cells[granule++] = 0;
    release(cell, granule - start);
  }
}

uint32_t Histories::allocate() {
  if (free_.empty()) {
    histories_.emplace_back();
    return histories_.size() - 1;
  }
  const uint32_t cell = free_.back();
  free_.pop_back();
  histories_[cell].is_free = false;
  return cell;
}

void Histories::release(uint32_t cell, uint64_t count) {
  if (cell == 0) return;
  histories_[cell].users -= count;
  if (histories_[cell].users == 0) unused_.push_back(cell);
}

}  // namespace ascend_sim::machine
