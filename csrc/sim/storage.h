// One allocation, and what is known about each of its elements during a launch.
#pragma once

#include <memory>
#include <vector>

#include "ordering.h"
#include "poison.h"
#include "shadow.h"
#include "view.h"

namespace ascend::sim {

enum class Protection { none, input, read_only_pages };

struct Storage {
  struct Slot {
    int64_t offset;
    View view;
  };

  char* data = nullptr;
  int cell_shift = 0;  // log2 of the bytes that one shadow cell covers
  bool may_race = false;
  Protection protection = Protection::none;
  std::shared_ptr<Unwritten> unwritten;
  std::vector<Slot> unread_slots;
  // Plain stores and atomics have shadows of their own, so that a program's atomic cannot hide its store.
  Shadow writers, first_updaters, last_updaters, readers, rewriters;
  Shadow changers;  // the first atomic that changed the value
  Shadow computed;  // the ticket of each value that was computed from never-written memory
  std::vector<Release> releases;

  bool is_unread(int64_t offset) const {
    const auto holds = [&](const Slot& slot) { return slot.view.owned_prefix(offset - slot.offset, 1) > 0; };
    return std::any_of(unread_slots.begin(), unread_slots.end(), holds);
  }
};

// Adjacent bytes in a storage, and the pointer by which a kernel reaches them.
struct Place {
  Storage& storage;
  int64_t offset, bytes, address;
  char* data() const { return storage.data + offset; }
  int64_t first_cell() const { return offset >> storage.cell_shift; }
  int64_t cells() const { return ((offset + bytes - 1) >> storage.cell_shift) - first_cell() + 1; }
  int64_t address_of(int64_t cell) const { return address + (cell << storage.cell_shift) - offset; }
  Place part(int64_t start, int64_t length) const { return {storage, offset + start, length, address + start}; }
  Place part_in(int64_t cell) const {
    const int64_t start = std::max<int64_t>((cell << storage.cell_shift) - offset, 0);
    const int64_t end = std::min(((cell + 1) << storage.cell_shift) - offset, bytes);
    return part(start, end - start);
  }
};

}  // namespace ascend::sim
