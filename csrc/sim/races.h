// Finds accesses of different programs to one element that nothing puts in order.
#pragma once

#include <cstring>
#include <vector>

#include "ordering.h"
#include "reports.h"
#include "storage.h"

namespace ascend::sim {

class Races {
 public:
  explicit Races(Reports& reports) : reports_(reports) {}

  void enter(int64_t program) { ordering_.enter(program); }

  void check_read(const Site& site, const Place& place) {
    Storage& storage = place.storage;
    const int64_t first = place.first_cell(), cells = place.cells();
    const auto check = [&](int64_t cell, Token token) {
      if (ordering_.conflicts(site, token))
        reports_.report(Fault::race, site, place.address_of(cell), &ordering_.access(token));
    };
    storage.writers.for_each_older(first, cells, ordering_.turn_start(), check);
    if (!site.synchronising) {
      storage.last_updaters.for_each_older(first, cells, ordering_.turn_start(), check);
      storage.first_updaters.for_each_older(first, cells, ordering_.turn_start(), check);
    }
    // The first reader is enough: if that is the writing program itself, no earlier one has read.
    if (!site.writes) storage.readers.set_where_untouched(first, cells, ordering_.token_for(site));
  }

  // Called before `bytes` are written.
  void check_write(const Site& site, const Place& place, const char* bytes, bool changes) {
    Storage& storage = place.storage;
    const int64_t first = place.first_cell(), cells = place.cells();
    const Token turn_start = ordering_.turn_start();
    const auto race = [&](int64_t cell, Token token) {
      const Place part = place.part_in(cell);
      const Access& other = ordering_.access(token);
      if (other.site->writes && storage.is_unread(part.offset)) return raced_.push_back(part);
      reports_.report(Fault::race, site, part.address, &other);
    };
    const auto differs = [&](int64_t cell) {
      const Place part = place.part_in(cell);
      return std::memcmp(part.data(), bytes + (part.offset - place.offset), part.bytes) != 0;
    };
    const auto check_value = [&](int64_t cell, Token token) {
      if (ordering_.conflicts(site, token) && differs(cell)) race(cell, token);
    };
    if (changes) storage.readers.for_each_older(first, cells, turn_start, check_value);
    storage.writers.for_each_older(first, cells, turn_start, [&](int64_t cell, Token token) {
      check_value(cell, token);
      // Equal values do no harm, but a later, different one still races with the earlier writer.
      if (!site.synchronising) storage.readers.set_where_untouched(cell, 1, token);
    });
    storage.rewriters.for_each_older(first, cells, turn_start, [&](int64_t cell, Token token) {
      const Access running{ordering_.program(), &site};
      if (ordering_.conflicts(site, token))
        reports_.report(Fault::rewrite_overlap, *ordering_.access(token).site, place.address_of(cell), &running);
    });
    if (!site.synchronising) {
      // Even an equal value races with an atomic, which in the other order would have changed it.
      const auto check = [&](int64_t cell, Token token) {
        if (ordering_.is_unordered(token)) race(cell, token);
      };
      storage.last_updaters.for_each_older(first, cells, turn_start, check);
      storage.first_updaters.for_each_older(first, cells, turn_start, check);
      return storage.writers.set(first, cells, ordering_.token_for(site));
    }
    if (site.overwrites()) {
      storage.last_updaters.for_each_older(first, cells, turn_start, [&](int64_t cell, Token token) {
        const bool both_overwrite = ordering_.access(token).site->overwrites();
        if (both_overwrite && ordering_.is_unordered(token) && differs(cell)) race(cell, token);
      });
    }
    storage.first_updaters.set_where_untouched(first, cells, ordering_.token_for(site));
    if (changes) storage.changers.set_where_untouched(first, cells, ordering_.token_for(site));
    storage.last_updaters.set(first, cells, ordering_.token_for(site));
  }

  // For a masked-off lane, which the device reads and writes back.
  void check_rewrite(const Site& site, const Place& place) {
    const auto check = [&](int64_t, Token token) {
      if (ordering_.conflicts(site, token))
        reports_.report(Fault::rewrite_overlap, site, place.address, &ordering_.access(token));
    };
    for (Shadow* shadow : {&place.storage.writers, &place.storage.last_updaters})
      shadow->for_each_older(place.first_cell(), place.cells(), ordering_.turn_start(), check);
    place.storage.rewriters.set_where_untouched(place.first_cell(), place.cells(), ordering_.token_for(site));
  }

  void report_collision(const Site& site, const Place& place) {
    if (place.storage.is_unread(place.offset)) return raced_.push_back(place);
    reports_.report(Fault::lanes_collide, site, place.address);
  }

  // Whether an atomic has changed the element which, on a device, might have come after the present one.
  bool depends_on_order(const Place& place) {
    const Token earlier = place.storage.changers.at(place.first_cell());
    return earlier && ordering_.is_unordered(earlier);
  }

  // Called after a write. Makes undefined what has raced in an unread slot.
  void erase_raced() {
    for (const Place& place : raced_)
      if (place.storage.unwritten) place.storage.unwritten->erase_raced(place.storage.data, place.offset, place.bytes);
    raced_.clear();
  }

  // Notes that the present atomic or volatile load touches this storage.
  void meet(Storage& storage) {
    if (std::find(met_.begin(), met_.end(), &storage) == met_.end()) met_.push_back(&storage);
  }

  // Called after an atomic or a volatile load.
  void synchronise(const Site& site) {
    for (Storage* storage : met_) {
      if (site.acquires) ordering_.acquire(storage->releases);
      if (site.writes) ordering_.release(storage->releases);
    }
    met_.clear();
  }

 private:
  Reports& reports_;
  Ordering ordering_;
  std::vector<Storage*> met_;  // the storages that the present synchronising access has touched
  std::vector<Place> raced_;  // where the present access has raced in an unread slot
};

}  // namespace ascend::sim
