// Compares View, Lanes and Collisions with plain loops, on random inputs.
#include <map>
#include <set>

#include "../collisions.h"
#include "../lanes.h"
#include "../view.h"
#include "check.h"

using namespace ascend::sim;

namespace {

using Numbers = std::vector<int64_t>;

// Every index of a shape, with the last axis moving fastest.
std::vector<Numbers> indices_of(const Numbers& shape) {
  std::vector<Numbers> indices(1);
  for (const int64_t size : shape) {
    std::vector<Numbers> longer;
    for (const Numbers& start : indices) {
      for (int64_t i = 0; i < size; ++i) {
        longer.push_back(start);
        longer.back().push_back(i);
      }
    }
    indices = longer;
  }
  return indices;
}

int64_t offset_of(const Numbers& index, const int64_t* strides) {
  int64_t offset = 0;
  for (size_t axis = 0; axis < index.size(); ++axis) offset += index[axis] * strides[axis];
  return offset;
}

// The view may be empty, have gaps, repeat elements or overlap itself.
void test_a_random_view() {
  const int element_size = 1 << below(4);
  Numbers sizes(below(4));
  Numbers strides;
  for (int64_t& size : sizes) {
    size = below(5);
    strides.push_back(below(12));
  }
  std::set<int64_t> owned;
  for (const Numbers& index : indices_of(sizes))
    for (int byte = 0; byte < element_size; ++byte) owned.insert(offset_of(index, strides.data()) * element_size + byte);
  const int64_t span = owned.empty() ? 0 : *owned.rbegin() + 1;

  const View view(sizes, strides, element_size);
  for (int64_t offset = -3; offset < span + 3; ++offset) {
    const int64_t bytes = 1 + below(40);
    int64_t prefix = 0;
    while (prefix < bytes && owned.count(offset + prefix)) ++prefix;
    EXPECT(view.owned_prefix(offset, bytes) == prefix);
    EXPECT(view.spans(offset, bytes) == (offset >= 0 && offset + bytes <= span));
  }
}

// An array that repeats along random axes of a block. It has no spare bytes, so the sanitizer sees any step outside.
struct RandomOperand {
  std::vector<char> bytes;
  Operand operand{};

  RandomOperand(const Numbers& shape, int item_size, int64_t scale) {
    int64_t step = item_size;
    for (int axis = shape.size() - 1; axis >= 0; --axis) {
      if (shape[axis] == 1 || below(3) == 0) continue;
      operand.strides[axis] = step;
      step *= shape[axis];
    }
    bytes.resize(step);
    const bool counts_up = below(2);
    for (int64_t i = 0; i < step / item_size; ++i) {
      char* item = &bytes[i * item_size];
      const int64_t number = counts_up ? i : below(20) - 10;
      if (item_size == 1) *item = below(4) != 0;
      if (item_size == 4) write_as<int32_t>(item, number);
      if (item_size == 8) write_as<int64_t>(item, number);
    }
    operand.data = bytes.data();
    operand.item_size = item_size;
    operand.scale = scale;
  }
};

int64_t item_at(const Operand& operand, const Numbers& index) {
  const char* item = operand.data + offset_of(index, operand.strides.data());
  if (operand.item_size == 1) return *item;
  return operand.item_size == 4 ? read_as<int32_t>(item) : read_as<int64_t>(item);
}

// The same object serves every block, as it serves every access of a launch.
void test_a_random_block(Lanes& lanes) {
  const int element_size = 1 << below(4);
  const bool addresses_masked_lanes = below(2);
  Numbers shape(1 + below(3));
  for (int64_t& size : shape) size = 1 + below(6);
  lanes.reset(shape, 4096);
  std::vector<RandomOperand> operands;
  for (int64_t count = below(3); count > 0; --count) {
    operands.emplace_back(shape, below(2) ? 4 : 8, below(4) ? element_size : 1);
    lanes.offsets.push_back(operands.back().operand);
  }
  for (int64_t count = below(3); count > 0; --count) {
    operands.emplace_back(shape, 1, 1);
    lanes.masks.push_back(operands.back().operand);
  }
  lanes.choose_inner_axis(element_size);

  Numbers addresses;
  std::vector<bool> is_live;
  const bool joins_rows = below(2);
  lanes.walk(element_size, joins_rows, [&] { return addresses_masked_lanes; }, [&](const Run& run) {
    EXPECT(run.lane == static_cast<int64_t>(addresses.size()));
    for (int64_t i = 0; i < run.count; ++i) {
      addresses.push_back(run.address + i * element_size);
      is_live.push_back(run.live);
    }
  });

  const std::vector<Numbers> indices = indices_of(shape);
  EXPECT(addresses.size() == indices.size());
  for (const Numbers& index : indices) {
    int64_t address = lanes.base;
    for (const Operand& term : lanes.offsets) address += item_at(term, index) * term.scale;
    bool live = true;
    for (const Operand& mask : lanes.masks) live = live && item_at(mask, index);
    const int64_t lane = offset_of(index, lanes.walking_strides(1).data());
    EXPECT(is_live.at(lane) == live);
    for (const Operand& term : lanes.offsets)
      EXPECT(lanes.item_of(term, lane) == term.data + offset_of(index, term.strides.data()));
    if (live || addresses_masked_lanes) EXPECT(addresses.at(lane) == address);
  }
}

void test_random_collisions() {
  std::vector<std::vector<char>> pieces(1 + below(4));
  std::map<int64_t, std::set<char>> written;
  Collisions collisions;
  for (std::vector<char>& values : pieces) {
    const int64_t address = below(12);
    values.resize(1 + below(5));
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = below(4) == 0;
      written[address + i].insert(values[i]);
    }
    collisions.add({address, static_cast<int64_t>(values.size()), values.data()});
  }
  std::set<int64_t> found;
  collisions.for_each(1, 1, 1, [&](int64_t address) { found.insert(address); });
  std::set<int64_t> expected;
  for (const auto& [address, values] : written)
    if (values.size() > 1) expected.insert(address);
  EXPECT(found == expected);
}

}  // namespace

void test_addressing() {
  Lanes lanes;
  for (int round = 0; round < 3000; ++round) {
    test_a_random_view();
    test_a_random_block(lanes);
    test_random_collisions();
  }
}
