// The lanes of one block access, walked as runs of adjacent addresses without building the whole address block.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <vector>

#include "elements.h"

namespace ascend::sim {

constexpr int kMaxRank = 16;
using Extents = std::array<int64_t, kMaxRank>;

// An array that is broadcast over the block: its stride is 0 where it repeats.
struct Operand {
  const char* data;
  Extents strides;
  int item_size;
  int64_t scale;  // bytes for each unit of an offset
};

struct Run {
  int64_t lane;  // counted in walking order
  int64_t count;
  int64_t address;
  bool live;
};

// A lane's address is `base` plus every scaled offset; it is live where every mask is true.
class Lanes {
 public:
  int rank = 0;
  Extents shape;
  int64_t base = 0;
  std::vector<Operand> offsets, masks;

  void reset(const std::vector<int64_t>& block, int64_t base_address) {
    rank = std::max<int>(block.size(), 1);
    shape[0] = 1;
    std::copy(block.begin(), block.end(), shape.begin());
    base = base_address;
    offsets.clear();
    masks.clear();
  }

  // Walks along the axis on which addresses are adjacent, so that a transposed block is copied in bulk too.
  void choose_inner_axis(int element_size) {
    inner_ = rank - 1;
    for (int axis = rank - 1; rank > 1 && axis >= 0; --axis) {
      if (shape[axis] == 1) continue;
      uint64_t step = 0;
      for (const Operand& term : offsets)
        step += offset_at(term, term.data + term.strides[axis]) - offset_at(term, term.data);
      if (step == static_cast<uint64_t>(element_size)) {
        inner_ = axis;
        break;
      }
    }
  }

  int inner_axis() const { return inner_; }

  // The strides of an array whose items lie in walking order.
  Extents walking_strides(int item_size) const {
    Extents strides;
    strides[inner_] = item_size;
    int64_t step = item_size * shape[inner_];
    for (int axis = rank - 1; axis >= 0; --axis) {
      if (axis == inner_) continue;
      strides[axis] = step;
      step *= shape[axis];
    }
    return strides;
  }

  // Where a lane, counted in walking order, is in an operand.
  const char* item_of(const Operand& operand, int64_t lane) const {
    if (rank == 1) return operand.data + lane * operand.strides[0];
    const char* item = operand.data + lane % shape[inner_] * operand.strides[inner_];
    lane /= shape[inner_];
    for (int axis = rank - 1; lane; --axis) {
      if (axis == inner_) continue;
      item += lane % shape[axis] * operand.strides[axis];
      lane /= shape[axis];
    }
    return item;
  }

  // Whether the operand's items lie in walking order, with no gaps. A run may then go on over several of its rows.
  bool is_in_walking_order(const Operand& operand) const {
    const Extents strides = walking_strides(operand.item_size);
    for (int axis = 0; axis < rank; ++axis)
      if (shape[axis] > 1 && operand.strides[axis] != strides[axis]) return false;
    return true;
  }

  // Visits every lane once. A masked-off run has no address unless `address_masked()` is true.
  // With `joins_rows`, a live run goes on into the next row if the addresses do.
  template <class AddressMasked, class Visit>
  void walk(int element_size, bool joins_rows, AddressMasked address_masked, Visit visit) {
    Run held{0, 0, 0, true};
    const auto release = [&] {
      if (held.count) visit(held);
      held.count = 0;
    };
    walk_rows(element_size, address_masked, [&](const Run& run) {
      const uint64_t held_end = static_cast<uint64_t>(held.address) + held.count * element_size;
      if (held.count && run.live && static_cast<uint64_t>(run.address) == held_end) {
        held.count += run.count;
        return;
      }
      release();
      if (!run.live || !joins_rows) return visit(run);
      held = run;
    });
    release();
  }

 private:
  template <class AddressMasked, class Visit>
  void walk_rows(int element_size, AddressMasked address_masked, Visit visit) {
    const int64_t width = shape[inner_];
    const auto varies_both_ways = [&](const Operand& each) { return each.strides[inner_] && varies_by_row(each); };
    const auto varies_by_column = [&](const Operand& each) { return each.strides[inner_] != 0; };
    const bool columns_vary = std::any_of(offsets.begin(), offsets.end(), varies_both_ways);
    const bool mask_varies = std::any_of(masks.begin(), masks.end(), varies_both_ways);
    const bool masks_columns = std::any_of(masks.begin(), masks.end(), varies_by_column);
    std::fill_n(index_.begin(), rank, 0);
    int64_t lane = 0;
    bool adjacent = false;
    do {
      if (lane == 0 || columns_vary) adjacent = compute_columns(element_size);
      if (masks_columns && (lane == 0 || mask_varies)) compute_mask();
      uint64_t row = base;
      for (const Operand& term : offsets)
        if (!term.strides[inner_]) row += offset_at(term, row_of(term));
      bool is_row_live = true;
      for (const Operand& mask : masks)
        if (!mask.strides[inner_] && !*row_of(mask)) is_row_live = false;
      const bool is_mixed = is_row_live && masks_columns;
      for (int64_t column = 0; column < width;) {
        const bool live = is_mixed ? live_[column] : is_row_live;
        const int64_t end = is_mixed ? next_change(column, width) : width;
        const bool whole = adjacent || !(live || address_masked());
        while (column < end) {
          int64_t count = whole ? end - column : 1;
          while (column + count < end && columns_[column + count] == columns_[column] + count * element_size) ++count;
          const uint64_t within = adjacent ? columns_[0] + column * element_size : columns_[column];
          visit(Run{lane + column, count, static_cast<int64_t>(row + within), live});
          column += count;
        }
      }
      lane += width;
    } while (next_row());
  }

  // Where the row that is being walked starts in an operand.
  const char* row_of(const Operand& operand) const {
    if (rank == 2) return operand.data + index_[1 - inner_] * operand.strides[1 - inner_];
    const char* row = operand.data;
    for (int axis = 0; axis < rank; ++axis) row += index_[axis] * operand.strides[axis];
    return row;
  }

  static uint64_t offset_at(const Operand& term, const char* item) {
    const int64_t value = term.item_size == 4 ? read_as<int32_t>(item) : read_as<int64_t>(item);
    return static_cast<uint64_t>(value) * term.scale;
  }

  bool varies_by_row(const Operand& operand) const {
    for (int axis = 0; axis < rank; ++axis)
      if (axis != inner_ && operand.strides[axis]) return true;
    return false;
  }

  template <class T>
  ASCEND_VECTORISED static bool counts_up(const char* row, int64_t width, int64_t step) {
    using Bits = std::make_unsigned_t<T>;
    Bits expected = read_as<Bits>(row), differs = 0;
    for (int64_t i = 0; i < width; ++i, expected += step) differs |= read_as<Bits>(row + i * sizeof(T)) ^ expected;
    return !differs && read_as<T>(row + (width - 1) * sizeof(T)) >= read_as<T>(row);
  }

  // Returns true when the row's addresses are adjacent; then only the first column is computed.
  bool compute_columns(int element_size) {
    const int64_t width = shape[inner_];
    if (static_cast<int64_t>(columns_.size()) < width) columns_.resize(width);
    const Operand* only = nullptr;
    int terms = 0;
    for (const Operand& term : offsets)
      if (term.strides[inner_]) only = &term, ++terms;
    if (terms == 1 && only->strides[inner_] == only->item_size && element_size % only->scale == 0) {
      const char* row = row_of(*only);
      columns_[0] = offset_at(*only, row);
      if ((only->item_size == 4 ? counts_up<int32_t> : counts_up<int64_t>)(row, width, element_size / only->scale))
        return true;
    }
    std::fill_n(columns_.begin(), width, 0);
    for (const Operand& term : offsets) {
      const char* row = row_of(term);
      if (const int64_t step = term.strides[inner_])
        for (int64_t i = 0; i < width; ++i) columns_[i] += offset_at(term, row + i * step);
    }
    return false;
  }

  // Applies the masks that vary along a row.
  void compute_mask() {
    const int64_t width = shape[inner_];
    live_.assign(width, 1);
    char* __restrict live = live_.data();
    for (const Operand& mask : masks) {
      const char* row = row_of(mask);
      const int64_t step = mask.strides[inner_];
      if (step == 1) {
        for (int64_t i = 0; i < width; ++i) live[i] &= row[i] != 0;
      } else if (step != 0) {
        for (int64_t i = 0; i < width; ++i) live[i] &= row[i * step] != 0;
      }
    }
  }

  int64_t next_change(int64_t column, int64_t width) const {
    const void* found = std::memchr(live_.data() + column, !live_[column], width - column);
    return found ? static_cast<const char*>(found) - live_.data() : width;
  }

  bool next_row() {
    for (int axis = rank - 1; axis >= 0; --axis) {
      if (axis == inner_) continue;
      if (++index_[axis] < shape[axis]) return true;
      index_[axis] = 0;
    }
    return false;
  }

  int inner_ = 0;
  Extents index_;
  std::vector<uint64_t> columns_;
  std::vector<char> live_;
};

}  // namespace ascend::sim
