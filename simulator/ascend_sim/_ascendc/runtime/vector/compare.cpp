// Compare and Select.
#include "ascendc/compare.h"

#include <cinttypes>

#include "stream.h"

namespace ascend_sim::vector {
namespace {

using AscendC::CMPMODE;
using AscendC::SELMODE;

struct CompareRegister {
  static constexpr uint32_t kSize = 16;

  uint8_t data[kSize] = {};
  uint8_t undefined[kSize];

  CompareRegister() { std::memset(undefined, kNeverWrittenOnChip, kSize); }
  Bytes bytes() { return {data, undefined}; }
};

// Unlike in IEEE 754, NaN is not even unequal to anything.
template <class Number>
bool holds(CMPMODE mode, Number a, Number b) {
  switch (mode) {
    case CMPMODE::LT:
      return a < b;
    case CMPMODE::GT:
      return a > b;
    case CMPMODE::EQ:
      return a == b;
    case CMPMODE::LE:
      return a <= b;
    case CMPMODE::GE:
      return a >= b;
    default:
      return a < b || a > b;
  }
}

// Compares each repeat, and packs the results side by side. A lane outside the mask gives a 0.
template <class Number>
void compare_repeats(Bytes results, const Plan& plan, const Stream& src0, const Stream* src1, Number scalar,
                     CMPMODE mode) {
  Values<Number> a, b;
  for (uint32_t lane = 0; lane < plan.width; ++lane) b.value[lane] = scalar;
  std::memset(b.undefined, 0, sizeof(b.undefined));
  for (uint64_t repeat = 0; repeat < plan.repeats; ++repeat) {
    src0.load(repeat, a);
    if (src1) src1->load(repeat, b);
    for (uint32_t byte = 0; byte < plan.width / 8; ++byte) {
      uint8_t bits = 0;
      uint8_t defined = 0xff;
      uint8_t reasons = 0;
      for (uint32_t lane = 8 * byte; lane < 8 * byte + 8; ++lane) {
        if (!plan.lanes(repeat).has(lane)) continue;
        bits |= holds(mode, a.value[lane], b.value[lane]) << lane % 8;
        reasons |= a.undefined[lane] | b.undefined[lane];
        if (a.undefined[lane] | b.undefined[lane]) defined &= ~(1 << lane % 8);
      }
      const Bytes result = results + (repeat * plan.width / 8 + byte);
      *result.data = bits;
      *result.undefined = record_for(defined, reasons);
    }
  }
}

void compare_into_tensor(const char* call, const Operand& dst, const Operand& src0, const Operand* src1,
                         uint64_t scalar_bits, CMPMODE mode, const Request& request) {
  if (on_cube_core()) return;
  require_type(call, src0.type, kFloats | types({Type::Int32}));
  if (src0.type == Type::Int32 && mode != CMPMODE::EQ) {
    stop(Fault::BadParameter, "On the A2 and A3, %s of int32_t takes only CMPMODE::EQ. Cast to float first.", call);
  }
  const uint32_t width = 8 * kRepeatBytes / src0.bits;
  const uint64_t count = request.mask.length;
  if (request.has_count && count % width != 0) {
    report(Fault::BadParameter,
           "The count of %s is %" PRIu64 ", so its last %" PRIu64
           " elements are not compared. Round it up to a multiple of %u.",
           call, count, count % width, width);
  }
  const Plan plan(call, request.has_count ? count / width : request.repeats, src0.bits, request.has_count);
  if (plan.repeats == 0) return;
  require_in_ub(call, "destination", dst.address);

  Instruction instruction(Pipe::V, call);
  const Stream first(instruction, Access::Read, "first source", src0, request.src0, plan);
  const auto finish = [&](const Stream* second) {
    const Bytes results = instruction.write(dst.address, Shape{plan.repeats * width / 8});
    const long double scalar = read_number(&scalar_bits, 0, src0.type);
    if (is_float(src0.type)) return compare_repeats<float>(results, plan, first, second, scalar, mode);
    compare_repeats<int64_t>(results, plan, first, second, scalar, mode);
  };
  if (!src1) return finish(nullptr);
  const Stream second(instruction, Access::Read, "second source", *src1, request.src1, plan);
  finish(&second);
}

// Takes each lane from src0 where its bit is 1. `others` holds the scalar, or is filled from src1.
void select_repeats(const Operand& dst, const Address* choices, const Operand& src0, const Operand* src1,
                    Register& others, SELMODE mode, const Request& request) {
  const char* call = "Select";
  require_type(call, dst.type, kFloats);
  const Plan plan(call, request, dst.bits);
  if (plan.repeats == 0) return;
  const bool reuses_choices = mode == SELMODE::VSEL_CMPMASK_SPR;
  if (choices) require_in_ub(call, "mask tensor", *choices);

  Instruction instruction(Pipe::V, call);
  const uint64_t choice_count = reuses_choices ? plan.usual.span : plan.extent();
  const Bytes bits =
      choices ? instruction.read(*choices, Shape{divide_up(choice_count, 8)}) : core_state<CompareRegister>().bytes();
  const Stream first(instruction, Access::Read, "first source", src0, request.src0, plan);
  const Stream second = src1 ? Stream(instruction, Access::Read, "second source", *src1, request.src1, plan) : first;
  const Stream result(instruction, Access::Write, "destination", dst, request.dst, plan);
  check_overlap(plan, result.footprint(), first.footprint(), Overlap::Exact);
  if (src1) check_overlap(plan, result.footprint(), second.footprint(), Overlap::Exact);

  const uint32_t size = dst.bits / 8;
  for (uint64_t repeat = 0; repeat < plan.repeats; ++repeat) {
    Register chosen;
    first.load(repeat, chosen);
    if (src1) second.load(repeat, others);
    for (uint32_t lane = 0; lane < plan.lanes(repeat).span; ++lane) {
      const uint64_t bit = reuses_choices ? lane : repeat * plan.width + lane;
      const Bytes element = chosen.bytes() + lane * size;
      if (!(bits.data[bit / 8] >> bit % 8 & 1)) move_bytes(element, others.bytes() + lane * size, size);
      if (const uint8_t reasons = reasons_for_bit(bits.undefined, bit)) std::memset(element.undefined, reasons, size);
    }
    result.store(repeat, chosen);
  }
}

}  // namespace

void compare(const Operand& dst, const Operand& src0, const Operand& src1, CMPMODE mode, const Request& request) {
  compare_into_tensor("Compare", dst, src0, &src1, 0, mode, request);
}

void compare_with_scalar(const Operand& dst, const Operand& src, uint64_t scalar_bits, CMPMODE mode,
                         const Request& request) {
  compare_into_tensor("Compares", dst, src, nullptr, scalar_bits, mode, request);
}

void compare_into_register(const Operand& src0, const Operand& src1, CMPMODE mode, const Request& request) {
  if (on_cube_core()) return;
  require_type("Compare", src0.type, kFloats);
  const Plan plan("Compare", request, src0.bits);
  if (plan.repeats == 0) return;
  require_in_range("Compare", "number of repeats", plan.repeats, 0, 1);
  Instruction instruction(Pipe::V, "Compare");
  const Stream first(instruction, Access::Read, "first source", src0, request.src0, plan);
  const Stream second(instruction, Access::Read, "second source", src1, request.src1, plan);
  const Bytes results = core_state<CompareRegister>().bytes();
  const uint8_t zero = 0;
  fill_with(results, CompareRegister::kSize, &zero, 1);
  compare_repeats<float>(results, plan, first, &second, 0, mode);
}

void store_compare_register(const Operand& dst) {
  if (on_cube_core()) return;
  require_in_ub("GetCmpMask", "destination", dst.address, CompareRegister::kSize);
  Instruction instruction(Pipe::V, "GetCmpMask");
  const Bytes destination = instruction.write(dst.address, Shape{CompareRegister::kSize});
  move_bytes(destination, core_state<CompareRegister>().bytes(), CompareRegister::kSize);
}

void load_compare_register(const Operand& src) {
  if (on_cube_core()) return;
  require_in_ub("SetCmpMask", "source", src.address, CompareRegister::kSize);
  Instruction instruction(Pipe::V, "SetCmpMask");
  const Bytes source = instruction.read(src.address, Shape{CompareRegister::kSize});
  move_bytes(core_state<CompareRegister>().bytes(), source, CompareRegister::kSize);
}

void select(const Operand& dst, const Operand* choices, const Operand& src0, const Operand& src1, SELMODE mode,
            const Request& request) {
  if (on_cube_core()) return;
  if (mode == SELMODE::VSEL_TENSOR_SCALAR_MODE)
    stop(Fault::BadParameter, "VSEL_TENSOR_SCALAR_MODE needs a scalar, but this Select has two tensors.");
  Register others;
  if (choices) {
    // This form loads the compare register first, and must put a barrier after that.
    order_within(Pipe::V);
    return select_repeats(dst, &choices->address, src0, &src1, others, mode, request);
  }
  if (mode == SELMODE::VSEL_CMPMASK_SPR) return select_repeats(dst, nullptr, src0, &src1, others, mode, request);

  const CompareRegister& pointer = core_state<CompareRegister>();
  require_defined(pointer.undefined, sizeof(uint32_t), "the address of Select's mask");
  const Address in_ub{Space::UB, element_at<uint32_t>(pointer.data)};
  select_repeats(dst, &in_ub, src0, &src1, others, mode, request);
}

void select_scalar(const Operand& dst, const Operand& choices, const Operand& src0, const uint64_t* scalar_bits,
                   SELMODE mode, const Request& request) {
  if (on_cube_core()) return;
  if (mode != SELMODE::VSEL_TENSOR_SCALAR_MODE)
    stop(Fault::BadParameter, "Select with a scalar needs VSEL_TENSOR_SCALAR_MODE.");
  require_type("Select", dst.type, kFloats);
  const uint32_t size = dst.bits / 8;
  Register scalars;
  if (scalar_bits) {
    order_within(Pipe::V);
    fill_with(scalars.bytes(), kRepeatBytes, scalar_bits, size);
  } else {
    const Bytes scalar = core_state<CompareRegister>().bytes();
    for (uint32_t byte = 0; byte < kRepeatBytes; byte += size) move_bytes(scalars.bytes() + byte, scalar, size);
  }
  select_repeats(dst, &choices.address, src0, nullptr, scalars, mode, request);
}

}  // namespace ascend_sim::vector
