// The memory of one launch: every access is checked before a byte is touched.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "collisions.h"
#include "lanes.h"
#include "ordering.h"
#include "poison.h"
#include "view.h"

namespace ascend::sim {

// A pointer carries the tensor that it came from in its high bits. Region 0 is no tensor: null and raw addresses.
constexpr int kRegionShift = 50;
constexpr int64_t kMaxRegions = (int64_t{1} << (63 - kRegionShift)) - 1;

// Origins are staggered, so that a wild index that is a power of two does not land in another tensor.
inline int64_t origin_of(int64_t region) {
  return (region << kRegionShift) + (int64_t{1} << (kRegionShift - 1)) + region * (int64_t{4099} << 22);
}

enum class Fault { outside, read_only, write_protected, race, lanes_collide, hidden_lane_outside, rewrite_overlap };

// Why the value that a lane has read cannot be relied on.
enum class Doubt {
  unwritten,
  computed,  // this launch computed it from never-written memory
  raced,  // racing writes left it in a slot that nobody should read
  outside,
  unordered,  // an atomic's result, which depends on the order of programs
};
constexpr int kDoubts = 5;

struct DoubtfulLanes {
  std::vector<int64_t> lanes;  // counted in walking order
  int64_t first_address = 0;
};

class Observer {
 public:
  virtual ~Observer() = default;
  // Throws to stop the launch. If it returns, the launch goes on, and that site reports that fault no more.
  // The other site and program are -1 unless two programs are involved.
  virtual void report(Fault fault, int site, int64_t address, int other_site, int64_t other_program) = 0;
  // Whether the device touches this site's masked-off lanes.
  virtual bool touches_hidden_lanes(int site) = 0;
};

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

class Memory {
 public:
  explicit Memory(std::unique_ptr<Observer> observer) : observer_(std::move(observer)) {}

  int add_storage(char* data, int cell_size, bool may_race, Protection protection, std::shared_ptr<Unwritten> unwritten);
  // Returns the pointer to the view's first element.
  int64_t add_region(int storage, int64_t offset, View view);
  // Racing writes to the view are accepted, and erase what they write.
  void add_unread_slot(int storage, int64_t offset, View view);

  void enter(int64_t program) { ordering_.enter(program); }
  void pass_barrier();
  int64_t changes() const { return changes_; }

  // Results are written in walking order.
  void load(const Site& site, const Operand* other, char* result);
  // `tickets` has an int32 for each lane. Where that is not 0, the lane's element becomes never written.
  // A positive ticket marks a computed value, and stays with the element until that is overwritten.
  void store(const Site& site, const Operand& value, const Operand* tickets);
  void update(const Site& site, const Operand& value, const Operand* expected, char* result);
  // The lowest positive ticket that is still in memory, or 0.
  Token first_ticket_left() const;

  Lanes lanes;
  // Filled by a load or an update. Whoever reads them clears them.
  std::array<DoubtfulLanes, kDoubts> doubts;
  bool has_doubts = false;

 private:
  struct Region {
    Storage* storage;
    int64_t offset;
    View view;
  };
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
  struct SiteState {
    signed char touches_hidden_lanes = -1;
    unsigned reported = 0;  // one bit for each kind of fault
  };

  const Region* region_of(int64_t address) const;
  template <class Inside, class Outside>
  void locate(const Site& site, int64_t address, int64_t count, Inside inside, Outside outside);
  SiteState& state_of(int site);
  void report(Fault fault, const Site& site, int64_t address, const Access* other = nullptr);
  void doubt(Doubt why, int64_t lane, int64_t address);
  bool touches_hidden_lanes(const Site& site);
  void check_hidden(const Site& site, const Run& run, bool rewrites);
  void check_read(const Site& site, const Place& place);
  void check_write(const Site& site, const Place& place, const char* bytes, bool changes);
  void check_collisions(const Site& site, int64_t step);
  void doubt_unwritten(const Site& site, const Place& place, int64_t lane);
  void read(const Site& site, const Place& place, int64_t lane, char* registers);
  void write(const Site& site, const Place& place, const char* bytes);
  void write_with_tickets(const Site& site, const Place& place, const char* bytes, const char* tickets, int64_t step);
  void erase_raced();
  void meet(Storage& storage);
  void synchronise(const Site& site);

  std::unique_ptr<Observer> observer_;
  std::deque<Storage> storages_;
  std::vector<Region> regions_;
  std::deque<SiteState> sites_;
  Ordering ordering_;
  Collisions collisions_;
  std::vector<Storage*> met_;  // the storages that the present synchronising access has touched
  std::vector<Place> raced_;  // where the present access has raced in an unread slot
  std::vector<char> registers_, bytes_;
  int64_t changes_ = 0;
};

}  // namespace ascend::sim
