#include "conversion.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iterator>

namespace ascend_sim::cube {
namespace {

struct Mode {
  const char* name;
  Type from;
  Type to;  // Int8 also stands for UInt8.
  Scaling scaling;
};

// In the order of QuantMode_t. NoQuant keeps either type.
constexpr Mode kModes[] = {
    {"NoQuant", Type::Other, Type::Other, Scaling::None},
    {"F322F16", Type::Float, Type::Half, Scaling::None},
    {"F322BF16", Type::Float, Type::BFloat16, Scaling::None},
    {"DEQF16", Type::Int32, Type::Half, Scaling::One},
    {"VDEQF16", Type::Int32, Type::Half, Scaling::PerColumn},
    {"QF322B8_PRE", Type::Float, Type::Int8, Scaling::One},
    {"VQF322B8_PRE", Type::Float, Type::Int8, Scaling::PerColumn},
    {"REQ8", Type::Int32, Type::Int8, Scaling::One},
    {"VREQ8", Type::Int32, Type::Int8, Scaling::PerColumn},
};

// A scale packs a float with ten bits of fraction, an offset of nine bits, and whether the result has a sign.
float factor_of(uint64_t scale) { return __builtin_bit_cast(float, static_cast<uint32_t>(scale) & 0xffffe000); }
int32_t offset_of(uint64_t scale) { return static_cast<int32_t>((scale >> 37 & 0x1ff) ^ 0x100) - 0x100; }
bool is_signed(uint64_t scale) { return scale >> 46 & 1; }
bool shifts_first(uint64_t scale) { return scale >> 36 & 1; }

half dequantize(float value, uint64_t scale) { return std::clamp(value * factor_of(scale), -65504.0f, 65504.0f); }

uint8_t quantize(float value, uint64_t scale) {
  const float scaled = value * factor_of(scale);
  const int32_t whole = std::isnan(scaled) ? 0 : std::nearbyint(std::clamp(scaled, -256.0f, 255.0f));
  const int32_t lowest = is_signed(scale) ? -128 : 0;
  return std::clamp(whole + offset_of(scale), lowest, lowest + 255);
}

template <class From, class Convert>
void convert_each(const Conversion& conversion, Bytes results, Bytes sums, uint32_t rows, Convert convert) {
  using To = decltype(convert(From{}, 0));
  for (uint32_t index = 0; index < rows * kRows; ++index) {
    From sum;
    std::memcpy(&sum, sums.data + 4 * index, 4);
    if (conversion.relu && sum < 0) sum = 0;
    const To result = convert(sum, conversion.scales[index % kRows]);
    std::memcpy(results.data + sizeof(To) * index, &result, sizeof(To));
    const uint8_t* marks = sums.undefined + 4 * index;
    const uint8_t why = marks[0] | marks[1] | marks[2] | marks[3] | conversion.undefined_scales[index % kRows];
    std::memset(results.undefined + sizeof(To) * index, why, sizeof(To));
  }
}

void check_scales(const Conversion& conversion) {
  for (uint32_t column = 0; column < kRows; ++column) {
    if (conversion.undefined_scales[column] != 0) continue;
    const uint64_t scale = conversion.scales[column];
    // The reference's table and its sample code disagree on the size of the shift.
    if (conversion.from == Type::Int32 && shifts_first(scale))
      unsupported("Fixpipe with a scale that shifts its input (bit 36)");
    if (!std::isfinite(factor_of(scale)))
      stop(Fault::BadParameter, "A scale of Fixpipe is %f. It must be finite.", factor_of(scale));
  }
}

}  // namespace

Scaling check_mode(const Call& call, QuantMode_t number, Type from, Type to) {
  if (static_cast<size_t>(number) >= std::size(kModes))
    stop(Fault::BadParameter, "%s has a quantPre that the A2 and A3 lack.", call.name);
  const Mode& mode = kModes[number];
  const bool keeps = from == to && (from == Type::Float || from == Type::Int32);
  const bool converts = from == mode.from && (to == Type::UInt8 ? Type::Int8 : to) == mode.to;
  if (number == NoQuant ? !keeps : !converts) {
    stop(Fault::BadParameter, "%s has quantPre = %s, which does not turn %s into %s.", call.name, mode.name,
         name_of(from), name_of(to));
  }
  return mode.scaling;
}

void Conversion::apply(Bytes results, Bytes sums, uint32_t rows) const {
  check_scales(*this);
  const auto keep = [](auto sum, uint64_t) { return sum; };
  switch (mode) {
    case NoQuant:
      if (from == Type::Float) return convert_each<float>(*this, results, sums, rows, keep);
      return convert_each<int32_t>(*this, results, sums, rows, keep);
    case F322F16:
      return convert_each<float>(*this, results, sums, rows,
                                 [](float sum, uint64_t) { return static_cast<half>(sum); });
    case F322BF16:
      return convert_each<float>(*this, results, sums, rows, [](float sum, uint64_t) { return bfloat16_t(sum); });
    case DEQF16:
    case VDEQF16:
      return convert_each<int32_t>(*this, results, sums, rows, dequantize);
    case REQ8:
    case VREQ8:
      return convert_each<int32_t>(*this, results, sums, rows, quantize);
    default:
      return convert_each<float>(*this, results, sums, rows, quantize);
  }
}

}  // namespace ascend_sim::cube
