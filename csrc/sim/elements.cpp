#include "elements.h"

namespace ascend::sim {
namespace {

constexpr uint32_t kSign = 0x80000000;
constexpr int32_t kInfinity = 0x7f800000;
constexpr uint32_t kQuiet = 0x00400000;
constexpr int32_t kSmallestNormalF16 = 0x38800000;
constexpr int32_t kPastLargestF16 = 0x47800000;
constexpr uint32_t kRebias = (127 - 15) << 23;

inline float as_float(uint32_t bits) { return read_as<float>(&bits); }
inline uint32_t as_bits(float value) { return read_as<uint32_t>(&value); }

// Masks, not branches: compilers do not vectorise a branch around float arithmetic.
inline uint32_t pick(bool condition, uint32_t yes, uint32_t no) {
  const uint32_t mask = -static_cast<uint32_t>(condition);
  return (yes & mask) | (no & ~mask);
}

ASCEND_VECTORISED void widen_f16(const char* memory, char* registers, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const uint32_t half = read_as<uint16_t>(memory + 2 * i);
    const uint32_t shifted = (half & 0x7fff) << 13, exponent = shifted & 0x0f800000;
    const uint32_t subnormal = as_bits(as_float(shifted + kSmallestNormalF16) - as_float(kSmallestNormalF16));
    const uint32_t normal = shifted + kRebias + pick(exponent == 0x0f800000, kRebias, 0);
    write_as<uint32_t>(registers + 4 * i, pick(exponent == 0, subnormal, normal) | (half & 0x8000) << 16);
  }
}

ASCEND_VECTORISED void pack_f16(const char* registers, char* memory, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const uint32_t bits = read_as<uint32_t>(registers + 4 * i);
    const int32_t size = bits & ~kSign;
    // The last place of 0.5 is fp16's smallest subnormal.
    const uint32_t subnormal = as_bits(as_float(size) + 0.5f) - as_bits(0.5f);
    const uint32_t normal = (size - kRebias - pick(size >= kInfinity, kRebias, 0)) >> 13;
    write_as<uint16_t>(memory + 2 * i, pick(size < kSmallestNormalF16, subnormal, normal) | (bits & kSign) >> 16);
  }
}

ASCEND_VECTORISED void round_f16(const uint32_t* values, uint32_t* rounded, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const int32_t size = values[i] & ~kSign;
    const uint32_t subnormal = as_bits((as_float(size) + 0.5f) - 0.5f);
    const int32_t normal = (static_cast<uint32_t>(size) + 0xfff + (size >> 13 & 1)) & ~0x1fffu;
    uint32_t result = pick(size < kSmallestNormalF16, subnormal, pick(normal >= kPastLargestF16, kInfinity, normal));
    result = pick(size > kInfinity, (size | kQuiet) & ~0x1fffu, result);
    rounded[i] = result | (values[i] & kSign);
  }
}

ASCEND_VECTORISED void widen_bf16(const char* memory, char* registers, int64_t count) {
  for (int64_t i = 0; i < count; ++i)
    write_as<uint32_t>(registers + 4 * i, uint32_t{read_as<uint16_t>(memory + 2 * i)} << 16);
}

ASCEND_VECTORISED void pack_bf16(const char* registers, char* memory, int64_t count) {
  for (int64_t i = 0; i < count; ++i) write_as<uint16_t>(memory + 2 * i, read_as<uint32_t>(registers + 4 * i) >> 16);
}

ASCEND_VECTORISED void round_bf16(const uint32_t* values, uint32_t* rounded, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const uint32_t bits = values[i];
    const bool is_nan = static_cast<int32_t>(bits & ~kSign) > kInfinity;
    rounded[i] = pick(is_nan, bits | kQuiet, bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000;
  }
}

}  // namespace

void to_registers(Kind kind, const char* memory, char* registers, int64_t count) {
  if (kind == Kind::f16) return widen_f16(memory, registers, count);
  if (kind == Kind::bf16) return widen_bf16(memory, registers, count);
  std::memcpy(registers, memory, count * memory_size(kind));
}

void to_memory(Kind kind, const char* registers, char* memory, int64_t count) {
  if (kind == Kind::f16) return pack_f16(registers, memory, count);
  if (kind == Kind::bf16) return pack_bf16(registers, memory, count);
  std::memcpy(memory, registers, count * memory_size(kind));
}

void round_to_half(Kind kind, const uint32_t* values, uint32_t* rounded, int64_t count) {
  (kind == Kind::f16 ? round_f16 : round_bf16)(values, rounded, count);
}

}  // namespace ascend::sim
