// Finds lanes of one store that write different values to one address.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

namespace ascend::sim {

class Collisions {
 public:
  // Adjacent lanes of the store.
  struct Piece {
    int64_t address;
    int64_t bytes;
    const char* registers;
  };

  void clear() {
    pieces_.clear();
    ascends_ = true;
  }

  void add(const Piece& piece) {
    if (!pieces_.empty() && piece.address < end_of(pieces_.back())) ascends_ = false;
    pieces_.push_back(piece);
  }

  // Calls visit(address) for each collision. A lane takes `size` bytes in memory and `width` bytes in its register,
  // and the registers of a piece are `step` bytes apart.
  template <class Visit>
  void for_each(int size, int width, int64_t step, Visit visit) {
    if (ascends_) return;
    std::sort(pieces_.begin(), pieces_.end(), [](const Piece& a, const Piece& b) { return a.address < b.address; });
    const auto value_at = [&](const Piece& piece, int64_t address) {
      return piece.registers + (address - piece.address) / size * step;
    };
    // The piece that reaches furthest covers every address that the next one shares with any earlier one.
    const Piece* furthest = &pieces_[0];
    for (size_t i = 1; i < pieces_.size(); ++i) {
      const Piece& piece = pieces_[i];
      const int64_t shared_end = std::min(end_of(piece), end_of(*furthest));
      for (int64_t address = piece.address; address < shared_end; address += size)
        if (std::memcmp(value_at(piece, address), value_at(*furthest, address), width)) visit(address);
      if (end_of(piece) > end_of(*furthest)) furthest = &piece;
    }
  }

 private:
  static int64_t end_of(const Piece& piece) { return piece.address + piece.bytes; }

  std::vector<Piece> pieces_;
  bool ascends_ = true;  // then no two pieces overlap
};

}  // namespace ascend::sim
