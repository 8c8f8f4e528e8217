// Reductions. Like the chip, they combine neighbours in a binary tree, and round after each addition.
#include "ascendc/reduce.h"

#include "stream.h"

namespace ascend_sim::vector {
namespace {

using AscendC::ReduceOrder;
using AscendC::ReduceType;

struct Result {
  float value = 0;
  uint32_t index = 0;
  uint8_t undefined = 0;
};

// What the latest reductions left in the chip's registers.
struct Registers {
  Result sum{0, 0, kNeverWrittenOnChip};
  Result extreme{0, 0, kNeverWrittenOnChip};
};

float rounded(float value, Type type) { return type == Type::Half ? static_cast<half>(value) : value; }

// Says whether a later number takes the place of the best one so far. The first NaN wins.
bool beats(ReduceType type, float later, float best) {
  if (best != best) return false;
  return later != later || (type == ReduceType::MAX ? later > best : later < best);
}

// Reduces each group of neighbours. The results take the first lanes. Lanes outside the mask do not count.
void reduce_lanes(Values<float>& values, const Lanes& lanes, uint32_t width, uint32_t group_size, ReduceType type,
                  Type element) {
  const float infinity = __builtin_inff();
  const float neutral = type == ReduceType::SUM ? 0 : type == ReduceType::MAX ? -infinity : infinity;
  for (uint32_t lane = lanes.has_gaps ? 0 : lanes.span; lane < width; ++lane) {
    if (lanes.has(lane)) continue;
    values.value[lane] = neutral;
    values.undefined[lane] = 0;
  }
  for (uint32_t count = width / 2; count >= width / group_size; count /= 2) {
    float combined[kMostLanes / 2];
    uint8_t undefined[kMostLanes / 2];
    const float* pairs = values.value;
    if (type == ReduceType::SUM) {
      for (uint32_t i = 0; i < count; ++i) combined[i] = rounded(pairs[2 * i] + pairs[2 * i + 1], element);
    } else if (type == ReduceType::MAX) {
      for (uint32_t i = 0; i < count; ++i) combined[i] = larger(pairs[2 * i], pairs[2 * i + 1]);
    } else {
      for (uint32_t i = 0; i < count; ++i) combined[i] = smaller(pairs[2 * i], pairs[2 * i + 1]);
    }
    for (uint32_t i = 0; i < count; ++i) undefined[i] = values.undefined[2 * i] | values.undefined[2 * i + 1];
    std::memcpy(values.value, combined, count * sizeof(float));
    std::memcpy(values.undefined, undefined, count);
  }
}

// Reduces one whole repeat. The index is that of the first lane with the largest or smallest value.
Result reduce_repeat(const Stream& source, const Plan& plan, uint64_t repeat, ReduceType type, Type element) {
  const Lanes& lanes = plan.lanes(repeat);
  Values<float> values;
  source.load(repeat, values);
  uint32_t best = lanes.span;
  for (uint32_t lane = 0; lane < lanes.span && type != ReduceType::SUM; ++lane) {
    if (lanes.has(lane) && (best == lanes.span || beats(type, values.value[lane], values.value[best]))) best = lane;
  }
  reduce_lanes(values, lanes, plan.width, plan.width, type, element);
  return {values.value[0], best, values.undefined[0]};
}

// Adds the result of a further repeat to that of the earlier ones.
void include(Result& total, const Result& next, const Plan& plan, uint64_t repeat, ReduceType type, Type element) {
  total.undefined |= next.undefined;
  if (type == ReduceType::SUM) {
    total.value = rounded(total.value + next.value, element);
  } else if (repeat == 0 || beats(type, next.value, total.value)) {
    total.value = next.value;
    total.index = repeat * plan.width + next.index;
  }
}

uint32_t size_of_result(ReduceOrder order, uint32_t element_size) {
  if (order == ReduceOrder::ORDER_ONLY_VALUE) return element_size;
  return order == ReduceOrder::ORDER_ONLY_INDEX ? sizeof(uint32_t) : 2 * element_size;
}

void write_result(Bytes to, const Result& result, ReduceOrder order, const Operand& dst) {
  const uint32_t size = dst.bits / 8;
  if (order == ReduceOrder::ORDER_ONLY_INDEX) {
    set_element(to.data, 0, result.index);
  } else {
    const bool index_is_first = order == ReduceOrder::ORDER_INDEX_VALUE;
    from_floats(to.data + (index_is_first ? size : 0), dst.type, &result.value, 1);
    if (order != ReduceOrder::ORDER_ONLY_VALUE) std::memcpy(to.data + (index_is_first ? 0 : size), &result.index, size);
  }
  std::memset(to.undefined, result.undefined, size_of_result(order, size));
}

// Returns the groups that have a lane in the mask. Only those give a result.
Lanes groups_in(const Lanes& lanes, uint32_t group_size) {
  if (!lanes.has_gaps) return Lanes::first(divide_up(lanes.span, group_size));
  Lanes::Bits groups = 0;
  for (uint32_t lane = 0; lane < lanes.span; ++lane) groups |= Lanes::Bits{lanes.has(lane)} << lane / group_size;
  return Lanes(groups);
}

// Where the results of some repeats go. Each run of neighbouring results is declared to the machine as one piece.
class Destination {
 public:
  Destination(Instruction& instruction, Address start, const Lanes& groups, uint32_t size, Shape::Axis repeats)
      : stride_(repeats.stride) {
    for (uint32_t first = 0; first < groups.span && repeats.count > 0; ++first) {
      uint32_t end = first;
      while (groups.has(end)) ++end;
      if (end == first) continue;
      runs_[run_count++] = {first, end - first,
                            instruction.write(start + first * size, Shape{(end - first) * size, repeats})};
      first = end;
    }
  }

  struct Run {
    uint32_t first;
    uint32_t count;
    Bytes bytes;
  };

  Run run(int number, uint64_t repeat) const {
    return {runs_[number].first, runs_[number].count, runs_[number].bytes + repeat * stride_};
  }

  int run_count = 0;

 private:
  uint64_t stride_;
  Run runs_[kMostLanes / 4];
};

void read_register(const Result& result, void* value, Type type, const char* use) {
  if (on_cube_core()) return;
  require_type(use, type, kFloats);
  require_defined(&result.undefined, 1, use);
  from_floats(value, type, &result.value, 1);
}

}  // namespace

void reduce_groups(const Reduction& reduction, const Operand& dst, const Operand& src, const Request& request) {
  if (on_cube_core()) return;
  const auto [call, type, group, order] = reduction;
  require_type(call, src.type, kFloats);
  require_type(call, dst.type, types({src.type}));
  const Plan plan(call, request, src.bits);
  if (plan.repeats == 0) return;

  const uint32_t group_size = group == Group::Pair ? 2 : group == Group::Block ? plan.width / 8 : plan.width;
  const uint32_t result_size = size_of_result(order, dst.bits / 8);
  const uint32_t size_per_repeat = plan.width / group_size * result_size;
  require_in_ub(call, "destination", dst.address, size_per_repeat < kBlockBytes ? size_per_repeat : kBlockBytes);
  if (plan.repeats > 1) require_in_range(call, "repeat stride of the destination", request.dst.repeat, 0, 65535);

  const Lanes usual_groups = groups_in(plan.usual, group_size);
  const Lanes last_groups = groups_in(plan.last, group_size);
  Footprint written{dst.address.at, kBlockBytes, uint64_t{request.dst.repeat} * size_per_repeat};
  written.cover(usual_groups, last_groups, 8 * result_size);

  Instruction instruction(Pipe::V, call);
  const Stream source(instruction, Access::Read, "source", src, request.src0, plan);
  check_overlap(plan, written, source.footprint(), Overlap::Any);
  const uint64_t last = plan.repeats - 1;
  const int64_t stride = written.repeat_stride;
  const Destination usual(instruction, dst.address, usual_groups, result_size, {last, stride});
  const Destination final(instruction, dst.address + last * stride, last_groups, result_size, {});

  Result total;
  for (uint64_t repeat = 0; repeat < plan.repeats; ++repeat) {
    const Destination& destination = repeat == last ? final : usual;
    const uint64_t step = repeat == last ? 0 : repeat;
    if (group == Group::Repeat) {
      const Result result = reduce_repeat(source, plan, repeat, type, src.type);
      write_result(destination.run(0, step).bytes, result, order, dst);
      include(total, result, plan, repeat, type, src.type);
      continue;
    }
    Values<float> values;
    source.load(repeat, values);
    reduce_lanes(values, plan.lanes(repeat), plan.width, group_size, type, src.type);
    for (int number = 0; number < destination.run_count; ++number) {
      const auto [first, count, bytes] = destination.run(number, step);
      from_floats(bytes.data, dst.type, values.value + first, count);
      spread_reasons(bytes.undefined, values.undefined + first, dst.bits, count);
    }
  }
  if (group == Group::Repeat && type != ReduceType::SUM) core_state<Registers>().extreme = total;
}

void reduce_all(ReduceType type, const Operand& dst, const Operand& src, const Operand& scratch, bool with_index,
                const Request& request) {
  if (on_cube_core()) return;
  const bool is_sum = type == ReduceType::SUM;
  const char* call = is_sum ? "ReduceSum" : type == ReduceType::MAX ? "ReduceMax" : "ReduceMin";
  require_type(call, src.type, kFloats);
  const Plan plan(call, request, src.bits, INT32_MAX);
  if (plan.repeats == 0) return;
  const ReduceOrder order = with_index ? ReduceOrder::ORDER_VALUE_INDEX : ReduceOrder::ORDER_ONLY_VALUE;
  const uint32_t result_size = size_of_result(order, dst.bits / 8);
  require_in_ub(call, "destination", dst.address, result_size);
  const bool sums_in_order = is_sum && request.has_count;
  if (!sums_in_order) require_in_ub(call, "scratch buffer", scratch.address);

  Result total;
  {
    Instruction instruction(Pipe::V, call);
    const Stream source(instruction, Access::Read, "source", src, request.src0, plan);
    Values<float> sums;
    for (uint64_t repeat = 0; repeat < plan.repeats; ++repeat) {
      Result result = reduce_repeat(source, plan, repeat, type, src.type);
      if (is_sum && !sums_in_order) {
        // The sums of the repeats go through a second tree.
        const uint32_t lane = repeat % plan.width;
        sums.value[lane] = result.value;
        sums.undefined[lane] = result.undefined;
        if (lane + 1 < plan.width && repeat + 1 < plan.repeats) continue;
        reduce_lanes(sums, Lanes::first(lane + 1), plan.width, plan.width, type, src.type);
        result = {sums.value[0], 0, sums.undefined[0]};
      }
      include(total, result, plan, repeat, type, src.type);
    }
    if (!sums_in_order) {
      const uint64_t size = plan.repeats * (is_sum ? 1 : 2) * src.bits / 8;
      spoil(instruction.write(scratch.address, Shape{size}), size);
    }
    write_result(instruction.write(dst.address, Shape{result_size}), total, order, dst);
  }
  Registers& registers = core_state<Registers>();
  (is_sum ? registers.sum : registers.extreme) = total;

  // Most forms of these calls finish in scalar code, and synchronise around that. These two do not.
  const bool is_one_instruction = with_index && plan.repeats == 1;
  const bool needs_third_tree = is_sum && !sums_in_order && plan.repeats > plan.width;
  if (is_one_instruction || needs_third_tree) return;
  order_pipes(Pipe::V, Pipe::S);
  order_pipes(Pipe::S, Pipe::V);
  order_pipes(Pipe::S, Pipe::MTE3);
}

void read_sum_register(void* value, Type type) {
  read_register(core_state<Registers>().sum, value, type, "the result of GetReduceRepeatSumSpr");
}

void read_extreme_register(void* value, void* index, Type type) {
  const Result& extreme = core_state<Registers>().extreme;
  read_register(extreme, value, type, "the result of GetReduceRepeatMaxMinSpr");
  std::memcpy(index, &extreme.index, type == Type::Half ? 2 : 4);
}

}  // namespace ascend_sim::vector
