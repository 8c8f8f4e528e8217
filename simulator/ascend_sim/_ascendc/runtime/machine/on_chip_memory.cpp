#include <sys/mman.h>

#include <cinttypes>
#include <cstring>
#include <set>

#include "state.h"

namespace ascend_sim::machine {
namespace {

constexpr uint64_t kWindow = uint64_t{1} << 32;
constexpr uint64_t kWindowUnit = 1 << 16;
constexpr uint64_t kChunkCount = 64;
constexpr uint8_t kGarbage = 0xff;  // It is NaN in every floating type.

std::vector<OnChipMemory*> spare_memories;

uint64_t round_up(uint64_t value, uint64_t step) { return (value + step - 1) / step * step; }

// Kernels cast on-chip pointers to 32-bit integers and expect offsets. So a space starts at a multiple of 2^32.
uint8_t* map_window(uint64_t size) {
  size = round_up(size, kWindowUnit);
  void* reserved = mmap(nullptr, kWindow + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (reserved == MAP_FAILED) unsupported("a process with so little address space");
  const uint64_t first = reinterpret_cast<uint64_t>(reserved);
  const uint64_t start = round_up(first, kWindow);
  munmap(reserved, start - first);
  munmap(reinterpret_cast<void*>(start + size), first + kWindow - start);
  mprotect(reinterpret_cast<void*>(start), size, PROT_READ | PROT_WRITE);
  return reinterpret_cast<uint8_t*>(start);
}

// For each space, where the tensors begin and end that a core has placed by hand.
struct PlacedByHand {
  std::set<std::pair<int64_t, int64_t>> buffers[kSpaceCount];
};

// Says whether an operand leaves a tensor that was placed by hand, but reaches no tensor beside it.
bool grows_into_unused_memory(const Address& address, int64_t begin, int64_t end) {
  const auto& buffers = core_state<PlacedByHand>().buffers[static_cast<int>(address.space)];
  const int64_t own_begin = address.begin;
  const int64_t own_end = address.end;
  if (buffers.count({own_begin, own_end}) == 0) return false;
  for (const auto& [other_begin, other_end] : buffers) {
    const bool is_beside = other_begin >= own_end || other_end <= own_begin;
    if (is_beside && other_begin < end && begin < other_end) return false;
  }
  return true;
}

}  // namespace

uint8_t* map_pages(uint64_t size) {
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  return static_cast<uint8_t*>(pages);
}

OnChipMemory::OnChipMemory(uint64_t size)
    : size(size), chunk_size_(round_up(size, kChunkCount * kGranule) / kChunkCount) {
  const uint64_t capacity = chunk_size_ * kChunkCount;
  data = map_window(capacity);
  undefined = map_pages(capacity + capacity / kGranule * sizeof(uint32_t));
  cells = reinterpret_cast<uint32_t*>(undefined + capacity);
}

OnChipMemory* OnChipMemory::take(uint64_t size) {
  for (size_t index = spare_memories.size(); index-- > 0;) {
    OnChipMemory* memory = spare_memories[index];
    if (memory->size != size) continue;
    spare_memories.erase(spare_memories.begin() + index);
    return memory;
  }
  return new OnChipMemory(size);
}

void OnChipMemory::give_back(Histories& histories) {
  const uint64_t granules = chunk_size_ / kGranule;
  for (uint64_t chunk = 0; chunk < kChunkCount; ++chunk) {
    if (prepared_chunks_ >> chunk & 1) histories.forget(cells + chunk * granules, granules);
  }
  prepared_chunks_ = 0;
  spare_memories.push_back(this);
}

void OnChipMemory::prepare(uint64_t begin, uint64_t end) {
  const uint64_t from_first = ~uint64_t{0} << (begin / chunk_size_);
  const uint64_t up_to_last = ~uint64_t{0} >> (kChunkCount - 1 - (end - 1) / chunk_size_);
  for (uint64_t missing = from_first & up_to_last & ~prepared_chunks_; missing != 0; missing &= missing - 1) {
    const uint64_t offset = __builtin_ctzll(missing) * chunk_size_;
    memset(data + offset, kGarbage, chunk_size_);
    memset(undefined + offset, kNeverWrittenOnChip, chunk_size_);
  }
  prepared_chunks_ |= from_first & up_to_last;
}

bool OnChipMemory::is_in_window(uint64_t pointer) const {
  return pointer - reinterpret_cast<uint64_t>(data) < round_up(size, kWindowUnit);
}

OnChipMemory& memory_of(Space space) {
  OnChipMemory*& memory = running().memories[static_cast<int>(space)];
  if (memory == nullptr) memory = OnChipMemory::take(size_of(space));
  return *memory;
}

OnChipMemory& check_on_chip(const Address& address, Extent extent, Site site, bool is_write) {
  const char* call = state().sites.call(site);
  const char* verb = is_write ? "writes" : "reads";
  const char* space = name_of(address.space);
  if (address.space == Space::None) {
    stop(Fault::BadParameter, "%s %s a LocalTensor that was never given a buffer.", call, verb);
  }
  if (!running().has(address.space)) {
    stop(Fault::BadParameter, "%s %s %s, which a %s core does not have.", call, verb, space, running().kind());
  }

  // An offset has 32 bits on the chip, so a step back past 0 looks like a very large one.
  const int64_t begin = static_cast<int32_t>(address.at) + extent.begin;
  const int64_t end = static_cast<int32_t>(address.at) + extent.end;
  const int64_t size = size_of(address.space);
  if (begin < 0 || end > size) {
    stop(Fault::OnChipOverflow, "%s %s bytes %" PRId64 " to %" PRId64 " of %s, which has %" PRId64 " bytes.", call,
         verb, begin, end - 1, space, size);
  }

  const int64_t buffer_begin = address.begin;
  const int64_t buffer_end = address.end;
  const bool leaves_buffer = buffer_end != 0 && (begin < buffer_begin || end > buffer_end);
  if (leaves_buffer && !grows_into_unused_memory(address, begin, end) && !count_repeat(Fault::OutOfBounds, {site})) {
    add_finding(
        Fault::OutOfBounds, {site},
        format("%s %s bytes %" PRId64 " to %" PRId64 " of a buffer of %" PRId64 " bytes, which starts at byte %" PRId64
               " of %s. So it reaches into the memory beside that buffer.",
               call, verb, begin - buffer_begin, end - 1 - buffer_begin, buffer_end - buffer_begin, buffer_begin,
               space));
  }

  OnChipMemory& memory = memory_of(address.space);
  memory.prepare(begin, end);
  return memory;
}

}  // namespace ascend_sim::machine

namespace ascend_sim {
using namespace machine;

const char* name_of(Space space) {
  static const char* const kNames[] = {"no memory",         "GM", "UB", "L1", "L0A", "L0B", "L0C", "the bias table",
                                       "the Fixpipe buffer"};
  return kNames[static_cast<int>(space)];
}

uint64_t size_of(Space space) {
  // In the order of `Space`. They are the same on every A2 and A3.
  constexpr uint64_t kKibibytes[kSpaceCount] = {0, 0, 192, 512, 64, 64, 128, 1, 7};
  return kKibibytes[static_cast<int>(space)] * 1024;
}

void place_by_hand(const Address& buffer) {
  if (now.core == nullptr || buffer.end == 0) return;
  core_state<PlacedByHand>().buffers[static_cast<int>(buffer.space)].insert({buffer.begin, buffer.end});
}

}  // namespace ascend_sim
