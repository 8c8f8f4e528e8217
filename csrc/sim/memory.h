// The memory of one launch: every access is checked before a byte is touched.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "atomics.h"
#include "lanes.h"
#include "poison.h"
#include "shadow.h"
#include "view.h"

namespace ascend::sim {

// A pointer carries the tensor that it came from in its high bits. Region 0 is no tensor: null and raw addresses.
constexpr int kRegionShift = 50;
constexpr int64_t kMaxRegions = (int64_t{1} << (63 - kRegionShift)) - 1;

// Origins are staggered, so that a wild index that is a power of two does not land in another tensor.
inline int64_t origin_of(int64_t region) {
  return (region << kRegionShift) + (int64_t{1} << (kRegionShift - 1)) + region * (int64_t{4099} << 22);
}

// One load, store or atomic in a kernel.
struct Site {
  int index;
  Kind kind;
  std::vector<int64_t> shape;
  std::vector<int64_t> scales;  // one for each offset array
  std::vector<int> checked_axes;  // block pointers only
  Update update;
  bool synchronising;  // an atomic or a volatile load
  bool observed;  // its result is used, so it can order what follows
};

enum class Fault { outside, read_only, race, hidden_lane_outside, rewrite_overlap };

class Observer {
 public:
  virtual ~Observer() = default;
  // Throws for an error. The other site and program are -1 unless two programs are involved.
  virtual void report(Fault fault, int site, int64_t address, int other_site, int64_t other_program) = 0;
  // Whether the device touches this site's masked-off lanes.
  virtual bool touches_hidden_lanes(int site) = 0;
};

struct Storage {
  char* data;
  int cell_shift;  // log2 of the bytes that one shadow cell covers
  bool may_race;
  bool read_only;
  std::shared_ptr<Unwritten> unwritten;
  Shadow writers, readers, rewriters;
};

class Memory {
 public:
  explicit Memory(std::unique_ptr<Observer> observer) : observer_(std::move(observer)) {}

  int add_storage(char* data, int cell_size, bool may_race, bool read_only, std::shared_ptr<Unwritten> unwritten);
  // Returns the pointer to the view's first element.
  int64_t add_region(int storage, int64_t offset, View view);

  void enter(int64_t program);
  void pass_barrier();
  int64_t changes() const { return changes_; }

  // Results are written in walking order.
  void load(const Site& site, const Operand* other, char* result);
  void store(const Site& site, const Operand& value);
  void update(const Site& site, const Operand& value, const Operand* expected, char* result);

  Lanes lanes;
  // After a load or an update: the lanes that read never-written memory, and the address of the first.
  std::vector<int64_t> unwritten_lanes;
  int64_t unwritten_address = 0;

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
  };
  struct Access {
    int64_t program;
    int site;
    bool synchronising;
  };
  struct SiteState {
    Token token = 0;
    signed char touches_hidden_lanes = -1;
    bool warned_outside = false, warned_overlap = false;
  };

  const Region* region_of(int64_t address) const;
  Place locate(const Site& site, int64_t address, int64_t bytes);
  SiteState& state_of(int site);
  Token token_for(const Site& site);
  bool conflicts(const Site& site, Token earlier) const;
  bool touches_hidden_lanes(const Site& site);
  void check_hidden(const Site& site, const Run& run, bool rewrites);
  void warn_overlap(int rewriting_site, int64_t address, const Access& other);
  void read(const Site& site, const Place& place, int64_t lane, char* registers);
  void write(const Site& site, const Place& place, const char* bytes);
  void synchronise(const Site& site, bool releases);

  std::unique_ptr<Observer> observer_;
  std::deque<Storage> storages_;
  std::vector<Region> regions_;
  std::vector<Access> accesses_{1};  // by token
  std::deque<SiteState> sites_;
  std::unordered_set<int64_t> acquirers_;
  std::unordered_map<int64_t, Token> released_before_;  // by program: its accesses up to its last atomic
  std::vector<char> registers_, bytes_;
  int64_t program_ = 0, changes_ = 0;
  bool acquired_ = false;
  Token turn_start_ = 1;  // tokens from here on are the running program's
  Token reuse_from_ = 1;  // tokens from here on have not been released
};

}  // namespace ascend::sim
