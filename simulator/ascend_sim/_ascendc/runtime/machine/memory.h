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
  void prepare(uint64_t address, uint64_t count) {
    for (uint64_t page = (address - begin) / kPage; page * kPage < address - begin + count; ++page) {
      if (!prepared_pages_[page]) prepare_page(page);
    }
  }

  uint8_t* undefined_at(uint64_t address) { return undefined_ + (address - begin); }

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

 private:
  static constexpr uint64_t kPage = 4096;

  void prepare_page(uint64_t page);
  void finish_byte(uint64_t offset, bool is_result, Site& last_site);

  uint64_t shadow_size_;
  uint8_t* shadow_;
  uint8_t* undefined_;
  uint8_t* prepared_pages_;
};

class GlobalMemory {
 public:
  void add(const AscendSimRegion& description);

  // Returns the region that holds an address, or null.
  Region* find_known(uint64_t address);

  // Does the same, but also asks the launch's caller.
  Region* find(uint64_t address);

  // Returns the region that an access is meant for, or null. The access itself may lie outside it.
  Region* intended_by(const Address& address);

  std::deque<Region> regions;

 private:
  Region* last_found_ = nullptr;
};

// Reports an access of GM that is not wholly inside `region`, which may be null.
void report_outside_region(const Region* region, uint64_t begin, uint64_t end, Site site, bool is_write);

// Checks an operand against its space and its buffer, and returns the running core's memory for it.
OnChipMemory& check_on_chip(const Address& address, Extent extent, Site site, bool is_write);

// Finds the space of the running core that a raw pointer points into. Its space is None if there is none.
Address find_on_chip(uint64_t pointer);

}  // namespace ascend_sim::machine
