// Decides whether two accesses are ordered, and explains a race with what would order them.
#include <cinttypes>
#include <cstring>

#include "state.h"

namespace ascend_sim::machine {
namespace {

const char* verb_of(Use use) {
  switch (use) {
    case Use::Read:
      return "reads";
    case Use::Atomic:
      return "updates";
    default:
      return "writes";
  }
}

std::string describe_place(Space space, const Region* region, uint64_t offset) {
  if (region == nullptr) return format("byte %" PRIu64 " of %s", offset, name_of(space));
  return format("byte %" PRIu64 " of %s", offset, region->name.c_str());
}

std::string advise_on_pipes(Lane from, Lane to) {
  if (from == to)
    return format("Instructions of one pipe may overlap. Put PipeBarrier<PIPE_%s>() between them.", name_of(from));
  return format(
      "Nothing orders them. Put SetFlag<HardEvent::%s_%s> after the access on %s, "
      "and the same WaitFlag before the one on %s.",
      name_of(from), name_of(to), name_of(from), name_of(to));
}

// Says whether a vector core has asked its cube core for the access. See matmul_server.h.
bool is_matmul_request(const Access& access) {
  return access.lane == kFix && access.core % state().cores_per_block() >= state().launch.cubes_per_block;
}

std::string describe_call(const Access& access) {
  const char* call = state().sites.call(access.site);
  return is_matmul_request(access) ? format("%s, on the cube core,", call)
                                   : format("%s on pipe %s", call, name_of(access.lane));
}

std::string advise_on_cores(const Access& earlier, const Access& later) {
  const uint32_t per_block = state().cores_per_block();
  const uint32_t cubes = state().launch.cubes_per_block;
  if (earlier.core / per_block != later.core / per_block) {
    return "Nothing orders the two cores. Give each its own bytes, or put SyncAll between the two accesses.";
  }
  const bool are_both_vectors = earlier.core % per_block >= cubes && later.core % per_block >= cubes;
  const char* pipe = earlier.lane == kS ? "MTE3" : name_of(earlier.lane);
  return format(
      "Nothing orders the two cores. If the access at {1} is meant to come first, put CrossCoreSetFlag<%d, PIPE_%s> "
      "after it, and CrossCoreWaitFlag before this one.",
      are_both_vectors ? 1 : 2, pipe);
}

// A copy that repeats an earlier one exactly writes the same bytes. So their order does not matter.
bool are_the_same_copy(const Access& earlier, const Access& later) {
  const std::vector<uint64_t>& copies = running().plain_copies[later.lane];
  return later.tick < copies.size() && copies[later.tick] != 0 && copies[later.tick] == copies[earlier.tick];
}

Fault kind_of_race(const Access& earlier, const Access& later) {
  if (earlier.use == Use::WriteBack || later.use == Use::WriteBack) return Fault::SharedCacheLine;
  return earlier.core == later.core ? Fault::PipeRace : Fault::Race;
}

std::string describe_shared_line(const Access& earlier, const Access& later, const std::string& place) {
  const std::string writer = name_of_core(earlier.core);
  const char* advice =
      "A core writes back all 64 bytes of a line, so one of the two writes can be lost. "
      "Give each core whole lines, or write with DataCopyPad.";
  if (later.use == Use::WriteBack) {
    return format("This scalar write shares a cache line with %s, which %s writes at {1}. %s", place.c_str(),
                  writer.c_str(), advice);
  }
  return format("This write of %s shares a cache line with a scalar write by %s at {1}. %s", place.c_str(),
                writer.c_str(), advice);
}

std::string describe_race(const Access& earlier, const Access& later, const std::string& place) {
  const std::string first = format("%s %s %s", describe_call(later).c_str(), verb_of(later.use), place.c_str());
  const std::string other_core = earlier.core == later.core ? "" : " of " + name_of_core(earlier.core);
  const std::string second =
      format("%s%s %s at {1}", describe_call(earlier).c_str(), other_core.c_str(), verb_of(earlier.use));

  std::string advice =
      earlier.core == later.core ? advise_on_pipes(earlier.lane, later.lane) : advise_on_cores(earlier, later);
  if (is_matmul_request(earlier) && earlier.core == later.core) {
    advice = "That request is asynchronous. Wait for it first, with WaitIterateAll or WaitIterateBatch.";
  } else if (is_matmul_request(later) && earlier.core == later.core) {
    advice = "A request starts after the work of MTE3 only. " + advise_on_pipes(earlier.lane, kMte3);
  } else if (is_matmul_request(earlier)) {
    advice = "Nothing orders the two cores. Give each its own bytes, or wait for the request and then order them.";
  }
  if (earlier.use == Use::CachedWrite && (later.use == Use::Read || earlier.core == later.core)) {
    advice = "That write may still be in its core's data cache. Call DataCacheCleanAndInvalid after it.";
    if (earlier.core != later.core) advice += " Then order the two cores.";
  }
  return first + ", which " + second + ". " + advice;
}

}  // namespace

bool is_ordered(const Access& earlier, const Access& later, Space space) {
  const Core& core = running();
  const bool is_same_core = earlier.core == later.core;
  if (earlier.use == Use::CachedWrite) return is_same_core && later.lane == kS;
  if (!is_same_core) {
    const Clock* clock = core.others.of(earlier.core);
    return clock != nullptr && clock->ticks[earlier.lane] >= earlier.tick;
  }

  // The scalar unit is ordered with itself. Its reads, and what it writes back to GM, are complete before it goes on.
  if (earlier.lane == kS && (later.lane == kS || earlier.use == Use::Read || space == Space::GM)) return true;
  if (earlier.lane == later.lane) {
    if (earlier.tick == later.tick) return true;
    // Shipped kernels overwrite what an earlier vector instruction reads, with no barrier.
    if (earlier.lane == kV && earlier.use == Use::Read) return true;
    if (core.follows_own_pipe || (space != Space::GM && are_the_same_copy(earlier, later))) return true;
  }
  return std::max(core.known[later.lane].ticks[earlier.lane], core.known[kS].ticks[earlier.lane]) >= earlier.tick;
}

bool order_by_auto_sync(const Access& earlier, const Access& later) {
  if (!state().launch.auto_sync || running().is_cube || earlier.core != later.core) return false;
  if (earlier.is_raw || later.is_raw || earlier.use == Use::CachedWrite || later.use == Use::WriteBack) return false;
  if (earlier.lane == kV && later.lane == kV) return true;
  if (earlier.lane != kS && later.lane != kS) return false;
  order_lanes(earlier.lane, later.lane);
  return true;
}

void report_race(const Access& earlier, const Access& later, Space space, int32_t region_index, uint64_t offset) {
  const Fault kind = kind_of_race(earlier, later);
  const std::vector<Site> sites = {later.site, earlier.site};
  const Region* region = region_index < 0 ? nullptr : &state().global_memory.regions[region_index];
  const uint64_t address = region != nullptr ? region->origin + offset : offset;
  if (earlier.core != later.core && is_ordered_by_polling(earlier, later, address)) return;
  if (count_repeat(kind, sites) || (kind == Fault::PipeRace && doubt_order())) return;

  const bool is_between_scalars = earlier.lane == kS && later.lane == kS;
  if (kind == Fault::Race && !is_between_scalars &&
      (may_be_polling(earlier.core, address) || may_be_polling(later.core, address))) {
    unsupported("waiting for another core through a flag that a copy reads or writes");
  }
  if (region != nullptr) offset = address - region->begin;
  const std::string place = describe_place(space, region, offset);
  const auto describe = kind == Fault::SharedCacheLine ? describe_shared_line : describe_race;
  add_finding({kind, describe(earlier, later, place), sites, later.core, region_index, offset});
}

std::vector<uint8_t> save_contested(const std::vector<Contest>& contests, Region& region) {
  std::vector<uint8_t> saved;
  for (const Contest& contest : contests) {
    for (uint32_t mask = contest.earlier.mask; mask != 0; mask &= mask - 1) {
      const uint64_t address = region.origin + contest.offset + __builtin_ctz(mask);
      saved.push_back(*reinterpret_cast<const uint8_t*>(address));
      saved.push_back(*region.undefined_at(address));
    }
  }
  return saved;
}

void settle_contests(const std::vector<Contest>& contests, const std::vector<uint8_t>& saved, const Access& access,
                     Region& region) {
  const uint8_t* before = saved.data();
  for (const Contest& contest : contests) {
    bool was_reported = false;
    for (uint32_t mask = contest.earlier.mask; mask != 0; mask &= mask - 1, before += 2) {
      const uint64_t offset = contest.offset + __builtin_ctz(mask);
      const bool was_undefined = before[1] != 0;
      const bool is_undefined = *region.undefined_at(region.origin + offset) != 0;
      const bool has_same_value = before[0] == *reinterpret_cast<const uint8_t*>(region.origin + offset);
      const bool is_harmless = was_undefined == is_undefined && (is_undefined || has_same_value);
      if (is_harmless || was_reported) continue;
      report_race(contest.earlier, access, Space::GM, region.index, offset);
      was_reported = true;
    }
  }
}

}  // namespace ascend_sim::machine
