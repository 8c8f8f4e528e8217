// The memory of one launch: every access is checked before a byte is touched.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "collisions.h"
#include "lanes.h"
#include "races.h"
#include "reports.h"
#include "storage.h"

namespace ascend::sim {

// A pointer carries the tensor that it came from in its high bits. Region 0 is no tensor: null and raw addresses.
constexpr int kRegionShift = 50;
constexpr int64_t kMaxRegions = (int64_t{1} << (63 - kRegionShift)) - 1;

// Origins are staggered, so that a wild index that is a power of two does not land in another tensor.
inline int64_t origin_of(int64_t region) {
  return (region << kRegionShift) + (int64_t{1} << (kRegionShift - 1)) + region * (int64_t{4099} << 22);
}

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

class Memory {
 public:
  explicit Memory(std::unique_ptr<Observer> observer) : reports_(std::move(observer)) {}

  int add_storage(char* data, int cell_size, bool may_race, Protection protection,
                  std::shared_ptr<Unwritten> unwritten);
  // Returns the pointer to the view's first element.
  int64_t add_region(int storage, int64_t offset, View view);
  // Racing writes to the view are accepted, and erase what they write.
  void add_unread_slot(int storage, int64_t offset, View view);

  void enter(int64_t program) { races_.enter(program); }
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

  const Region* region_of(int64_t address) const;
  template <class Inside, class Outside>
  void locate(const Site& site, int64_t address, int64_t count, Inside inside, Outside outside);
  void doubt(Doubt why, int64_t lane, int64_t address);
  void check_masked(const Site& site, const Run& run, bool rewrites);
  void check_collisions(const Site& site, int64_t step);
  void doubt_unwritten(const Site& site, const Place& place, int64_t lane);
  void read(const Site& site, const Place& place, int64_t lane, char* registers);
  void write(const Site& site, const Place& place, const char* bytes);
  void write_with_tickets(const Site& site, const Place& place, const char* bytes, const char* tickets, int64_t step);

  Reports reports_;
  std::deque<Storage> storages_;
  std::vector<Region> regions_;
  Races races_{reports_};
  Collisions collisions_;
  std::vector<char> registers_, bytes_;
  int64_t changes_ = 0;
};

}  // namespace ascend::sim
