// Cast and CastDequant.
#include "ascendc/cast.h"

#include "arithmetic.h"

namespace ascend_sim::vector {
namespace {

constexpr const char* kModeNames[] = {"CAST_NONE",  "CAST_RINT",  "CAST_FLOOR", "CAST_CEIL",
                                      "CAST_ROUND", "CAST_TRUNC", "CAST_ODD",   "CAST_HYBRID"};

// Sets of rounding modes, with one bit for each.
constexpr uint32_t kNone = 0b1;
constexpr uint32_t kRounding = 0b111110;
constexpr uint32_t kOdd = 0b1000000;
constexpr uint32_t kIgnored = 0b11111111;

struct Conversion {
  Type from;
  Type to;
  uint32_t modes;
};

constexpr Conversion kConversions[] = {
    {Type::Float, Type::Half, kNone | kRounding | kOdd},
    {Type::Float, Type::BFloat16, kRounding},
    {Type::Float, Type::Float, kRounding},
    {Type::Float, Type::Int16, kRounding},
    {Type::Float, Type::Int32, kRounding},
    {Type::Float, Type::Int64, kRounding},
    {Type::Half, Type::Float, kNone},
    {Type::Half, Type::Int4, kNone | kRounding},
    {Type::Half, Type::Int8, kNone | kRounding},
    {Type::Half, Type::UInt8, kNone | kRounding},
    {Type::Half, Type::Int16, kRounding},
    {Type::Half, Type::Int32, kRounding},
    {Type::BFloat16, Type::Float, kNone},
    {Type::BFloat16, Type::Int32, kRounding},
    {Type::Int4, Type::Half, kNone},
    {Type::Int8, Type::Half, kNone},
    {Type::UInt8, Type::Half, kNone},
    {Type::Int16, Type::Half, kNone | kRounding},
    {Type::Int16, Type::Float, kNone},
    {Type::Int32, Type::Half, kIgnored},
    {Type::Int32, Type::Float, kNone | kRounding},
    {Type::Int32, Type::Int16, kNone},
    {Type::Int32, Type::Int64, kNone},
    {Type::Int64, Type::Float, kRounding},
    {Type::Int64, Type::Int32, kNone},
};

// What SetDeqScale has set. Each of its forms replaces the others.
struct Dequantization {
  enum class Form { Unset, Half, Scalar, Table } form = Form::Unset;
  float half_scale = 0;
  uint64_t entry = 0;
  Address table;
};

void require_conversion(Type from, Type to, RoundMode mode) {
  for (const Conversion& conversion : kConversions) {
    if (conversion.from != from || conversion.to != to) continue;
    if (conversion.modes >> static_cast<int>(mode) & 1) return;
    stop(Fault::BadParameter, "On the A2 and A3, Cast from %s to %s does not take %s. Use %s.", name_of(from),
         name_of(to), kModeNames[static_cast<int>(mode) & 7], conversion.modes & kNone ? "CAST_NONE" : "CAST_RINT");
  }
  stop(Fault::BadParameter, "The A2 and A3 have no Cast from %s to %s. Go through another type, such as float or half.",
       name_of(from), name_of(to));
}

void require_whole_bytes(const Lanes& lanes) {
  for (uint32_t lane = 0; lane < lanes.span; lane += 2) {
    if (lanes.has(lane) == lanes.has(lane + 1)) continue;
    stop(Fault::BadParameter,
         "Two elements of int4b_t share a byte. So the count or mask of Cast must choose both or neither.");
  }
}

const Dequantization& dequantization(const char* call, Dequantization::Form form, const char* setter) {
  const Dequantization& state = core_state<Dequantization>();
  if (state.form != form) stop(Fault::BadParameter, "This %s needs an earlier call of %s.", call, setter);
  return state;
}

// An entry has the scale in bits 0 to 31, an offset in bits 37 to 45, and the result's signedness in bit 46.
uint64_t make_entry(float scale, int16_t offset, bool is_signed) {
  return bits_of(scale) | uint64_t{offset & 0x1ffu} << 37 | uint64_t{is_signed} << 46;
}

// Returns the byte that an entry makes of a number. The chip uses only ten bits of the scale's fraction.
uint8_t dequantize(int64_t value, uint64_t entry) {
  const float scale = __builtin_bit_cast(float, static_cast<uint32_t>(entry & 0xffffe000));
  const int offset = static_cast<int>((entry >> 37 & 0x1ff) ^ 0x100) - 0x100;
  const long double scaled = round_to_whole(value * scale, RoundMode::CAST_RINT);
  const long double in_nine_bits = __builtin_fminl(__builtin_fmaxl(scaled, -256), 255);
  uint8_t result;
  write_number(&result, 0, entry >> 46 & 1 ? Type::Int8 : Type::UInt8, in_nine_bits + offset);
  return result;
}

void convert(const char* call, const Operand& dst, const Operand& src, RoundMode mode, const Request& request) {
  const Plan plan(call, request, dst.bits > src.bits ? dst.bits : src.bits);
  if (plan.repeats == 0) return;
  if (dst.bits == 4 || src.bits == 4) require_whole_bytes(plan.last);
  const bool is_scaled = src.type == Type::Int32 && dst.type == Type::Half;
  const float scale = is_scaled ? dequantization_scale(call) : 1;
  if (is_scaled) mode = RoundMode::CAST_RINT;

  Instruction instruction(Pipe::V, call);
  const Stream source(instruction, Access::Read, "source", src, request.src0, plan);
  const Stream result(instruction, Access::Write, "destination", dst, request.dst, plan);
  check_overlap(plan, result.footprint(), source.footprint(), dst.bits == src.bits ? Overlap::Exact : Overlap::Any);

  const bool to_nearest = mode == RoundMode::CAST_NONE || mode == RoundMode::CAST_RINT;
  const bool fits_a_float = src.type != Type::Int32 && src.type != Type::Int64;
  const bool is_common = to_nearest && fits_a_float && src.type != dst.type;
  for (uint64_t repeat = 0; repeat < plan.repeats; ++repeat) {
    if (is_common) {
      Values<float> values;
      source.load(repeat, values);
      result.store(repeat, values);
      continue;
    }
    const uint32_t lanes = plan.lanes(repeat).span;
    Register from, to;
    source.load(repeat, from);
    for (uint32_t lane = 0; lane < lanes; ++lane) {
      long double value = read_number(from.data, lane, src.type) * scale;
      // A cast from float to float rounds to a whole number, and never gives -0.
      if (src.type == dst.type) value = round_to_whole(value, mode) + 0;
      write_number(to.data, lane, dst.type, value, mode);
    }
    uint8_t reasons[kMostLanes];
    gather_reasons(reasons, from.undefined, src.bits, lanes);
    spread_reasons(to.undefined, reasons, dst.bits, lanes);
    result.store(repeat, to);
  }
}

// Each block of 16 numbers gives 16 bytes, which go to one half of a block.
void dequantize_to_bytes(const Operand& dst, const Operand& src, bool per_place, bool upper_half,
                         const Request& request) {
  const char* call = "CastDequant";
  const Plan plan(call, request, 16);
  if (plan.repeats == 0) return;
  require_in_ub(call, "destination", dst.address);
  const Dequantization& state =
      per_place ? dequantization(call, Dequantization::Form::Table, "SetDeqScale(vdeq, vdeqInfo)")
                : dequantization(call, Dequantization::Form::Scalar, "SetDeqScale(scale, offset, signMode)");

  Instruction instruction(Pipe::V, call);
  const Stream source(instruction, Access::Read, "source", src, request.src0, plan);
  const Bytes table = per_place ? instruction.read(state.table, Shape{16 * sizeof(uint64_t)}) : Bytes{};
  for (uint64_t repeat = 0; repeat < plan.repeats; ++repeat) {
    const Lanes& lanes = plan.lanes(repeat);
    Values<int64_t> values;
    source.load(repeat, values);
    for (uint32_t lane = 0; lane < lanes.span; ++lane) {
      if (!lanes.has(lane)) continue;
      const uint32_t place = lane % 16;
      const uint64_t block = repeat * request.dst.repeat + lane / 16 * request.dst.block;
      const Bytes result =
          instruction.write(dst.address + (block * kBlockBytes + (upper_half ? 16 : 0) + place), Shape{1});
      *result.data = dequantize(values.value[lane], per_place ? element_at<uint64_t>(table.data, place) : state.entry);
      *result.undefined = values.undefined[lane] | (per_place ? reasons_in(table.undefined + 8 * place, 8) : 0);
    }
  }
}

}  // namespace

float dequantization_scale(const char* call) {
  return dequantization(call, Dequantization::Form::Half, "SetDeqScale(half)").half_scale;
}

void set_dequantization(uint64_t half_bits) {
  core_state<Dequantization>() = {Dequantization::Form::Half, element_at<half>(&half_bits)};
}

void set_dequantization(float scale, int16_t offset, bool is_signed) {
  core_state<Dequantization>() = {Dequantization::Form::Scalar, 0, make_entry(scale, offset, is_signed)};
}

void set_dequantization(const Operand& table, const AscendC::VdeqInfo& info) {
  if (on_cube_core()) return;
  require_in_ub("SetDeqScale", "table", table.address);
  for (int place = 0; place < AscendC::VDEQ_TENSOR_SIZE; ++place) {
    const uint64_t entry = make_entry(info.vdeqScale[place], info.vdeqOffset[place], info.vdeqSignMode[place]);
    write_scalar(table.address + place * sizeof(entry), &entry, sizeof(entry));
  }
  order_pipes(Pipe::S, Pipe::V);
  core_state<Dequantization>() = {Dequantization::Form::Table, 0, 0, table.address};
}

void cast(const Operand& dst, const Operand& src, RoundMode mode, const Request& request) {
  if (on_cube_core()) return;
  require_conversion(src.type, dst.type, mode);
  convert("Cast", dst, src, mode, request);
}

void cast_dequantized(const Operand& dst, const Operand& src, bool per_place, bool upper_half, const Request& request) {
  if (on_cube_core()) return;
  require_type("CastDequant", src.type, types({Type::Int16, Type::Int32}));
  if (src.type == Type::Int32) {
    require_type("CastDequant from int32_t", dst.type, types({Type::Half}));
    return convert("CastDequant", dst, src, RoundMode::CAST_RINT, request);
  }
  require_type("CastDequant from int16_t", dst.type, types({Type::Int8, Type::UInt8}));
  dequantize_to_bytes(dst, src, per_place, upper_half, request);
}

uint64_t cast_scalar(float value, Type type, RoundMode mode) {
  const bool to_half = type == Type::Half && mode == RoundMode::CAST_ODD;
  const bool to_integer = type == Type::Int32 && RoundMode::CAST_RINT <= mode && mode <= RoundMode::CAST_ROUND;
  if (!to_half && !to_integer) {
    stop(Fault::BadParameter, "The A2 and A3 have no scalar Cast from float to %s with %s.", name_of(type),
         kModeNames[static_cast<int>(mode) & 7]);
  }
  uint64_t bits = 0;
  write_number(&bits, 0, type, value, mode);
  return bits;
}

}  // namespace ascend_sim::vector
