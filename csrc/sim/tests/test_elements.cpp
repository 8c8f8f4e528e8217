// Checks the half-float conversions on every bit pattern, and the arithmetic of atomics at its edges.
#include <initializer_list>
#include <limits>

#include "../atomics.h"
#include "check.h"

using namespace ascend::sim;

namespace {

struct Format {
  Kind kind;
  int fraction_bits;
  int bias;

  uint16_t infinity() const { return (2 * bias + 1) << fraction_bits; }

  // The value of positive bits, by the format's definition. The bits of infinity give the next power of two.
  double value_of(uint16_t bits) const {
    const int exponent = bits >> fraction_bits;
    const double fraction = std::ldexp(bits % (1 << fraction_bits), -fraction_bits);
    if (exponent == 0) return std::ldexp(fraction, 1 - bias);
    return std::ldexp(1 + fraction, exponent - bias);
  }
};

float widened(Kind kind, uint16_t bits) {
  char value[4];
  to_registers(kind, reinterpret_cast<const char*>(&bits), value, 1);
  return read_as<float>(value);
}

uint16_t packed(Kind kind, float value) {
  char bits[2];
  to_memory(kind, reinterpret_cast<const char*>(&value), bits, 1);
  return read_as<uint16_t>(bits);
}

float rounded(Kind kind, float value) {
  uint32_t bits = read_as<uint32_t>(&value);
  round_to_half(kind, &bits, &bits, 1);
  return read_as<float>(&bits);
}

void test_half_format(const Format& format) {
  const Kind kind = format.kind;
  for (int bits = 0; bits <= 0xffff; ++bits) EXPECT(packed(kind, widened(kind, bits)) == bits);

  for (uint16_t bits = 0; bits < format.infinity(); ++bits) {
    const float lower = widened(kind, bits);
    const float upper = widened(kind, bits + 1);
    EXPECT(lower == format.value_of(bits));
    EXPECT(widened(kind, bits | 0x8000) == -lower);
    EXPECT(rounded(kind, lower) == lower);

    const float tie = (format.value_of(bits) + format.value_of(bits + 1)) / 2;
    const float even = bits % 2 ? upper : lower;
    EXPECT(rounded(kind, tie) == even);
    EXPECT(rounded(kind, -tie) == -even);
    EXPECT(rounded(kind, std::nextafter(tie, lower)) == lower);
    EXPECT(rounded(kind, std::nextafter(tie, upper)) == upper);
  }

  EXPECT(std::isinf(widened(kind, format.infinity())));
  // Rounding the bits of these NaNs as if they were numbers would give infinity or zero.
  for (const uint32_t nan : {0x7f800001u, 0x7fffffffu, 0xffffffffu})
    EXPECT(std::isnan(widened(kind, packed(kind, rounded(kind, read_as<float>(&nan))))));
}

template <class T>
T applied(Kind kind, Update update, T old, T value) {
  char result[sizeof(T)];
  apply_update(kind, update, reinterpret_cast<const char*>(&old), reinterpret_cast<const char*>(&value), result);
  return read_as<T>(result);
}

template <class T>
void test_integer_atomics(Kind kind) {
  using Limits = std::numeric_limits<T>;
  EXPECT(applied<T>(kind, Update::add, Limits::max(), 1) == Limits::min());
  EXPECT(applied<T>(kind, Update::max, -1, 1) == 1);
  EXPECT(applied<T>(kind, Update::min, -1, 1) == -1);
  EXPECT(applied<T>(kind, Update::umax, -1, 1) == -1);
  EXPECT(applied<T>(kind, Update::umin, -1, 1) == 1);
  EXPECT(applied<T>(kind, Update::bit_and, 0b1100, 0b1010) == 0b1000);
  EXPECT(applied<T>(kind, Update::bit_or, 0b1100, 0b1010) == 0b1110);
  EXPECT(applied<T>(kind, Update::bit_xor, 0b1100, 0b1010) == 0b0110);
  EXPECT(applied<T>(kind, Update::exchange, 3, 5) == 5);
}

void test_float_atomics() {
  EXPECT(applied(Kind::f32, Update::fadd, 2048.0f, 1.0f) == 2049);
  EXPECT(applied(Kind::f16, Update::fadd, 2048.0f, 1.0f) == 2048);
  EXPECT(applied(Kind::bf16, Update::fadd, 256.0f, 3.0f) == 260);
  EXPECT(applied(Kind::f64, Update::fadd, 0x1p40, 1.0) == 0x1p40 + 1);
  EXPECT(applied(Kind::f32, Update::max, std::nanf(""), -2.0f) == -2);
  EXPECT(applied(Kind::f32, Update::min, 1.0f, -2.0f) == -2);
}

}  // namespace

void test_elements() {
  test_half_format({Kind::f16, 10, 15});
  test_half_format({Kind::bf16, 7, 127});
  test_integer_atomics<int8_t>(Kind::i8);
  test_integer_atomics<int16_t>(Kind::i16);
  test_integer_atomics<int32_t>(Kind::i32);
  test_integer_atomics<int64_t>(Kind::i64);
  test_float_atomics();
}
