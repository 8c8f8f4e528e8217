#include <sys/mman.h>

#include <cinttypes>
#include <cstring>

#include "state.h"

namespace ascend_sim::machine {
namespace {

constexpr Site kNoSite = ~Site{0};

// Marks the elements that hold the poison.
template <class Element>
void find_poison(const uint8_t* data, uint8_t* undefined, uint64_t size, Element poison) {
  const Element never_written = static_cast<Element>(0x0101010101010101 * kNeverWrittenInGm);
  for (uint64_t offset = 0; offset + sizeof(Element) <= size; offset += sizeof(Element)) {
    Element value;
    memcpy(&value, data + offset, sizeof(value));
    const Element mark = value == poison ? never_written : 0;
    memcpy(undefined + offset, &mark, sizeof(mark));
  }
}

// Says whether some bytes hold a pointer into a region, or to its end.
bool holds_pointer_into(const Region& region, const void* bytes, uint64_t size) {
  for (uint64_t offset = 0; offset + sizeof(uint64_t) <= size; ++offset) {
    uint64_t word;
    memcpy(&word, static_cast<const uint8_t*>(bytes) + offset, sizeof(word));
    if (word - region.begin <= region.size) return true;
  }
  return false;
}

// Returns the last access that changed a byte, or null.
const Access* last_writer(const std::vector<Access>& accesses, uint64_t byte) {
  for (auto access = accesses.rbegin(); access != accesses.rend(); ++access) {
    const bool changes = access->use != Use::Read && access->use != Use::WriteBack;
    if (changes && (access->mask >> byte & 1)) return &*access;
  }
  return nullptr;
}

}  // namespace

const char* describe_undefined(uint8_t reasons) {
  if (reasons & kNeverWrittenInGm) return "global memory that was never written";
  if (reasons & kNeverWrittenOnChip) return "memory on the chip that was never written";
  return "bytes to which a call gives no value, such as padding";
}

Region::Region(const AscendSimRegion& given, int32_t index)
    : description(given),
      name(given.name != nullptr ? given.name : "a tensor"),
      index(index),
      begin(reinterpret_cast<uint64_t>(given.begin)),
      size(given.size),
      origin(begin / kCacheLine * kCacheLine) {
  const uint64_t cells_size = ((size + 2 * kCacheLine) / kGranule + 1) * sizeof(uint32_t);
  shadow_size_ = cells_size + page_count() + 2 * size;
  shadow_ = map_pages(shadow_size_);
  cells = reinterpret_cast<uint32_t*>(shadow_);
  pages_ = shadow_ + cells_size;
  first_values_ = pages_ + page_count();
  undefined_ = first_values_ + size;
  description.written = 0;
}

Region::~Region() { munmap(shadow_, shadow_size_); }

void Region::advance_page(uint64_t page, PageState wanted) {
  if (pages_[page] == kUntouched) find_undefined(page);
  if (wanted == kWritten) memcpy(first_values_ + page * kPage, data_of_page(page), size_of_page(page));
  pages_[page] = wanted;
}

void Region::find_undefined(uint64_t page) {
  const uint64_t count = size_of_page(page);
  const uint8_t* data = data_of_page(page);
  uint8_t* undefined = undefined_ + page * kPage;
  if (description.poison_size == 2) find_poison<uint16_t>(data, undefined, count, description.poison);
  if (description.poison_size == 4) find_poison<uint32_t>(data, undefined, count, description.poison);
}

void Region::undo_writes() {
  for (uint64_t page = 0; page < page_count(); ++page) {
    if (pages_[page] != kWritten) continue;
    // An input may be read-only. A write to it has then crashed, and has changed nothing.
    const uint8_t* first_values = first_values_ + page * kPage;
    if (memcmp(data_of_page(page), first_values, size_of_page(page)) == 0) continue;
    memcpy(data_of_page(page), first_values, size_of_page(page));
  }
  madvise(shadow_, shadow_size_, MADV_DONTNEED);  // This fills it with zeros.
  description.written = 0;
  was_read_back = false;
}

uint64_t Region::digest_of_writes() const {
  uint64_t digest = 0;
  for (uint64_t page = 0; page < page_count(); ++page) {
    if (pages_[page] != kWritten) continue;
    for (uint64_t byte = 0; byte < size_of_page(page); ++byte) {
      const bool is_undefined = undefined_[page * kPage + byte] != 0;
      digest = mixed(digest, is_undefined ? ~uint64_t{0} : data_of_page(page)[byte]);
    }
  }
  return digest;
}

bool Region::has_pointer_into(const Region& other) const {
  for (uint64_t page = 0; page < page_count(); ++page) {
    // A pointer may lie across two pages.
    const uint64_t count = std::min(kPage + sizeof(uint64_t), size - page * kPage);
    if (pages_[page] != kUntouched && holds_pointer_into(other, data_of_page(page), count)) return true;
  }
  return false;
}

void Region::finish() {
  if (!description.written) return;
  const bool is_result = description.role != ASCEND_SIM_ROLE_WORKSPACE && !was_read_back;
  if (!is_result && description.poison_size == 0) return;

  Site last_site = kNoSite;
  for (uint64_t start = 0; start < size; start += kPage) {
    const uint64_t count = std::min(kPage, size - start);
    if (pages_[start / kPage] != kWritten || !any_undefined(undefined_ + start, count)) continue;
    for (uint64_t offset = start; offset < start + count; ++offset) {
      if (reasons_of(undefined_[offset]) != 0) finish_byte(offset, is_result, last_site);
    }
  }
}

void Region::finish_byte(uint64_t offset, bool is_result, Site& last_site) {
  const uint64_t place = begin + offset - origin;
  const Access* writer = last_writer(state().histories.accesses(cells[place / kGranule]), place % kGranule);
  if (writer == nullptr) return;

  if (description.poison_size != 0) {
    reinterpret_cast<uint8_t*>(begin)[offset] = description.poison >> (offset % description.poison_size * 8);
  }
  const uint8_t reasons = undefined_[offset];
  if (!is_result || (reasons & kAlreadyReported) != 0 || writer->site == last_site) return;
  last_site = writer->site;
  const char* call = state().sites.call(writer->site);
  const std::string message =
      format("%s leaves undefined bytes in %s, the first at byte %" PRIu64 ". They come from %s.", call, name.c_str(),
             offset, describe_undefined(reasons));
  add_finding({Fault::UndefinedValue, message, {writer->site}, writer->core, index, offset});
}

void GlobalMemory::add(const AscendSimRegion& description) { regions.emplace_back(description, regions.size()); }

Region* GlobalMemory::find_known(uint64_t address) {
  if (last_found_ != nullptr && last_found_->contains(address)) return last_found_;
  for (Region& region : regions) {
    if (region.contains(address) && region.is_reachable) return last_found_ = &region;
  }
  return nullptr;
}

Region* GlobalMemory::find(uint64_t address) {
  if (Region* known = find_known(address)) return known;
  // A stray pointer may land in any tensor of the process. That does not make the tensor the kernel's.
  Region* region = ask_caller(address);
  if (region == nullptr) return nullptr;
  region->is_reachable = has_pointer_into(*region);
  return region->is_reachable ? region : nullptr;
}

bool GlobalMemory::has_pointer_into(const Region& target) const {
  const AscendSimLaunch& launch = state().launch;
  if (holds_pointer_into(target, launch.arguments, launch.arguments_size)) return true;
  if (target.contains(reinterpret_cast<uint64_t>(launch.system_workspace))) return true;
  // A table of pointers is small, so the small regions come first.
  std::multimap<uint64_t, const Region*> by_size;
  for (const Region& region : regions) by_size.insert({region.size, &region});
  return std::any_of(by_size.begin(), by_size.end(),
                     [&](auto entry) { return entry.second->has_pointer_into(target); });
}

Region* GlobalMemory::ask_caller(uint64_t address) {
  // The caller names each region only once.
  for (Region& region : regions) {
    if (region.contains(address)) return &region;
  }
  const auto find_region = state().launch.find_region;
  if (find_region == nullptr || address == 0) return nullptr;
  AscendSimRegion found = {};
  bool was_found = false;
  run_on_host_stack([&] { was_found = find_region(address, &found); });
  if (!was_found || address - reinterpret_cast<uint64_t>(found.begin) >= found.size) return nullptr;
  add(found);
  return &regions.back();
}

Region* GlobalMemory::intended_by(const Address& address) {
  Region* region = find(address.begin);
  return region != nullptr ? region : find(address.at);
}

void report_outside_region(const Region* region, uint64_t begin, uint64_t end, Site site, bool is_write) {
  if (count_repeat(Fault::OutOfBounds, {site})) return;
  const char* call = state().sites.call(site);
  const char* verb = is_write ? "writes" : "reads";

  // A pointer that has just left a tensor was most likely made from it.
  uint64_t nearest = region != nullptr ? 0 : 1 << 16;
  for (const Region& other : state().global_memory.regions) {
    const uint64_t distance = begin < other.begin ? other.begin - begin : begin - (other.begin + other.size);
    if (distance >= nearest || !other.is_reachable) continue;
    nearest = distance;
    region = &other;
  }

  if (region == nullptr) {
    const char* cause = begin < (uint64_t{1} << 24) ? " The pointer was probably null." : "";
    return add_finding(Fault::OutOfBounds, {site},
                       format("%s %s %" PRIu64 " bytes at an address that is in none of the kernel's tensors.%s", call,
                              verb, end - begin, cause));
  }
  const int64_t first = begin - region->begin;
  const int64_t last = end - 1 - region->begin;
  const std::string message = format("%s %s bytes %" PRId64 " to %" PRId64 " of %s, which has %" PRIu64 " bytes.", call,
                                     verb, first, last, region->name.c_str(), region->size);
  add_finding({Fault::OutOfBounds, message, {site}, running().index, region->index, static_cast<uint64_t>(first)});
}

}  // namespace ascend_sim::machine
