// Accesses by the scalar unit: GetValue, SetValue and raw pointers, and the data cache that they use for GM.
//
// Values go straight to memory. The cache only records what a device might have kept back, or read too early.
#include <link.h>

#include <cinttypes>
#include <cstring>

#include "state.h"

namespace ascend_sim::machine {
namespace {

constexpr int64_t kStepsPerAccess = 30;

Access scalar_access(Site site, Use use, bool is_raw) {
  now.steps_left -= kStepsPerAccess;
  return {running().index, running().issued[kS], site, 0, kS, use, is_raw};
}

// Returns a bit for each byte of a line that is from `begin` up to `end`.
uint64_t bytes_of_line(uint64_t line, uint64_t begin, uint64_t end) {
  const uint64_t first = std::max(begin, line) - line;
  const uint64_t last = std::min(end, line + kCacheLine) - line - 1;
  return (~uint64_t{0} << first) & (~uint64_t{0} >> (63 - last));
}

uint64_t bytes_in_region(uint64_t line, const Region& region) {
  return bytes_of_line(line, region.begin, region.begin + region.size);
}

// Returns the first of the chosen bytes that has changed in GM since the line was loaded, or 0.
uint64_t find_changed(uint64_t line, const CacheLine& cached, uint64_t chosen) {
  for (chosen &= ~cached.dirty; chosen != 0; chosen &= chosen - 1) {
    const int byte = __builtin_ctzll(chosen);
    if (cached.bytes[byte] != *reinterpret_cast<const uint8_t*>(line + byte)) return line + byte;
  }
  return 0;
}

CacheLine& load_line(uint64_t line, Region& region, Site site) {
  const auto [place, is_new] = running().data_cache.try_emplace(line);
  CacheLine& cached = place->second;
  if (is_new || cached.region != &region) {
    const uint64_t begin = std::max(line, region.begin);
    const uint64_t end = std::min(line + kCacheLine, region.begin + region.size);
    cached = {{}, &region, site, site};
    note_global_access(line, false);
    memcpy(cached.bytes + (begin - line), reinterpret_cast<const void*>(begin), end - begin);
  }
  return cached;
}

void use_data_cache(Region& region, uint64_t begin, uint64_t end, Site site, bool is_write) {
  for (uint64_t line = begin / kCacheLine * kCacheLine; line < end; line += kCacheLine) {
    CacheLine& cached = load_line(line, region, site);
    const uint64_t chosen = bytes_of_line(line, begin, end);
    if (is_write) {
      cached.dirty |= chosen;
      cached.written_at = site;
    } else if (const uint64_t changed = find_changed(line, cached, chosen)) {
      const std::string message =
          format("%s may read an old value of byte %" PRIu64
                 " of %s. The core's data cache has held that line since {1}, and the byte "
                 "has changed in global memory. Call DataCacheCleanAndInvalid before this read.",
                 state().sites.call(site), changed - region.begin, region.name.c_str());
      add_finding(
          {Fault::Race, message, {site, cached.loaded_at}, running().index, region.index, changed - region.begin});
    }
  }
}

void record_line(uint64_t line, const CacheLine& cached, Use use, uint64_t chosen) {
  Region& region = *cached.region;
  Histories& histories = state().histories;
  histories.start_operand();
  // These bytes were checked when they entered the cache, so a contest for them is no news.
  std::vector<Contest> ignored;
  const Recording recording{scalar_access(cached.written_at, use, true), Space::GM, region.cells, region.index,
                            &ignored};
  for (uint64_t half_line = 0; half_line < 2; ++half_line) {
    const uint32_t mask = chosen >> (half_line * kGranule);
    if (mask != 0) histories.record_granules(recording, (line - region.origin) / kGranule + half_line, 1, mask);
  }
}

void write_back(uint64_t line, const CacheLine& cached) {
  if (cached.dirty == 0) return;
  const Region& region = *cached.region;
  const uint64_t rest = bytes_in_region(line, region) & ~cached.dirty;
  const size_t earlier_findings = state().findings.size();
  record_line(line, cached, Use::WriteBack, rest);
  record_line(line, cached, Use::Write, cached.dirty);

  const uint64_t changed = find_changed(line, cached, rest);
  if (changed == 0 || state().findings.size() > earlier_findings) return;
  const std::string message = format(
      "This scalar write shares a cache line with byte %" PRIu64
      " of %s, which has changed since the core loaded the line at {1}. "
      "A core writes back all 64 bytes of a line, so that change can be lost. Call DataCacheCleanAndInvalid sooner.",
      changed - region.begin, region.name.c_str());
  add_finding({Fault::SharedCacheLine,
               message,
               {cached.written_at, cached.loaded_at},
               running().index,
               region.index,
               changed - region.begin});
}

// A scalar value decides addresses and branches, and the simulator cannot follow it there. So reading it is the use.
void check_defined(const uint8_t* undefined, uint64_t size, Site site, const Address& address, const Region* region) {
  uint8_t reasons = 0;
  bool is_partly_defined = false;
  for (uint64_t byte = 0; byte < size; ++byte) {
    reasons |= reasons_of(undefined[byte]);
    is_partly_defined |= reasons_of(undefined[byte]) == 0;
  }
  // What is larger than a number is a struct, and may have padding.
  if (reasons == 0 || (reasons & kAlreadyReported) != 0 || (size > 8 && is_partly_defined)) return;
  if (count_repeat(Fault::UndefinedValue, {site})) return;
  const uint64_t offset = region != nullptr ? address.at - region->begin : address.at;
  add_finding(
      Fault::UndefinedValue, {site},
      format("%s reads an undefined value at byte %" PRIu64 " of %s. It comes from %s.", state().sites.call(site),
             offset, region != nullptr ? region->name.c_str() : name_of(address.space), describe_undefined(reasons)));
}

// The value is null if the kernel's own code makes the access, after this check.
struct ScalarAccess {
  const char* call;
  bool is_write;
  void* value;
  uint64_t size;
  bool uses_cache = true;
};

void transfer(const ScalarAccess& scalar, Bytes bytes) {
  if (scalar.is_write) memset(bytes.undefined, 0, scalar.size);
  if (scalar.value == nullptr) return;
  memcpy(scalar.is_write ? bytes.data : scalar.value, scalar.is_write ? scalar.value : bytes.data, scalar.size);
}

void access_scalar_on_chip(const Address& address, const ScalarAccess& scalar) {
  const Site site = state().sites.here(scalar.call);
  OnChipMemory& memory = check_on_chip(address, {0, static_cast<int64_t>(scalar.size)}, site, scalar.is_write);
  const Access access = scalar_access(site, scalar.is_write ? Use::Write : Use::Read, scalar.value == nullptr);
  state().histories.start_operand();
  state().histories.record({access, address.space, memory.cells}, address.at, scalar.size);
  if (!scalar.is_write) check_defined(memory.undefined + address.at, scalar.size, site, address, nullptr);
  transfer(scalar, {memory.data + address.at, memory.undefined + address.at});
}

void access_scalar_in_gm(const Address& address, const ScalarAccess& scalar) {
  const Site site = state().sites.here(scalar.call);
  const uint64_t end = address.at + scalar.size;
  Region* region = state().global_memory.intended_by(address);
  if (region == nullptr || !region->contains(address.at) || !region->contains(end - 1)) {
    report_outside_region(region, address.at, end, site, scalar.is_write);
    if (scalar.value == nullptr) end_launch();
    if (!scalar.is_write) memset(scalar.value, 0, scalar.size);
    return;
  }

  Use use = Use::Read;
  if (scalar.is_write) use = scalar.uses_cache ? Use::CachedWrite : Use::Write;
  if (scalar.is_write || !scalar.uses_cache) note_global_access(address.at, scalar.is_write);
  region->was_read_back |= !scalar.is_write && region->description.written && reads_own_write(*region, address.at);
  region->description.written |= scalar.is_write;
  region->prepare(address.at, scalar.size);

  std::vector<Contest> contests;
  const Access access = scalar_access(site, use, scalar.value == nullptr);
  if (!scalar.uses_cache && scalar.size <= sizeof(uint64_t)) {
    if (scalar.is_write) post_flag(address.at, scalar.size, access);
    if (!scalar.is_write && poll_flag(address.at, scalar.value, scalar.size, access, *region)) return;
  }
  const Recording recording{access, Space::GM, region->cells, region->index,
                            scalar.value != nullptr ? &contests : nullptr};
  state().histories.start_operand();
  state().histories.record(recording, address.at - region->origin, scalar.size);
  if (scalar.uses_cache) use_data_cache(*region, address.at, end, site, scalar.is_write);
  if (!scalar.is_write) check_defined(region->undefined_at(address.at), scalar.size, site, address, region);

  const std::vector<uint8_t> contested_bytes = save_contested(contests, *region);
  transfer(scalar, {reinterpret_cast<uint8_t*>(address.at), region->undefined_at(address.at)});
  settle_contests(contests, contested_bytes, access, *region);
}

void access_scalar(const Address& address, const ScalarAccess& scalar) {
  (address.space == Space::GM ? access_scalar_in_gm : access_scalar_on_chip)(address, scalar);
}

// Says whether an address is in a constant or a global variable of some library.
bool is_static(uint64_t address) {
  static std::vector<Extent> segments;
  const auto is_known = [&] {
    const auto holds = [&](Extent segment) {
      return int64_t(address) >= segment.begin && int64_t(address) < segment.end;
    };
    return std::any_of(segments.begin(), segments.end(), holds);
  };
  if (is_known()) return true;

  const auto add_segment = [](dl_phdr_info* library, size_t, void* wanted) {
    for (int index = 0; index < library->dlpi_phnum; ++index) {
      const auto& header = library->dlpi_phdr[index];
      const uint64_t begin = library->dlpi_addr + header.p_vaddr;
      if (header.p_type != PT_LOAD || *static_cast<uint64_t*>(wanted) - begin >= header.p_memsz) continue;
      segments.push_back({int64_t(begin), int64_t(begin + header.p_memsz)});
      return 1;
    }
    return 0;
  };
  return dl_iterate_phdr(add_segment, &address) != 0;
}

}  // namespace

void access_through_pointer(uint64_t pointer, uint64_t size, bool is_write) {
  if (size == 0) return;
  const ScalarAccess scalar = {"A raw pointer", is_write, nullptr, size};
  if (state().global_memory.find_known(pointer) != nullptr)
    return access_scalar_in_gm({Space::GM, pointer, pointer}, scalar);
  if (const Address on_chip = find_on_chip(pointer); on_chip.space != Space::None)
    return access_scalar_on_chip(on_chip, scalar);
  if (!is_static(pointer)) return access_scalar_in_gm({Space::GM, pointer, pointer}, scalar);

  if (!is_write) return;
  auto* variable = reinterpret_cast<uint8_t*>(pointer);
  for (uint64_t byte = 0; byte < size; ++byte) state().first_values.try_emplace(variable + byte, variable[byte]);
}

void write_back_data_cache() {
  // The order of the lines decides the order of findings, so it must not depend on their hashes.
  std::map<uint64_t, const CacheLine*> dirty_lines;
  for (const auto& [line, cached] : running().data_cache) {
    if (cached.dirty != 0) dirty_lines[line] = &cached;
  }
  for (const auto& [line, cached] : dirty_lines) write_back(line, *cached);
  running().data_cache.clear();
}

}  // namespace ascend_sim::machine

namespace ascend_sim {
using namespace machine;

void read_scalar(const Address& address, void* value, size_t size) {
  access_scalar(address, {"GetValue", false, value, size});
}

void write_scalar(const Address& address, const void* value, size_t size) {
  access_scalar(address, {"SetValue", true, const_cast<void*>(value), size});
}

void read_past_cache(const void* pointer, void* value, size_t size) {
  access_scalar(address_of(pointer, Space::GM), {"ReadGmByPassDCache", false, value, size, false});
}

void write_past_cache(void* pointer, const void* value, size_t size) {
  access_scalar(address_of(pointer, Space::GM), {"WriteGmByPassDCache", true, const_cast<void*>(value), size, false});
}

void flush_data_cache(uint64_t address, bool is_whole_cache) {
  if (is_whole_cache) write_back_data_cache();
  const auto place = running().data_cache.find(address / kCacheLine * kCacheLine);
  if (place != running().data_cache.end()) {
    write_back(place->first, place->second);
    running().data_cache.erase(place);
  }
  complete_scalar_writes_to_gm();
}

}  // namespace ascend_sim
