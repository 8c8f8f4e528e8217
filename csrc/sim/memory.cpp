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

int Memory::add_storage(char* data, int cell_size, bool may_race, Protection protection,
                        std::shared_ptr<Unwritten> unwritten) {
  Storage& storage = storages_.emplace_back();
  storage.data = data;
  storage.cell_shift = __builtin_ctz(cell_size);
  storage.may_race = may_race;
  storage.protection = protection;
  storage.unwritten = std::move(unwritten);
  return storages_.size() - 1;
}

int64_t Memory::add_region(int storage, int64_t offset, View view) {
  if (static_cast<int64_t>(regions_.size()) == kMaxRegions) throw std::length_error("too many tensors in one launch");
  regions_.push_back({&storages_.at(storage), offset, std::move(view)});
  return origin_of(regions_.size());
}

void Memory::add_unread_slot(int storage, int64_t offset, View view) {
  storages_.at(storage).unread_slots.push_back({offset, std::move(view)});
}

void Memory::pass_barrier() {
  for (Storage& storage : storages_) {
    for (Shadow* shadow : {&storage.writers, &storage.first_updaters, &storage.last_updaters, &storage.changers,
                           &storage.readers, &storage.rewriters})
      shadow->clear();
  }
}

Token Memory::first_ticket_left() const {
  Token first = 0;
  for (const Storage& storage : storages_) {
    const Token ticket = storage.computed.lowest();
    if (ticket && (!first || ticket < first)) first = ticket;
  }
  return first;
}

const Memory::Region* Memory::region_of(int64_t address) const {
  const uint64_t index = (address >> kRegionShift) - 1;
  return index < regions_.size() ? &regions_[index] : nullptr;
}

// Splits `count` adjacent lanes. Calls inside(place, first lane) for those in their tensor, and outside(lane, address)
// for each of the others, after reporting it.
template <class Inside, class Outside>
void Memory::locate(const Site& site, int64_t address, int64_t count, Inside inside, Outside outside) {
  const int size = memory_size(site.kind);
  for (int64_t lane = 0; lane < count;) {
    const int64_t at = static_cast<uint64_t>(address) + lane * size;
    const int64_t bytes = (count - lane) * size;
    const Region* region = region_of(at);
    const int64_t offset = region ? at - origin_of(at >> kRegionShift) : 0;
    const int64_t owned = region ? region->view.owned_prefix(offset, bytes) : 0;
    if (owned == bytes) return inside(Place{*region->storage, region->offset + offset, bytes, at}, lane);
    const int64_t whole = owned / size;
    reports_.report(Fault::outside, site, at + whole * size);
    if (whole) inside(Place{*region->storage, region->offset + offset, whole * size, at}, lane);
    outside(lane + whole, at + whole * size);
    lane += whole + 1;
  }
}

void Memory::doubt(Doubt why, int64_t lane, int64_t address) {
  DoubtfulLanes& doubtful = doubts[static_cast<int>(why)];
  if (doubtful.lanes.empty()) doubtful.first_address = address;
  doubtful.lanes.push_back(lane);
  has_doubts = true;
}

void Memory::check_masked(const Site& site, const Run& run, bool rewrites) {
  const int size = memory_size(site.kind);
  for (int64_t i = 0; i < run.count; ++i) {
    const int64_t address = run.address + i * size;
    const Region* region = region_of(address);
    const int64_t offset = region ? address - origin_of(address >> kRegionShift) : 0;
    if (!region || !region->view.spans(offset, size)) {
      reports_.report(Fault::masked_lane_outside, site, address);
    } else if (rewrites && region->storage->may_race) {
      races_.check_rewrite(site, {*region->storage, region->offset + offset, size, address});
    }
  }
}

void Memory::check_collisions(const Site& site, int64_t step) {
  const auto collide = [&](const Place& place, int64_t) { races_.report_collision(site, place); };
  collisions_.for_each(memory_size(site.kind), register_size(site.kind), step,
                       [&](int64_t address) { locate(site, address, 1, collide, [](int64_t, int64_t) {}); });
}

void Memory::doubt_unwritten(const Site& site, const Place& place, int64_t lane) {
  Storage& storage = place.storage;
  const int size = memory_size(site.kind);
  const auto doubt_bytes = [&](Doubt why, int64_t offset, int64_t bytes) {
    const int64_t from = std::max(offset, place.offset) - place.offset;
    const int64_t to = std::min(offset + bytes - place.offset, place.bytes);
    for (int64_t i = from / size; i * size < to; ++i) doubt(why, lane + i, place.address + from);
  };
  storage.computed.for_each_older(place.first_cell(), place.cells(), ~Token{0}, [&](int64_t cell, Token) {
    doubt_bytes(Doubt::computed, cell << storage.cell_shift, int64_t{1} << storage.cell_shift);
  });
  if (!storage.unwritten) return;
  storage.unwritten->for_each(storage.data, place.offset, place.bytes, [&](int64_t at) {
    if (storage.computed.at(at >> storage.cell_shift)) return;
    const Doubt why = storage.unwritten->is_raced(at) ? Doubt::raced : Doubt::unwritten;
    doubt_bytes(why, at, storage.unwritten->element_size());
  });
}

void Memory::read(const Site& site, const Place& place, int64_t lane, char* registers) {
  Storage& storage = place.storage;
  if (storage.may_race) races_.check_read(site, place);
  if (site.synchronising) races_.meet(storage);
  to_registers(site.kind, place.data(), registers, place.bytes / memory_size(site.kind));
  const bool may_be_unwritten =
      storage.unwritten && storage.unwritten->may_meet(storage.data, place.offset, place.bytes);
  if (may_be_unwritten || !storage.computed.is_empty()) doubt_unwritten(site, place, lane);
}

void Memory::write(const Site& site, const Place& place, const char* bytes) {
  Storage& storage = place.storage;
  const bool changes = std::memcmp(place.data(), bytes, place.bytes) != 0;
  if (changes && storage.protection != Protection::none) {
    const int64_t first = std::mismatch(bytes, bytes + place.bytes, place.data()).first - bytes;
    const bool can_write = storage.protection == Protection::input;
    const int64_t address = place.address + first - first % memory_size(site.kind);
    reports_.report(can_write ? Fault::read_only : Fault::write_protected, site, address);
    if (!can_write) throw std::logic_error("a write to read-only pages was let through");
  }
  if (storage.may_race) races_.check_write(site, place, bytes, changes);
  if (changes) {
    ++changes_;
    std::memcpy(place.data(), bytes, place.bytes);
  }
  if (storage.unwritten) storage.unwritten->note_store(storage.data, place.offset, place.bytes);
  if (!storage.computed.is_empty()) storage.computed.set(place.first_cell(), place.cells(), 0);
}

void Memory::write_with_tickets(const Site& site, const Place& place, const char* bytes, const char* tickets,
                                int64_t step) {
  Storage& storage = place.storage;
  const int size = memory_size(site.kind);
  for (int64_t i = 0; i * size < place.bytes; ++i) {
    const Place element = place.part(i * size, size);
    const int32_t ticket = read_as<int32_t>(tickets + i * step);
    char poison[8];
    fill_poison_at(poison, element.offset, size);
    write(site, element, ticket ? poison : bytes + i * size);
    if (ticket && storage.unwritten) storage.unwritten->erase(storage.data, element.offset, size);
    // A computed value may stay where nobody reads it.
    if (ticket > 0 && !storage.is_unread(element.offset))
      storage.computed.set(element.first_cell(), element.cells(), ticket);
  }
}

void Memory::load(const Site& site, const Operand* other, char* result) {
  const int size = memory_size(site.kind), width = register_size(site.kind);
  lanes.walk(size, true, [&] { return reports_.touches_masked_lanes(site); }, [&](const Run& run) {
    char* registers = result + run.lane * width;
    if (run.live) {
      const auto inside = [&](const Place& place, int64_t i) {
        read(site, place, run.lane + i, registers + i * width);
      };
      const auto outside = [&](int64_t i, int64_t address) {
        std::memset(registers + i * width, 0, width);
        doubt(Doubt::outside, run.lane + i, address);
      };
      return locate(site, run.address, run.count, inside, outside);
    }
    if (reports_.touches_masked_lanes(site)) check_masked(site, run, false);
    if (!other) return void(std::memset(registers, 0, run.count * width));
    const int64_t step = other->strides[lanes.inner_axis()];
    gather(lanes.item_of(*other, run.lane), step, width, registers, run.count);
  });
  if (site.synchronising) races_.synchronise(site);
}

void Memory::store(const Site& site, const Operand& value, const Operand* tickets) {
  const int size = memory_size(site.kind), width = register_size(site.kind);
  const int64_t step = value.strides[lanes.inner_axis()];
  collisions_.clear();
  const bool joins_rows = !tickets && step == width && lanes.is_in_walking_order(value);
  lanes.walk(size, joins_rows, [&] { return reports_.touches_masked_lanes(site); }, [&](const Run& run) {
    if (!run.live) {
      if (reports_.touches_masked_lanes(site)) check_masked(site, run, true);
      return;
    }
    const auto inside = [&](const Place& place, int64_t first) {
      const int64_t lane = run.lane + first, count = place.bytes / size;
      const char* source = lanes.item_of(value, lane);
      collisions_.add({place.address, place.bytes, source});
      if (step != width) {
        gather(source, step, width, with_room(registers_, count * width), count);
        source = registers_.data();
      }
      if (is_half(site.kind)) {
        to_memory(site.kind, source, with_room(bytes_, place.bytes), count);
        source = bytes_.data();
      }
      if (!tickets) return write(site, place, source);
      const int64_t ticket_step = tickets->strides[lanes.inner_axis()];
      write_with_tickets(site, place, source, lanes.item_of(*tickets, lane), ticket_step);
    };
    locate(site, run.address, run.count, inside, [](int64_t, int64_t) {});
  });
  check_collisions(site, step);
  races_.erase_raced();
}

void Memory::update(const Site& site, const Operand& value, const Operand* expected, char* result) {
  const int size = memory_size(site.kind), width = register_size(site.kind);
  lanes.walk(size, false, [] { return false; }, [&](const Run& run) {
    std::memset(result + run.lane * width, 0, run.count * width);
    if (!run.live) return;
    const auto update_lane = [&](const Place& place, int64_t i) {
      const auto item = [&](const Operand& operand) { return lanes.item_of(operand, run.lane + i); };
      char *old = result + (run.lane + i) * width, next[8], bytes[8];
      read(site, place, run.lane + i, old);
      if (site.returns_data && races_.depends_on_order(place)) doubt(Doubt::unordered, run.lane + i, place.address);
      if (expected && std::memcmp(old, item(*expected), width)) return;
      apply_update(site.kind, site.update, old, item(value), next);
      to_memory(site.kind, next, bytes, 1);
      write(site, place, bytes);
    };
    const auto inside = [&](const Place& place, int64_t first) {
      for (int64_t i = 0; i * size < place.bytes; ++i) update_lane(place.part(i * size, size), first + i);
    };
    const auto outside = [&](int64_t i, int64_t address) { doubt(Doubt::outside, run.lane + i, address); };
    locate(site, run.address, run.count, inside, outside);
  });
  races_.erase_raced();
  races_.synchronise(site);
}

}  // namespace ascend::sim
