// A square mask as bits, set where a query sees a key.
#pragma once

#include <vector>

#include "view.h"

namespace ascend::mask {

class Bits {
 public:
  explicit Bits(int64_t side) : side(side), words(divide_up(side, 64)), cells_(side * words) {}
  Bits(Source mask, int threads);

  uint64_t* row(int64_t index) { return cells_.data() + index * words; }
  const uint64_t* row(int64_t index) const { return cells_.data() + index * words; }
  bool sees(int64_t query, int64_t key) const { return row(query)[key / 64] >> key % 64 & 1; }
  void set(int64_t query, int64_t key) { row(query)[key / 64] |= uint64_t{1} << key % 64; }
  int64_t count(int64_t query) const;
  Bits transposed(int threads) const;

  int64_t side, words;

 private:
  std::vector<uint64_t> cells_;
};

// Calls `visit(index)` for each bit that is set in the words that `word_at` gives, in rising order.
template <class Words, class Visit>
void for_each_bit(int64_t words, const Words& word_at, const Visit& visit) {
  for (int64_t index = 0; index < words; ++index)
    for (uint64_t word = word_at(index); word; word &= word - 1) visit(index * 64 + __builtin_ctzll(word));
}

}  // namespace ascend::mask
