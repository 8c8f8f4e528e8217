// The pattern that marks memory as never written.
#pragma once

#include <cstdint>
#include <unordered_set>

#include "elements.h"

namespace ascend::sim {

// Repeated, it is a NaN in fp16, bf16, fp32 and fp64, a huge integer, and no valid bool.
constexpr uint16_t kPoison = 0x7ff5;
constexpr uint64_t kPoisonWord = kPoison * 0x0001000100010001;

// `data` is even, as every allocation is.
inline void fill_poison(char* data, int64_t bytes) {
  for (int64_t i = 0; i + 2 <= bytes; i += 2) write_as<uint16_t>(data + i, kPoison);
  if (bytes % 2) data[bytes - 1] = static_cast<char>(kPoison & 0xff);
}

// The never-written elements of a storage that began as poison. Reading the pattern from memory, rather than
// tracking writes, keeps up with whatever torch or C++ code writes between launches.
class Unwritten {
 public:
  explicit Unwritten(int element_size) : size_(element_size) {}

  // Calls visit(offset) for each element that meets the byte range and was never written.
  template <class Visit>
  void for_each(const char* storage, int64_t offset, int64_t bytes, Visit visit) const {
    for_each_poisoned(storage, offset, bytes, [&](int64_t at) {
      if (!lookalikes_.count(at)) visit(at);
    });
  }

  // A narrow value that a kernel stores may equal the pattern by chance.
  void note_store(const char* storage, int64_t offset, int64_t bytes) {
    if (size_ > 2) return;
    for_each_poisoned(storage, offset, bytes, [&](int64_t at) { lookalikes_.insert(at); });
  }

  int element_size() const { return size_; }

 private:
  template <class Visit>
  void for_each_poisoned(const char* storage, int64_t offset, int64_t bytes, Visit visit) const {
    const int64_t first = offset - offset % size_, end = offset + bytes;
    if (size_ == 1) return scan<uint8_t>(storage, first, end, visit);
    if (size_ == 2) return scan<uint16_t>(storage, first, end, visit);
    if (size_ == 4) return scan<uint32_t>(storage, first, end, visit);
    scan<uint64_t>(storage, first, end, visit);
  }

  template <class T, class Visit>
  static void scan(const char* storage, int64_t first, int64_t end, Visit visit) {
    const int64_t count = (end - first + sizeof(T) - 1) / sizeof(T);
    const auto poisoned = [&](int64_t i) {
      const int64_t at = first + i * sizeof(T);
      return read_as<T>(storage + at) == static_cast<T>(sizeof(T) == 1 ? kPoison >> (at % 2 * 8) : kPoisonWord);
    };
    T any = 0;
    for (int64_t i = 0; i < count; ++i) any |= poisoned(i);
    for (int64_t i = 0; any && i < count; ++i)
      if (poisoned(i)) visit(first + i * sizeof(T));
  }

  int size_;
  std::unordered_set<int64_t> lookalikes_;
};

}  // namespace ascend::sim
