#include "memory.h"

#include <stdexcept>
#include <utility>

namespace ascend::sim {
namespace {

template <class T>
void gather_as(const char* from, int64_t step, char* to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) write_as<T>(to + i * sizeof(T), read_as<T>(from + i * step));
}

void gather(const char* from, int64_t step, int size, char* to, int64_t count) {
  if (size == 1) return gather_as<uint8_t>(from, step, to, count);
  if (size == 2) return gather_as<uint16_t>(from, step, to, count);
  if (size == 4) return gather_as<uint32_t>(from, step, to, count);
  gather_as<uint64_t>(from, step, to, count);
}

char* with_room(std::vector<char>& buffer, size_t bytes) {
  if (buffer.size() < bytes) buffer.resize(bytes);
  return buffer.data();
}

}  // namespace

int Memory::add_storage(char* data, int cell_size, bool may_race, bool read_only,
                        std::shared_ptr<Unwritten> unwritten) {
  storages_.push_back({data, __builtin_ctz(cell_size), may_race, read_only, std::move(unwritten), {}, {}, {}});
  return storages_.size() - 1;
}

int64_t Memory::add_region(int storage, int64_t offset, View view) {
  if (static_cast<int64_t>(regions_.size()) == kMaxRegions) throw std::length_error("too many tensors in one launch");
  regions_.push_back({&storages_.at(storage), offset, std::move(view)});
  return origin_of(regions_.size());
}

void Memory::enter(int64_t program) {
  program_ = program;
  acquired_ = !acquirers_.empty() && acquirers_.count(program);
  turn_start_ = reuse_from_ = accesses_.size();
}

void Memory::pass_barrier() {
  for (Storage& storage : storages_) storage.writers.clear(), storage.readers.clear(), storage.rewriters.clear();
}

const Memory::Region* Memory::region_of(int64_t address) const {
  const uint64_t index = (address >> kRegionShift) - 1;
  return index < regions_.size() ? &regions_[index] : nullptr;
}

Memory::Place Memory::locate(const Site& site, int64_t address, int64_t bytes) {
  const Region* region = region_of(address);
  const int64_t offset = region ? address - origin_of(address >> kRegionShift) : 0;
  const int64_t owned = region ? region->view.owned_prefix(offset, bytes) : 0;
  if (owned < bytes) {
    observer_->report(Fault::outside, site.index, address + owned - owned % memory_size(site.kind), -1, -1);
    throw std::logic_error("an access outside a tensor was let through");
  }
  return {*region->storage, region->offset + offset, bytes, address};
}

Memory::SiteState& Memory::state_of(int site) {
  if (static_cast<size_t>(site) >= sites_.size()) sites_.resize(site + 1);
  return sites_[site];
}

Token Memory::token_for(const Site& site) {
  Token& token = state_of(site.index).token;
  if (token < reuse_from_) {
    token = accesses_.size();
    accesses_.push_back({program_, site.index, site.synchronising});
  }
  return token;
}

// Atomics order programs: what one did before an atomic comes before what another does after it has used an
// atomic's result. Which address they met on is not compared, so correct locks never give an alarm.
bool Memory::conflicts(const Site& site, Token earlier) const {
  const Access& access = accesses_[earlier];
  if (access.program == program_ || (access.synchronising && site.synchronising)) return false;
  if (!acquired_) return true;
  const auto released = released_before_.find(access.program);
  return released == released_before_.end() || earlier >= released->second;
}

void Memory::synchronise(const Site& site, bool releases) {
  if (site.observed && !acquired_) acquired_ = acquirers_.insert(program_).second;
  if (releases) released_before_[program_] = reuse_from_ = accesses_.size();
}

bool Memory::touches_hidden_lanes(const Site& site) {
  SiteState& state = state_of(site.index);
  if (state.touches_hidden_lanes < 0) state.touches_hidden_lanes = observer_->touches_hidden_lanes(site.index);
  return state.touches_hidden_lanes;
}

void Memory::warn_overlap(int rewriting_site, int64_t address, const Access& other) {
  if (!std::exchange(state_of(rewriting_site).warned_overlap, true))
    observer_->report(Fault::rewrite_overlap, rewriting_site, address, other.site, other.program);
}

void Memory::check_hidden(const Site& site, const Run& run, bool rewrites) {
  const int size = memory_size(site.kind);
  for (int64_t i = 0; i < run.count; ++i) {
    const int64_t address = run.address + i * size;
    const Region* region = region_of(address);
    const int64_t offset = region ? address - origin_of(address >> kRegionShift) : 0;
    if (!region || !region->view.spans(offset, size)) {
      if (!std::exchange(state_of(site.index).warned_outside, true))
        observer_->report(Fault::hidden_lane_outside, site.index, address, -1, -1);
    } else if (rewrites && region->storage->may_race) {
      const Place place{*region->storage, region->offset + offset, size, address};
      place.storage.writers.for_each_older(place.first_cell(), place.cells(), turn_start_, [&](int64_t, Token token) {
        if (conflicts(site, token)) warn_overlap(site.index, address, accesses_[token]);
      });
      place.storage.rewriters.set_where_untouched(place.first_cell(), place.cells(), token_for(site));
    }
  }
}

void Memory::read(const Site& site, const Place& place, int64_t lane, char* registers) {
  Storage& storage = place.storage;
  const int size = memory_size(site.kind);
  if (storage.may_race) {
    storage.writers.for_each_older(place.first_cell(), place.cells(), turn_start_, [&](int64_t cell, Token token) {
      if (conflicts(site, token))
        observer_->report(Fault::race, site.index, place.address_of(cell), accesses_[token].site,
                          accesses_[token].program);
    });
    // The first reader is enough: if that is the writing program itself, no earlier one has read.
    if (site.update == Update::none) storage.readers.set_where_untouched(place.first_cell(), place.cells(), token_for(site));
  }
  if (storage.unwritten && site.update != Update::exchange) {
    storage.unwritten->for_each(storage.data, place.offset, place.bytes, [&](int64_t at) {
      const int64_t from = std::max(at, place.offset) - place.offset;
      const int64_t to = std::min(at + storage.unwritten->element_size() - place.offset, place.bytes);
      if (unwritten_lanes.empty()) unwritten_address = place.address + from;
      for (int64_t i = from / size; i * size < to; ++i) unwritten_lanes.push_back(lane + i);
    });
  }
  to_registers(site.kind, place.data(), registers, place.bytes / size);
}

void Memory::write(const Site& site, const Place& place, const char* bytes) {
  Storage& storage = place.storage;
  const bool changes = std::memcmp(place.data(), bytes, place.bytes) != 0;
  if (changes && storage.read_only) {
    const int64_t first = std::mismatch(bytes, bytes + place.bytes, place.data()).first - bytes;
    observer_->report(Fault::read_only, site.index, place.address + first - first % memory_size(site.kind), -1, -1);
  }
  if (storage.may_race) {
    const int64_t first = place.first_cell(), cells = place.cells();
    const auto check = [&](int64_t cell, Token token) {
      if (!conflicts(site, token)) return;
      const int64_t from = std::max<int64_t>((cell << storage.cell_shift) - place.offset, 0);
      const int64_t to = std::min(((cell + 1) << storage.cell_shift) - place.offset, place.bytes);
      if (std::memcmp(place.data() + from, bytes + from, to - from))
        observer_->report(Fault::race, site.index, place.address + from, accesses_[token].site, accesses_[token].program);
    };
    if (changes) storage.readers.for_each_older(first, cells, turn_start_, check);
    storage.writers.for_each_older(first, cells, turn_start_, [&](int64_t cell, Token token) {
      check(cell, token);
      // Equal values do no harm, but a later, different one still races with the earlier writer.
      if (!site.synchronising) storage.readers.set_where_untouched(cell, 1, token);
    });
    storage.rewriters.for_each_older(first, cells, turn_start_, [&](int64_t cell, Token token) {
      if (conflicts(site, token))
        warn_overlap(accesses_[token].site, place.address_of(cell), {program_, site.index, false});
    });
    storage.writers.set(first, cells, token_for(site));
  }
  if (changes) {
    ++changes_;
    std::memcpy(place.data(), bytes, place.bytes);
  }
  if (storage.unwritten) storage.unwritten->note_store(storage.data, place.offset, place.bytes);
}

void Memory::load(const Site& site, const Operand* other, char* result) {
  const int size = memory_size(site.kind), width = register_size(site.kind);
  unwritten_lanes.clear();
  lanes.walk(size, [&] { return touches_hidden_lanes(site); }, [&](const Run& run) {
    char* registers = result + run.lane * width;
    if (run.live) return read(site, locate(site, run.address, run.count * size), run.lane, registers);
    if (touches_hidden_lanes(site)) check_hidden(site, run, false);
    if (!other) return void(std::memset(registers, 0, run.count * width));
    const int64_t step = other->strides[lanes.inner_axis()];
    gather(lanes.row_of(*other) + run.column * step, step, width, registers, run.count);
  });
  if (site.synchronising) synchronise(site, false);
}

void Memory::store(const Site& site, const Operand& value) {
  const int size = memory_size(site.kind), width = register_size(site.kind);
  const int64_t step = value.strides[lanes.inner_axis()];
  lanes.walk(size, [&] { return touches_hidden_lanes(site); }, [&](const Run& run) {
    if (!run.live) return touches_hidden_lanes(site) ? check_hidden(site, run, true) : void();
    const Place place = locate(site, run.address, run.count * size);
    const char* source = lanes.row_of(value) + run.column * step;
    if (step != width) {
      gather(source, step, width, with_room(registers_, run.count * width), run.count);
      source = registers_.data();
    }
    if (is_half(site.kind)) {
      to_memory(site.kind, source, with_room(bytes_, place.bytes), run.count);
      source = bytes_.data();
    }
    write(site, place, source);
  });
}

void Memory::update(const Site& site, const Operand& value, const Operand* expected, char* result) {
  const int size = memory_size(site.kind), width = register_size(site.kind), inner = lanes.inner_axis();
  unwritten_lanes.clear();
  lanes.walk(size, [] { return false; }, [&](const Run& run) {
    if (!run.live) return void(std::memset(result + run.lane * width, 0, run.count * width));
    for (int64_t i = 0; i < run.count; ++i) {
      const auto item = [&](const Operand& operand) {
        return lanes.row_of(operand) + (run.column + i) * operand.strides[inner];
      };
      const Place place = locate(site, run.address + i * size, size);
      char *old = result + (run.lane + i) * width, next[8], bytes[8];
      read(site, place, run.lane + i, old);
      if (expected && std::memcmp(old, item(*expected), width)) continue;
      apply_update(site.kind, site.update, old, item(value), next);
      to_memory(site.kind, next, bytes, 1);
      write(site, place, bytes);
    }
  });
  synchronise(site, true);
}

}  // namespace ascend::sim
