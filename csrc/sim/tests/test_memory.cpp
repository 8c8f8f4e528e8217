// Checks what Memory reads, writes and reports. The launch goes on past each fault, as it does past a known one.
#include "../mapping.h"
#include "../memory.h"
#include "check.h"

using namespace ascend::sim;

namespace {

using Faults = std::vector<Fault>;
using Indices = std::vector<int64_t>;
using Values = std::vector<int32_t>;

class Recorder : public Observer {
 public:
  explicit Recorder(Faults& faults) : faults_(faults) {}
  void report(Fault fault, int, int64_t, int, int64_t) override { faults_.push_back(fault); }
  bool touches_masked_lanes(int) override { return true; }

 private:
  Faults& faults_;
};

template <class T>
Operand operand_of(const std::vector<T>& items, int64_t scale = 1) {
  Operand operand{reinterpret_cast<const char*>(items.data()), {}, sizeof(T), scale};
  operand.strides[0] = sizeof(T);
  return operand;
}

// A launch with one int32 tensor. Its storage has no spare bytes, so the sanitizer sees any step outside.
class Launch {
 public:
  Faults faults;
  Values data;
  Memory memory{std::make_unique<Recorder>(faults)};

  explicit Launch(const Values& initial, int64_t stride = 1, Protection protection = Protection::none) : data(initial) {
    memory.add_storage(reinterpret_cast<char*>(data.data()), 4, true, protection, std::make_shared<Unwritten>(4, true));
    const int64_t size = (data.size() + stride - 1) / stride;
    pointer_ = memory.add_region(0, 0, View({size}, {stride}, 4));
    memory.enter(0);
  }

  Values load(const Indices& indices, const std::vector<char>& mask = {}) {
    const Site& site = new_site(indices, false, Update::none);
    if (!mask.empty()) memory.lanes.masks.push_back(operand_of(mask));
    Values result(indices.size(), -1);
    memory.load(site, nullptr, reinterpret_cast<char*>(result.data()));
    return result;
  }

  void store(const Indices& indices, const Values& values, const Values& tickets = {}) {
    const Operand ticket_operand = operand_of(tickets);
    memory.store(new_site(indices, true, Update::none), operand_of(values), tickets.empty() ? nullptr : &ticket_operand);
  }

  Values atomic(Update update, const Indices& indices, const Values& values, const Values& expected = {}) {
    const Operand compared = operand_of(expected);
    Values old(indices.size());
    memory.update(new_site(indices, true, update), operand_of(values), expected.empty() ? nullptr : &compared,
                  reinterpret_cast<char*>(old.data()));
    return old;
  }

  const Indices& doubtful_lanes(Doubt why) const { return memory.doubts[static_cast<int>(why)].lanes; }

 private:
  // Makes a site, and points the lanes at the indices.
  const Site& new_site(const Indices& indices, bool writes, Update update) {
    Site& site = sites_.emplace_back();
    site.index = sites_.size() - 1;
    site.kind = Kind::i32;
    site.shape = {static_cast<int64_t>(indices.size())};
    site.update = update;
    site.writes = writes;
    site.synchronising = update != Update::none;
    site.acquires = site.synchronising;
    memory.lanes.reset(site.shape, pointer_);
    memory.lanes.offsets.push_back(operand_of(indices, 4));
    memory.lanes.choose_inner_axis(4);
    return site;
  }

  std::deque<Site> sites_;
  int64_t pointer_;
};

// Some lanes are before the tensor, after it, or in its gaps.
void test_a_random_store_and_load() {
  const int64_t stride = 1 + below(2);
  const int64_t span = 1 + stride * below(12);
  Values expected_data(span, 7);
  Launch launch(expected_data, stride);
  Indices indices;
  Values values;
  Values expected_values;
  Indices outside;
  int64_t index = below(6) - 3;
  for (int64_t lane = 0, lanes = 1 + below(8); lane < lanes; ++lane) {
    const bool is_inside = index >= 0 && index < span && index % stride == 0;
    indices.push_back(index);
    values.push_back(100 + lane);
    expected_values.push_back(is_inside ? values.back() : 0);
    if (is_inside) expected_data[index] = values.back();
    if (!is_inside) outside.push_back(lane);
    index += 1 + below(2);
  }
  launch.store(indices, values);
  EXPECT(launch.data == expected_data);
  EXPECT(launch.load(indices) == expected_values);
  EXPECT(launch.doubtful_lanes(Doubt::outside) == outside);
  EXPECT(launch.faults == Faults(outside.empty() ? 0 : 2, Fault::outside));
}

void test_wild_addresses() {
  for (int shift = 2; shift < 62; ++shift) {
    for (const int64_t index : {int64_t{1} << shift, -(int64_t{1} << shift)}) {
      Launch launch({1, 2});
      launch.store({index, index + 1}, {5, 6});
      EXPECT(launch.faults == Faults{Fault::outside});
      EXPECT(launch.data == Values({1, 2}));
    }
  }
}

void test_a_masked_lane_outside() {
  Launch launch({1, 2});
  EXPECT(launch.load({0, 1}, {true, false}) == Values({1, 0}));
  EXPECT(launch.faults.empty());
  EXPECT(launch.load({1, 2}, {true, false}) == Values({2, 0}));
  EXPECT(launch.faults == Faults{Fault::masked_lane_outside});
}

void test_an_input() {
  Launch launch({1}, 1, Protection::input);
  launch.store({0}, {1});
  EXPECT(launch.faults.empty());
  launch.store({0}, {2});
  EXPECT(launch.faults == Faults{Fault::read_only});
}

void test_lanes_that_collide() {
  Launch launch({0, 0});
  launch.store({1, 1}, {3, 3});
  EXPECT(launch.faults.empty());
  launch.store({1, 0, 1}, {4, 4, 5});
  EXPECT(launch.faults == Faults{Fault::lanes_collide});
}

enum class Order { none, barrier, flag };

// One program writes across a border between shadow pages, and another reads there.
Faults faults_of_a_handover(Order order) {
  Launch launch(Values(1030, 0));
  launch.store({1023, 1024}, {1, 2});
  if (order == Order::flag) launch.atomic(Update::exchange, {0}, {1});
  if (order == Order::barrier) launch.memory.pass_barrier();
  launch.memory.enter(1);
  if (order == Order::flag) launch.atomic(Update::add, {0}, {0});
  launch.load({1024});
  return launch.faults;
}

void test_races() {
  EXPECT(faults_of_a_handover(Order::none) == Faults{Fault::race});
  EXPECT(faults_of_a_handover(Order::barrier).empty());
  EXPECT(faults_of_a_handover(Order::flag).empty());
}

void test_atomics() {
  Launch launch({10, 20});
  EXPECT(launch.atomic(Update::add, {0, 0, 1}, {1, 2, 3}) == Values({10, 11, 20}));
  launch.memory.enter(1);
  EXPECT(launch.atomic(Update::compare_and_swap, {0, 1}, {5, 6}, {13, 99}) == Values({13, 23}));
  EXPECT(launch.data == Values({5, 23}));
  EXPECT(launch.faults.empty());
  launch.atomic(Update::add, {2}, {1});
  EXPECT(launch.faults == Faults{Fault::outside});
}

// The lengths are on both sides of the 32 bytes that the quick search for poison takes at a time.
void test_never_written_elements() {
  for (int64_t size = 1; size < 20; ++size) {
    for (int64_t unwritten = 0; unwritten < size; ++unwritten) {
      Launch launch(Values(size, 0));
      fill_poison(reinterpret_cast<char*>(&launch.data[unwritten]), 4);
      Indices all;
      for (int64_t i = 0; i < size; ++i) all.push_back(i);
      launch.load(all);
      EXPECT(launch.doubtful_lanes(Doubt::unwritten) == Indices{unwritten});
    }
  }
}

void test_a_ticket_stays_until_it_is_overwritten() {
  Launch launch({0, 0});
  launch.store({0, 1}, {1, 2}, {0, 4});
  EXPECT(launch.memory.first_ticket_left() == 4);
  launch.load({0, 1});
  EXPECT(launch.doubtful_lanes(Doubt::computed) == Indices{1});
  launch.store({1}, {3});
  EXPECT(launch.memory.first_ticket_left() == 0);
}

void test_mappings_are_poisoned() {
  for (const int64_t bytes : {int64_t{0}, int64_t{4098}, (int64_t{16} << 20) + 6, Mapping::kLazyFrom}) {
    const Mapping mapping(bytes);
    char* last_word = mapping.start() + mapping.guarded_size() - 2;
    // The tiles of a large mapping share their pages until they are written.
    write_as<uint16_t>(mapping.start(), 0);
    EXPECT(read_as<uint16_t>(last_word) == kPoison);
    EXPECT(read_as<uint16_t>(mapping.start() + std::max<int64_t>(bytes, 2)) == kPoison);
  }
}

}  // namespace

void test_memory() {
  for (int round = 0; round < 2000; ++round) test_a_random_store_and_load();
  test_wild_addresses();
  test_a_masked_lane_outside();
  test_an_input();
  test_lanes_that_collide();
  test_races();
  test_atomics();
  test_never_written_elements();
  test_a_ticket_stays_until_it_is_overwritten();
  test_mappings_are_poisoned();
}
