// The pattern that marks memory as never written.
#pragma once

#include <array>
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

// Fills `data` with what the pattern has at `offset` in an allocation.
inline void fill_poison_at(char* data, int64_t offset, int64_t bytes) {
  for (int64_t i = 0; i < bytes; ++i) data[i] = static_cast<char>(kPoison >> ((offset + i) % 2 * 8));
}

// Says whether any 16-bit word is the pattern. Nearly every load asks, so the loop has no branch.
ASCEND_VECTORISED inline bool may_hold_poison(const char* data, int64_t bytes) {
  uint16_t found = 0;
  for (int64_t i = 0; i < bytes / 2; ++i) found |= read_as<uint16_t>(data + 2 * i) == kPoison;
  return found;
}

// The never-written elements of a storage. Reading the pattern from memory, rather than tracking writes, keeps up
// with whatever torch or C++ code writes between launches.
//
// Narrow data can equal the pattern by chance, so there is a set of exceptions. If the pattern is trusted, they are
// the elements that only look never written. If it is not, they are the only ones that are never written.
class Unwritten {
 public:
  Unwritten(int element_size, bool trusts_pattern) : size_(element_size), trusts_pattern_(trusts_pattern) {}

  // Calls visit(offset) for each element that meets the byte range and was never written.
  template <class Visit>
  void for_each(const char* storage, int64_t offset, int64_t bytes, Visit visit) const {
    for_each_poisoned(storage, offset, bytes, [&](int64_t at) {
      const bool is_exception = exceptions_.count(at);
      if (is_exception != trusts_pattern_) visit(at);
    });
  }

  // Called after real values were written to the byte range.
  void note_store(const char* storage, int64_t offset, int64_t bytes) {
    if (!raced_.empty()) for_each_element(offset, bytes, [&](int64_t at) { raced_.erase(at); });
    if (size_ > 2) return;
    if (trusts_pattern_) {
      for_each_poisoned(storage, offset, bytes, [&](int64_t at) { exceptions_.insert(at); });
    } else if (!exceptions_.empty()) {
      for_each_element(offset, bytes, [&](int64_t at) { exceptions_.erase(at); });
    }
  }

  // Makes the byte range never written again.
  void erase(char* storage, int64_t offset, int64_t bytes) {
    fill_poison_at(storage + offset, offset, bytes);
    was_erased_ = true;
    if (size_ > 2) {
      trusts_pattern_ = true;
    } else if (trusts_pattern_) {
      for_each_element(offset, bytes, [&](int64_t at) { exceptions_.erase(at); });
    } else {
      for_each_element(offset, bytes, [&](int64_t at) { exceptions_.insert(at); });
    }
  }

  // Erases a value that racing writes left, and remembers why.
  void erase_raced(char* storage, int64_t offset, int64_t bytes) {
    erase(storage, offset, bytes);
    for_each_element(offset, bytes, [&](int64_t at) { raced_.insert(at); });
  }

  // A quick test that is false for nearly all data.
  bool may_meet(const char* storage, int64_t offset, int64_t bytes) const {
    if (!trusts_pattern_ && exceptions_.empty()) return false;
    return size_ == 1 || ((offset | bytes) & 1) || may_hold_poison(storage + offset, bytes);
  }

  bool is_raced(int64_t at) const { return !raced_.empty() && raced_.count(at); }
  bool was_erased() const { return was_erased_; }
  int element_size() const { return size_; }

 private:
  template <class Visit>
  void for_each_element(int64_t offset, int64_t bytes, Visit visit) const {
    for (int64_t at = offset & -int64_t{size_}; at < offset + bytes; at += size_) visit(at);
  }

  template <class Visit>
  void for_each_poisoned(const char* storage, int64_t offset, int64_t bytes, Visit visit) const {
    const int64_t first = offset & -int64_t{size_}, end = offset + bytes;
    if (!may_meet(storage, offset, bytes)) return;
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
    for (int64_t i = 0; i < count; ++i)
      if (poisoned(i)) visit(first + i * sizeof(T));
  }

  int size_;
  bool trusts_pattern_;
  bool was_erased_ = false;
  std::unordered_set<int64_t> exceptions_, raced_;
};

}  // namespace ascend::sim
