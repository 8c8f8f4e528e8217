// The buffers on the chip and the regions of global memory, each with its shadow.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "../launch.h"
#include "history.h"

namespace ascend_sim::machine {

constexpr int kSpaceCount = static_cast<int>(Space::FB) + 1;

// The first byte of an operand and the one after its last, counted from its address.
struct Extent {
  int64_t begin;
  int64_t end;
};

// Returns zeroed memory that costs only the pages that are touched.
uint8_t* map_pages(uint64_t size);

// Returns why a byte is undefined. The last byte of a comparison's result counts as defined if its first bits are.
inline uint8_t reasons_of(uint8_t record) { return record >> 4 != 0 ? 0 : record; }

// Completes the sentence "It comes from ...".
const char* describe_undefined(uint8_t reasons);

// One space of one core. These are kept between launches, because fresh pages are slow.
class OnChipMemory {
 public:
  static OnChipMemory* take(uint64_t size);
  void give_back(Histories& histories);

  // Makes the bytes from `begin` up to `end` ready for use. Each starts undefined.
  void prepare(uint64_t begin, uint64_t end);

  // Says whether a host address is in this memory, or in the pages after it that belong to no other.
  bool is_in_window(uint64_t pointer) const;

  uint8_t* data;  // Its address is a multiple of 2^32.
  uint8_t* undefined;
  uint32_t* cells;
  uint64_t size;

 private:
  explicit OnChipMemory(uint64_t size);

  uint64_t chunk_size_;
  uint64_t prepared_chunks_ = 0;  // One bit for each.
};

// One allocation in GM.
class Region {
 public:
  Region(const AscendSimRegion& description, int32_t index);
  Region(const Region&) = delete;
  ~Region();

  bool contains(uint64_t address) const { return address - begin < size; }

  // Works out which of these bytes are undefined, if that has not been done.
  void prepare(uint64_t address, uint64_t count) { advance_pages(address, count, kRead); }

  // Does the same, and keeps their present values for undo_writes.
  void prepare_to_write(uint64_t address, uint64_t count) {
    description.written = 1;
    advance_pages(address, count, kWritten);
  }

  uint8_t* undefined_at(uint64_t address) { return undefined_ + (address - begin); }
  Bytes bytes_at(uint64_t address) { return {reinterpret_cast<uint8_t*>(address), undefined_at(address)}; }

  // Puts the region back as it was before the launch.
  void undo_writes();

  // Returns a hash of what the launch has left in the region. The values of undefined bytes do not count.
  uint64_t digest_of_writes() const;

  // Says whether a page that the kernel has used holds a pointer into another region.
  bool has_pointer_into(const Region& other) const;

  // Reports the undefined bytes that the kernel has left in a result, and poisons them.
  void finish();

  AscendSimRegion description;
  const std::string name;
  const int32_t index;
  const uint64_t begin;
  const uint64_t size;
  const uint64_t origin;  // Cell 0 is for this address, the start of the cache line that `begin` is in.
  uint32_t* cells;
  bool was_read_back = false;
  bool is_reachable = true;  // It is not, if the kernel has been given no pointer into it.

 private:
  static constexpr uint64_t kPage = 4096;

  enum PageState : uint8_t { kUntouched, kRead, kWritten };

  void advance_pages(uint64_t address, uint64_t count, PageState wanted) {
    for (uint64_t page = (address - begin) / kPage; page * kPage < address - begin + count; ++page) {
      if (pages_[page] < wanted) advance_page(page, wanted);
    }
  }

  uint64_t page_count() const { return (size + kPage - 1) / kPage; }
  uint64_t size_of_page(uint64_t page) const { return std::min(kPage, size - page * kPage); }
  uint8_t* data_of_page(uint64_t page) const { return reinterpret_cast<uint8_t*>(begin) + page * kPage; }

  void advance_page(uint64_t page, PageState wanted);
  void find_undefined(uint64_t page);
  void finish_byte(uint64_t offset, bool is_result, Site& last_site);

  uint64_t shadow_size_;
  uint8_t* shadow_;
  uint8_t* undefined_;
  uint8_t* first_values_;  // Of the pages that are written.
  uint8_t* pages_;         // A PageState for each.
};

class GlobalMemory {
 public:
  void add(const AscendSimRegion& description);

  // Returns the region that holds an address, or null.
  Region* find_known(uint64_t address);

  // Does the same, but also asks the launch's caller about an address that came from a table of pointers.
  Region* find(uint64_t address);

  // Returns the region that an access is meant for, or null. The access itself may lie outside it.
  Region* intended_by(const Address& address);

  std::deque<Region> regions;

 private:
  Region* ask_caller(uint64_t address);
  bool has_pointer_into(const Region& target) const;

  Region* last_found_ = nullptr;
};

// Reports an access of GM that is not wholly inside `region`, which may be null.
void report_outside_region(const Region* region, uint64_t begin, uint64_t end, Site site, bool is_write);

// Checks an operand against its space and its buffer, and returns the running core's memory for it.
OnChipMemory& check_on_chip(const Address& address, Extent extent, Site site, bool is_write);

// Returns the running core's memory of a space.
OnChipMemory& memory_of(Space space);

}  // namespace ascend_sim::machine
