// Runs an elementwise call: checks it, and steps through its repeats.
#include "arithmetic.h"

namespace ascend_sim::vector {
namespace {

using O = Operation;

enum Feature : uint8_t {
  kReadsDestination = 1,
  kAccumulates = 2,  // The second source may be the destination, if either has a repeat stride of 0.
  kBitwise = 4,
  kShifts = 8,
};

struct Description {
  const char* call;
  Types sources;
  uint8_t features = 0;
};

constexpr Types kShorts = types({Type::Int16, Type::UInt16});
constexpr Types kIntegers = kShorts | types({Type::Int32, Type::UInt32});
constexpr Types kFloatsAndInt16 = kFloats | types({Type::Int16});

Description describe(Operation operation) {
  switch (operation) {
    case O::Abs:
      return {"Abs", kFloats};
    case O::Exp:
      return {"Exp", kFloats};
    case O::Ln:
      return {"Ln", kFloats};
    case O::Not:
      return {"Not", kShorts, kBitwise};
    case O::Reciprocal:
      return {"Reciprocal", kFloats};
    case O::Relu:
      return {"Relu", kFloats | types({Type::Int32})};
    case O::Rsqrt:
      return {"Rsqrt", kFloats};
    case O::Sqrt:
      return {"Sqrt", kFloats};
    case O::Add:
      return {"Add", kSigned, kAccumulates};
    case O::Sub:
      return {"Sub", kSigned, kAccumulates};
    case O::Mul:
      return {"Mul", kSigned, kAccumulates};
    case O::Div:
      return {"Div", kFloats};
    case O::Max:
      return {"Max", kSigned, kAccumulates};
    case O::Min:
      return {"Min", kSigned, kAccumulates};
    case O::And:
      return {"And", kShorts, kBitwise};
    case O::Or:
      return {"Or", kShorts, kBitwise};
    case O::AddRelu:
      return {"AddRelu", kFloatsAndInt16, kAccumulates};
    case O::SubRelu:
      return {"SubRelu", kFloatsAndInt16, kAccumulates};
    case O::FusedMulAdd:
      return {"FusedMulAdd", kFloats, kReadsDestination};
    case O::MulAddRelu:
      return {"MulAddRelu", kFloats, kReadsDestination};
    case O::MulAddDst:
      return {"MulAddDst", kFloats, kReadsDestination};
    case O::AddReluCast:
      return {"AddReluCast", kFloatsAndInt16};
    case O::SubReluCast:
      return {"SubReluCast", kFloatsAndInt16};
    case O::MulCast:
      return {"MulCast", types({Type::Half})};
    case O::AddDeqRelu:
      return {"AddDeqRelu", types({Type::Int32})};
    case O::Adds:
      return {"Adds", kSigned};
    case O::Muls:
      return {"Muls", kSigned};
    case O::Maxs:
      return {"Maxs", kSigned};
    case O::Mins:
      return {"Mins", kSigned};
    case O::LeakyRelu:
      return {"LeakyRelu", kFloats};
    case O::ShiftLeft:
      return {"ShiftLeft", kIntegers, kShifts};
    case O::ShiftRight:
    case O::ShiftRightRounded:
      return {"ShiftRight", kIntegers, kShifts};
    case O::Axpy:
      return {"Axpy", kFloats, kReadsDestination};
  }
  __builtin_trap();
}

Types results_of(Operation operation, Type source) {
  switch (operation) {
    case O::MulAddDst:
    case O::Axpy:
      return types({source, Type::Float});
    case O::AddReluCast:
    case O::SubReluCast:
      return types({source == Type::Float ? Type::Half : Type::Int8});
    case O::MulCast:
      return types({Type::Int8, Type::UInt8});
    case O::AddDeqRelu:
      return types({Type::Half});
    default:
      return types({source});
  }
}

// One call, with its operands declared to the machine. The second operand is a tensor, a scalar or missing.
struct Step {
  Operation operation;
  uint8_t features;
  Type type;
  const Plan& plan;
  const Stream& dst;
  const Stream& src0;
  const Stream* src1;
  uint64_t scalar_bits;

  template <class Number>
  void run() const {
    Values<Number> a, b, result;
    const Number scalar = read_number(&scalar_bits, 0, type);
    for (uint32_t lane = 0; lane < plan.width; ++lane) b.value[lane] = scalar;
    std::memset(b.undefined, 0, sizeof(b.undefined));

    for (uint64_t repeat = 0; repeat < plan.repeats; ++repeat) {
      const uint32_t lanes = plan.lanes(repeat).span;
      src0.load(repeat, a);
      if (src1) src1->load(repeat, b);
      if (features & kReadsDestination) {
        dst.load(repeat, result);
      } else {
        std::memset(result.undefined, 0, sizeof(result.undefined));
      }
      for (uint32_t lane = 0; lane < lanes; ++lane) result.undefined[lane] |= a.undefined[lane] | b.undefined[lane];
      if constexpr (std::is_same_v<Number, float>) {
        compute(operation, result.value, a.value, b.value, lanes);
      } else {
        compute(operation, result.value, a.value, b.value, lanes, type);
        // Unlike a float, which may be NaN, any integer times 0 is 0.
        if (operation == O::Muls && scalar == 0) std::memset(result.undefined, 0, sizeof(result.undefined));
      }
      dst.store(repeat, result);
    }
  }

  void run_on_bits() const {
    Register a, b, result;
    for (uint64_t repeat = 0; repeat < plan.repeats; ++repeat) {
      src0.load(repeat, a);
      if (src1) src1->load(repeat, b);
      compute_bits(operation, result, a, b, 2 * plan.lanes(repeat).span);
      dst.store(repeat, result);
    }
  }

  void run_dequantized() const {
    const float scale = dequantization_scale(plan.call);
    Values<int64_t> a, b;
    Values<float> result;
    for (uint64_t repeat = 0; repeat < plan.repeats; ++repeat) {
      src0.load(repeat, a);
      src1->load(repeat, b);
      for (uint32_t lane = 0; lane < plan.lanes(repeat).span; ++lane) {
        const int32_t sum = a.value[lane] + b.value[lane];
        result.value[lane] = larger(sum * scale, 0);
        result.undefined[lane] = a.undefined[lane] | b.undefined[lane];
      }
      dst.store(repeat, result);
    }
  }

  void dispatch(Type result) const {
    if (features & kBitwise) return run_on_bits();
    if (operation == O::AddDeqRelu) return run_dequantized();
    if (is_float(type) || result != type) return run<float>();
    run<int64_t>();
  }
};

void elementwise(Operation operation, Operand dst, Operand src0, const Operand* src1, uint64_t scalar_bits,
                 const Request& request) {
  if (on_cube_core()) return;
  const auto [call, sources, features] = describe(operation);
  require_type(call, src0.type, sources);
  if (!(results_of(operation, src0.type) & types({dst.type}))) {
    stop(Fault::BadParameter, "On the A2 and A3, %s cannot make %s from %s.", call, name_of(dst.type),
         name_of(src0.type));
  }
  if (features & kShifts) require_in_range(call, "distance", read_number(&scalar_bits, 0, src0.type), 0, src0.bits);

  const Plan plan(call, request, dst.bits > src0.bits ? dst.bits : src0.bits);
  if (plan.repeats == 0) return;
  const Overlap rule = dst.bits == src0.bits ? Overlap::Exact : Overlap::Any;
  Instruction instruction(Pipe::V, call);
  const Stream first(instruction, Access::Read, src1 ? "first source" : "source", src0, request.src0, plan);
  if (!src1) {
    const Stream result(instruction, Access::Write, "destination", dst, request.dst, plan);
    check_overlap(plan, result.footprint(), first.footprint(), rule);
    return Step{operation, features, src0.type, plan, result, first, nullptr, scalar_bits}.dispatch(dst.type);
  }

  const Stream second(instruction, Access::Read, "second source", *src1, request.src1, plan);
  const Stream result(instruction, Access::Write, "destination", dst, request.dst, plan);
  const bool stands_still = result.footprint().repeat_stride == 0 || second.footprint().repeat_stride == 0;
  const bool accumulates = (features & kAccumulates) && dst.type != Type::Int16 && stands_still;
  check_overlap(plan, result.footprint(), first.footprint(), rule);
  if (!accumulates) check_overlap(plan, result.footprint(), second.footprint(), rule);
  Step{operation, features, src0.type, plan, result, first, &second, 0}.dispatch(dst.type);
}

}  // namespace

void unary(Operation operation, const Operand& dst, const Operand& src, const Request& request) {
  elementwise(operation, dst, src, nullptr, 0, request);
}

void binary(Operation operation, const Operand& dst, const Operand& src0, const Operand& src1, const Request& request) {
  // With a count, And and Or take integers of 32 bits too. The count is then of their halves.
  const bool is_bitwise = operation == O::And || operation == O::Or;
  if (is_bitwise && request.has_count && (dst.type == Type::Int32 || dst.type == Type::UInt32)) {
    const auto halves = [](const Operand& operand) { return Operand(operand.address, Type::UInt16, 16); };
    return binary(operation, halves(dst), halves(src0), halves(src1), request);
  }
  elementwise(operation, dst, src0, &src1, 0, request);
}

void with_scalar(Operation operation, const Operand& dst, const Operand& src, uint64_t scalar_bits,
                 const Request& request) {
  elementwise(operation, dst, src, nullptr, scalar_bits, request);
}

}  // namespace ascend_sim::vector
