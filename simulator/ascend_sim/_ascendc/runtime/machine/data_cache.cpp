// The data cache, through which the scalar unit reaches GM.
//
// Values go straight to memory. The cache only records what a device might have kept back, or read too early.
#include <cinttypes>
#include <cstring>

#include "state.h"

namespace ascend_sim::machine {
namespace {

// Returns the first of the chosen bytes that has changed in GM since the line was loaded, or 0.
uint64_t find_changed(uint64_t line, const CacheLine& cached, uint64_t chosen) {
  for (chosen &= ~cached.dirty; chosen != 0; chosen &= chosen - 1) {
    const int byte = __builtin_ctzll(chosen);
    if (cached.bytes[byte] != *reinterpret_cast<const uint8_t*>(line + byte)) return line + byte;
  }
  return 0;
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
  const uint64_t rest = bytes_of_line(line, region.begin, region.begin + region.size) & ~cached.dirty;
  const size_t earlier_findings = state().findings.size();
  record_line(line, cached, Use::WriteBack, rest);
  record_line(line, cached, Use::Write, cached.dirty);

  const uint64_t changed = find_changed(line, cached, rest);
  if (changed == 0 || state().findings.size() > earlier_findings) return;
  const uint64_t offset = changed - region.begin;
  const std::string message = format(
      "This scalar write shares a cache line with byte %" PRIu64
      " of %s, which has changed since the core loaded the line at {1}. "
      "A core writes back all 64 bytes of a line, so that change can be lost. Call DataCacheCleanAndInvalid sooner.",
      offset, region.name.c_str());
  const std::vector<Site> sites = {cached.written_at, cached.loaded_at};
  add_finding({Fault::SharedCacheLine, message, sites, running().index, region.index, offset});
}

// Writes a line back because the kernel says so. Another core may then be polling it.
void flush(uint64_t line, const CacheLine& cached) {
  if (cached.dirty == 0) return;
  write_back(line, cached);
  Post post{scalar_access(cached.written_at, Use::Write, true), cached.dirty, cached.were_undefined};
  memcpy(post.old_bytes, cached.bytes, kCacheLine);
  add_post(line, std::move(post), cached.complete_when_written);
}

CacheLine& load_line(uint64_t line, Region& region, Site site) {
  const auto [place, is_new] = running().data_cache.try_emplace(line);
  CacheLine& cached = place->second;
  if (!is_new && cached.region == &region) return cached;

  // Two views of one tensor can share a line. The cache holds it for one of them at a time.
  if (!is_new) write_back(line, cached);
  const uint64_t begin = std::max(line, region.begin);
  const uint64_t end = std::min(line + kCacheLine, region.begin + region.size);
  cached = {{}, &region, site, site, ++running().fetches};
  note_global_access(line, false);
  memcpy(cached.bytes + (begin - line), reinterpret_cast<const void*>(begin), end - begin);
  return cached;
}

// The order of the lines decides the order of findings, so it must not depend on their hashes.
std::map<uint64_t, CacheLine> take_dirty_lines() {
  std::map<uint64_t, CacheLine> dirty_lines;
  for (const auto& [line, cached] : running().data_cache) {
    if (cached.dirty != 0) dirty_lines[line] = cached;
  }
  running().data_cache.clear();
  return dirty_lines;
}

}  // namespace

void read_through_cache(Region& region, uint64_t begin, uint64_t end, Site site) {
  for (uint64_t line = line_of(begin); line < end; line += kCacheLine) {
    const CacheLine& cached = load_line(line, region, site);
    const uint64_t changed = find_changed(line, cached, bytes_of_line(line, begin, end));
    if (changed == 0) continue;
    const uint64_t offset = changed - region.begin;
    const std::string message = format("%s may read an old value of byte %" PRIu64
                                       " of %s. The core's data cache has held that line since {1}, and the byte "
                                       "has changed in global memory. Call DataCacheCleanAndInvalid before this read.",
                                       state().sites.call(site), offset, region.name.c_str());
    add_finding({Fault::Race, message, {site, cached.loaded_at}, running().index, region.index, offset});
  }
}

uint64_t fetch_for(uint64_t address) {
  const auto place = running().data_cache.find(line_of(address));
  return place != running().data_cache.end() ? place->second.fetch : running().fetches + 1;
}

void write_through_cache(Region& region, uint64_t begin, uint64_t end, Site site) {
  for (uint64_t line = line_of(begin); line < end; line += kCacheLine) {
    CacheLine& cached = load_line(line, region, site);
    const uint64_t chosen = bytes_of_line(line, begin, end);
    if (*region.undefined_at(begin) != 0) cached.were_undefined |= chosen;
    cached.dirty |= chosen;
    cached.written_at = site;
    cached.complete_when_written = running().complete_in_gm();
  }
}

void write_back_data_cache() {
  for (const auto& [line, cached] : take_dirty_lines()) write_back(line, cached);
}

}  // namespace ascend_sim::machine

namespace ascend_sim {
using namespace machine;

void flush_data_cache(uint64_t address, bool is_whole_cache) {
  if (is_whole_cache) {
    for (const auto& [line, cached] : take_dirty_lines()) flush(line, cached);
  } else if (const auto entry = running().data_cache.extract(line_of(address))) {
    flush(entry.key(), entry.mapped());
  }
  complete_scalar_writes_to_gm();
  count_possible_poll();
}

void complete_scalar_writes_to_gm() { running().last_tick_in_gm = running().issued[kS]++; }

}  // namespace ascend_sim
