// The commonest arithmetic on blocks of one or two axes. It gives what numpy gives, at a fraction of the cost of a call.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "elements.h"

namespace ascend::sim {

// An operand, seen as rows of adjacent lanes.
template <class T>
struct Rows {
  const T* data;
  int64_t step;  // lanes from one row to the next; 0 if all rows are the same
  bool repeats;  // one number stands for the whole row

  const T* operator[](int64_t row) const { return data + row * step; }
};

// Integers wrap around.
template <class T>
using Wrapping = typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>, std::common_type<T>>::type;

#define ASCEND_LANE_FUNCTION(Name, Result, expression) \
  struct Name {                                        \
    template <class T>                                 \
    static Result of(T a, T b) { return expression; }  \
  };
ASCEND_LANE_FUNCTION(Add, T, Wrapping<T>(a) + Wrapping<T>(b))
ASCEND_LANE_FUNCTION(Subtract, T, Wrapping<T>(a) - Wrapping<T>(b))
ASCEND_LANE_FUNCTION(Multiply, T, Wrapping<T>(a) * Wrapping<T>(b))
ASCEND_LANE_FUNCTION(Divide, T, a / b)
ASCEND_LANE_FUNCTION(And, T, a & b)
ASCEND_LANE_FUNCTION(Or, T, a | b)
ASCEND_LANE_FUNCTION(MaximumOrNan, T, (a > b) | (a != a) ? a : b)
ASCEND_LANE_FUNCTION(MaximumOfNumbers, T, (a > b) | (b != b) ? a : b)
ASCEND_LANE_FUNCTION(Less, bool, a < b)
ASCEND_LANE_FUNCTION(LessOrEqual, bool, a <= b)
ASCEND_LANE_FUNCTION(Greater, bool, a > b)
ASCEND_LANE_FUNCTION(GreaterOrEqual, bool, a >= b)
ASCEND_LANE_FUNCTION(Equal, bool, a == b)
#undef ASCEND_LANE_FUNCTION

// Fills a row with lane(column, a's lane, b's lane). Each way of repeating has a loop that compilers can vectorise.
template <class T, class Result, class Lane>
[[gnu::always_inline]] inline void fill_row(const Rows<T>& a, const Rows<T>& b, int64_t row, int64_t width,
                                            Result* __restrict result, Lane lane) {
  const T *left = a[row], *right = b[row];
  const T first_left = *left, first_right = *right;
  if (a.repeats && b.repeats) {
    for (int64_t i = 0; i < width; ++i) result[i] = lane(i, first_left, first_right);
  } else if (a.repeats) {
    for (int64_t i = 0; i < width; ++i) result[i] = lane(i, first_left, right[i]);
  } else if (b.repeats) {
    for (int64_t i = 0; i < width; ++i) result[i] = lane(i, left[i], first_right);
  } else {
    for (int64_t i = 0; i < width; ++i) result[i] = lane(i, left[i], right[i]);
  }
}

template <class Function, class T, class Result>
ASCEND_VECTORISED void combine(Rows<T> a, Rows<T> b, int64_t rows, int64_t width, Result* result) {
  for (int64_t row = 0; row < rows; ++row)
    fill_row(a, b, row, width, result + row * width, [](int64_t, T x, T y) { return Function::of(x, y); });
}

template <class T>
ASCEND_VECTORISED void choose(Rows<uint8_t> condition, Rows<T> yes, Rows<T> no, int64_t rows, int64_t width, T* result) {
  for (int64_t row = 0; row < rows; ++row) {
    const uint8_t* holds = condition[row];
    if (condition.repeats) {
      const Rows<T>& chosen = *holds ? yes : no;
      fill_row(chosen, chosen, row, width, result + row * width, [](int64_t, T x, T) { return x; });
    } else {
      fill_row(yes, no, row, width, result + row * width, [holds](int64_t i, T x, T y) { return holds[i] ? x : y; });
    }
  }
}

// Reduces each column, from the first row to the last.
template <class Function>
ASCEND_VECTORISED void reduce_columns(Rows<float> block, int64_t rows, int64_t width, float* __restrict result) {
  std::copy_n(block[0], width, result);
  for (int64_t row = 1; row < rows; ++row) {
    const float* lanes = block[row];
    for (int64_t i = 0; i < width; ++i) result[i] = Function::of(result[i], lanes[i]);
  }
}

// Adds up eight running sums, and halves a long row first. The error so grows slowly with the width.
ASCEND_VECTORISED inline float sum_of(const float* lanes, int64_t width) {
  constexpr int64_t kSums = 8, kLongestPart = 128;
  if (width > kLongestPart) {
    const int64_t half = width / 2 / kSums * kSums;
    return sum_of(lanes, half) + sum_of(lanes + half, width - half);
  }
  float total = 0;
  int64_t done = 0;
  if (width >= kSums) {
    float __attribute__((vector_size(kSums * sizeof(float)))) sums, next;
    std::memcpy(&sums, lanes, sizeof sums);
    for (done = kSums; done + kSums <= width; done += kSums) {
      std::memcpy(&next, lanes + done, sizeof next);
      sums += next;
    }
    total = ((sums[0] + sums[1]) + (sums[2] + sums[3])) + ((sums[4] + sums[5]) + (sums[6] + sums[7]));
  }
  for (; done < width; ++done) total += lanes[done];
  return total;
}

// Compares the floats as integers in the same order, since compilers do not vectorise a maximum of floats.
template <class Function>
[[gnu::always_inline]] inline float maximum_of(const float* lanes, int64_t width) {
  constexpr int32_t kMagnitude = 0x7fffffff, kInfinity = 0x7f800000;
  constexpr int32_t kNanKey = std::is_same_v<Function, MaximumOrNan> ? kMagnitude : ~kMagnitude;
  const auto flip_if_negative = [](int32_t bits) { return bits ^ ((bits >> 31) & kMagnitude); };
  int32_t highest = ~kMagnitude;
  for (int64_t i = 0; i < width; ++i) {
    const int32_t bits = read_as<int32_t>(lanes + i);
    const int32_t is_nan = -((bits & kMagnitude) > kInfinity);
    highest = std::max(highest, (kNanKey & is_nan) | (flip_if_negative(bits) & ~is_nan));
  }
  if (highest == kNanKey) return *std::find_if(lanes, lanes + width, [](float lane) { return std::isnan(lane); });
  highest = flip_if_negative(highest);
  return read_as<float>(&highest);
}

template <class Function>
ASCEND_VECTORISED void reduce_rows(Rows<float> block, int64_t rows, int64_t width, float* result) {
  for (int64_t row = 0; row < rows; ++row) {
    if constexpr (std::is_same_v<Function, Add>) {
      result[row] = sum_of(block[row], width);
    } else {
      result[row] = maximum_of<Function>(block[row], width);
    }
  }
}

}  // namespace ascend::sim
