#include "arithmetic.h"

namespace ascend_sim::vector {
namespace {

float relu(float value) { return larger(value, 0); }
int64_t relu(int64_t value) { return value > 0 ? value : 0; }

// Rounds once only, near enough: the product of two floats is exact in a double.
float multiply_add(float a, float b, float c) { return static_cast<float>(double{a} * b + c); }

// The reference says that a signed number keeps its sign bit.
int64_t shift_left(int64_t value, int64_t distance, Type type) {
  const uint64_t shifted = static_cast<uint64_t>(value) << distance;
  if (type == Type::UInt16 || type == Type::UInt32) return shifted;
  const uint64_t below_sign = type == Type::Int16 ? INT16_MAX : INT32_MAX;
  return (shifted & below_sign) | (value & ~below_sign);
}

int64_t shift_right_rounded(int64_t value, int64_t distance, Type type) {
  const bool rounds = distance > 0 && (type == Type::Int16 || type == Type::Int32);
  return (value >> distance) + (rounds ? value >> (distance - 1) & 1 : 0);
}

}  // namespace

#define EACH_LANE(expression)                                  \
  for (uint32_t i = 0; i < lanes; ++i) result[i] = expression; \
  return

void compute(Operation operation, float* __restrict result, const float* __restrict a, const float* __restrict b,
             uint32_t lanes) {
  using O = Operation;
  // clang-format off
  switch (operation) {
    case O::Abs:                           EACH_LANE(__builtin_fabsf(a[i]));
    case O::Exp:                           EACH_LANE(__builtin_expf(a[i]));
    case O::Ln:                            EACH_LANE(__builtin_logf(a[i]));
    case O::Reciprocal:                    EACH_LANE(1 / a[i]);
    case O::Relu:                          EACH_LANE(relu(a[i]));
    case O::Rsqrt:                         EACH_LANE(1 / __builtin_sqrt(a[i]));
    case O::Sqrt:                          EACH_LANE(__builtin_sqrtf(a[i]));
    case O::Add: case O::Adds:             EACH_LANE(a[i] + b[i]);
    case O::Sub:                           EACH_LANE(a[i] - b[i]);
    case O::Mul: case O::Muls:             EACH_LANE(a[i] * b[i]);
    case O::MulCast:                       EACH_LANE(a[i] * b[i]);
    case O::Div:                           EACH_LANE(a[i] / b[i]);
    case O::Max: case O::Maxs:             EACH_LANE(larger(a[i], b[i]));
    case O::Min: case O::Mins:             EACH_LANE(smaller(a[i], b[i]));
    case O::AddRelu: case O::AddReluCast:  EACH_LANE(relu(a[i] + b[i]));
    case O::SubRelu: case O::SubReluCast:  EACH_LANE(relu(a[i] - b[i]));
    case O::FusedMulAdd:                   EACH_LANE(multiply_add(a[i], result[i], b[i]));
    case O::MulAddRelu:                    EACH_LANE(relu(multiply_add(a[i], result[i], b[i])));
    case O::MulAddDst: case O::Axpy:       EACH_LANE(multiply_add(a[i], b[i], result[i]));
    case O::LeakyRelu:                     EACH_LANE(a[i] > 0 ? a[i] : a[i] * b[i]);
    default:                               __builtin_trap();
  }
  // clang-format on
}

void compute(Operation operation, int64_t* __restrict result, const int64_t* __restrict a, const int64_t* __restrict b,
             uint32_t lanes, Type type) {
  using O = Operation;
  // clang-format off
  switch (operation) {
    case O::Relu:               EACH_LANE(relu(a[i]));
    case O::Add: case O::Adds:  EACH_LANE(a[i] + b[i]);
    case O::Sub:                EACH_LANE(a[i] - b[i]);
    case O::Mul: case O::Muls:  EACH_LANE(a[i] * b[i]);
    case O::Max: case O::Maxs:  EACH_LANE(a[i] > b[i] ? a[i] : b[i]);
    case O::Min: case O::Mins:  EACH_LANE(a[i] < b[i] ? a[i] : b[i]);
    case O::AddRelu:            EACH_LANE(relu(int64_t{static_cast<int16_t>(a[i] + b[i])}));
    case O::SubRelu:            EACH_LANE(relu(int64_t{static_cast<int16_t>(a[i] - b[i])}));
    case O::ShiftLeft:          EACH_LANE(shift_left(a[i], b[i], type));
    case O::ShiftRight:         EACH_LANE(a[i] >> b[i]);
    case O::ShiftRightRounded:  EACH_LANE(shift_right_rounded(a[i], b[i], type));
    default:                    __builtin_trap();
  }
  // clang-format on
}

#undef EACH_LANE

void compute_bits(Operation operation, Register& result, const Register& a, const Register& b, uint32_t size) {
  for (uint32_t i = 0; i < size; ++i) {
    if (operation == Operation::Not) {
      result.data[i] = ~a.data[i];
      result.undefined[i] = a.undefined[i];
      continue;
    }
    // One defined 0 decides an And, and one defined 1 decides an Or.
    const bool is_and = operation == Operation::And;
    const uint8_t defined_a = defined_bits(a.undefined[i]);
    const uint8_t defined_b = defined_bits(b.undefined[i]);
    const uint8_t decided_by_a = defined_a & (is_and ? ~a.data[i] : a.data[i]);
    const uint8_t decided_by_b = defined_b & (is_and ? ~b.data[i] : b.data[i]);
    result.data[i] = is_and ? a.data[i] & b.data[i] : a.data[i] | b.data[i];
    result.undefined[i] =
        record_for((defined_a & defined_b) | decided_by_a | decided_by_b, a.undefined[i] | b.undefined[i]);
  }
}

}  // namespace ascend_sim::vector
