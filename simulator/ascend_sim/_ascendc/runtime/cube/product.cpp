#include "product.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "transpose.h"

namespace ascend_sim::cube {
namespace {

// So many rows of sums fit into the processor's registers.
#ifdef __AVX512F__
constexpr uint32_t kRowsAtOnce = 8;
#else
constexpr uint32_t kRowsAtOnce = 4;
#endif

// An undefined element of a factor.
struct Hole {
  uint32_t line, position;
  uint8_t why;
};

// A factor in the type of the sums. Its 16 lines of a fractal lie side by side, so that one vector holds one step.
template <class Number>
struct Unpacked {
  uint32_t padded_depth;
  std::vector<Number> values;
  std::vector<uint8_t> undefined_lines;  // For floats.
  std::vector<Hole> holes;               // For integers.

  Number* step(uint32_t line, uint32_t position) {
    return &values[(size_t{line / kRows} * padded_depth + position) * kRows + line % kRows];
  }
};

// Rounds a float to the 11 bits of fraction that HF32 has.
float to_hf32(float value, FloatPrecision precision) {
  if (!std::isfinite(value)) return value;
  const uint32_t bits = __builtin_bit_cast(uint32_t, value);
  const uint32_t tie_goes_up = precision == FloatPrecision::Hf32TiesToEven ? bits >> 12 & 1 : 0;
  return __builtin_bit_cast(float, (bits + 0x7ff + tie_goes_up) & ~0xfffu);
}

template <class Element, class Number>
void widen(Number* to, const uint8_t* from, uint32_t count) {
  for (uint32_t index = 0; index < count; ++index) {
    if constexpr (std::is_same_v<Element, AscendC::int4b_t>) {
      to[index] = Element(from[index / 2] >> index % 2 * 4);
    } else {
      Element element;
      std::memcpy(&element, from + index * sizeof(Element), sizeof(Element));
      to[index] = element;
    }
  }
}

// Notes the undefined elements among the first `count` of a line in a fractal.
template <class Number>
void note_undefined(Unpacked<Number>& factor, const uint8_t* undefined, uint32_t bits, uint32_t line, uint32_t first,
                    uint32_t count) {
  if constexpr (std::is_same_v<Number, float>) {
    factor.undefined_lines[line] |= any_undefined(undefined, count * bits / 8);
  } else {
    for (uint32_t index = 0; index < count; ++index) {
      const uint8_t why = undefined[index * bits / 8];
      if (why == 0) continue;
      factor.holes.push_back({line, first + index, why});
      *factor.step(line, first + index) = 1;  // It must not pass for a zero.
    }
  }
}

template <class Element, class Number>
void unpack(Unpacked<Number>& to, const Factor& factor, uint32_t depth, FloatPrecision precision) {
  constexpr uint32_t kBits = AscendC::SizeOfBits<Element>::value;
  constexpr uint32_t kWidth = kBlock * 8 / kBits;
  to.padded_depth = round_up(depth, kWidth);
  to.values.resize(std::max(to.values.size(), size_t{round_up(factor.lines, kRows)} * to.padded_depth));
  to.undefined_lines.assign(round_up(factor.lines, kRows), 0);
  to.holes.clear();
  for (uint32_t line = 0; line < factor.lines; line += kRows) {
    const uint32_t lines = std::min(kRows, factor.lines - line);
    Number wide[kRows * kWidth] = {};
    for (uint32_t position = 0; position < depth; position += kWidth) {
      const Bytes fractal = factor.bytes + (line / kRows * factor.next_lines + position / kWidth * factor.next_depth);
      widen<Element>(wide, fractal.data, lines * kWidth);
      if constexpr (std::is_same_v<Element, float>) {
        if (precision != FloatPrecision::Full) {
          for (float& value : wide) value = to_hf32(value, precision);
        }
      }
      Number* steps = to.step(line, position);
      if constexpr (kWidth == kRows) {
        transpose_square<Number>(steps, wide);
      } else {
        for (uint32_t index = 0; index < kRows * kWidth; ++index)
          steps[index] = wide[index % kRows * kWidth + index / kRows];
      }
      if (any_undefined(fractal.undefined, lines * kBlock) == 0) continue;
      for (uint32_t row = 0; row < lines; ++row) {
        note_undefined(to, fractal.undefined + row * kBlock, kBits, line + row, position,
                       std::min(kWidth, depth - position));
      }
    }
  }
}

// Sums the products of some rows with 16 columns.
template <class Number>
void multiply_tile(Lanes<Number> (&sums)[kRowsAtOnce], const Number* left, const Number* right, uint32_t depth) {
#pragma clang fp contract(fast)
  Lanes<Number> running[kRowsAtOnce] = {};
  for (uint32_t position = 0; position < depth; ++position, left += kRows, right += kRows) {
    Lanes<Number> columns;
    std::memcpy(&columns, right, sizeof(columns));
#pragma unroll
    for (uint32_t row = 0; row < kRowsAtOnce; ++row) running[row] += left[row] * columns;
  }
  std::memcpy(sums, running, sizeof(running));
}

// Stores 16 sums, each added to its start. `marks` has the mark of each sum in all four of its bytes.
template <class Number>
void store_row(Bytes to, const Bytes* start, Lanes<Number> sums, Lanes<uint32_t> marks) {
  if (start != nullptr) {
    Lanes<Number> values;
    Lanes<uint32_t> start_marks;
    std::memcpy(&values, start->data, kResultRow);
    std::memcpy(&start_marks, start->undefined, kResultRow);
    if constexpr (std::is_same_v<Number, float>) {
      sums += values;
    } else {
      sums = __builtin_elementwise_add_sat(sums, values);
    }
    marks |= start_marks;
  }
  std::memcpy(to.data, &sums, kResultRow);
  std::memcpy(to.undefined, &marks, kResultRow);
}

Bytes result_at(const Product& product, uint32_t row, uint32_t column) {
  return product.result +
         ((column / kRows * round_up(product.left.lines, kRows) + row) * kResultRow + column % kRows * 4);
}

// Marks each sum in which an undefined integer meets one that is not zero.
void mark_holes(const Product& product, Unpacked<int32_t>& left, Unpacked<int32_t>& right) {
  const auto mark = [&](uint32_t row, uint32_t column, uint8_t why) {
    uint8_t* marks = result_at(product, row, column).undefined;
    std::memset(marks, marks[0] | why, 4);
  };
  for (const Hole& hole : left.holes) {
    for (uint32_t column = 0; column < product.right.lines; ++column) {
      if (*right.step(column, hole.position) != 0) mark(hole.line, column, hole.why);
    }
  }
  for (const Hole& hole : right.holes) {
    for (uint32_t row = 0; row < product.left.lines; ++row) {
      if (*left.step(row, hole.position) != 0) mark(row, hole.line, hole.why);
    }
  }
}

template <class Element, class Number>
void compute_as(const Product& product) {
  constexpr uint32_t kEveryByte = 0x01010101;
  static thread_local Unpacked<Number> kept[2];  // To allocate them for each Mmad would be slow.
  auto& [left, right] = kept;
  unpack<Element>(left, product.left, product.depth, product.precision);
  unpack<Element>(right, product.right, product.depth, product.precision);

  // A device writes whole fractals, but the reference promises nothing about their padding.
  std::fill(left.undefined_lines.begin() + product.left.lines, left.undefined_lines.end(), kUnspecified);
  std::fill(right.undefined_lines.begin() + product.right.lines, right.undefined_lines.end(), kUnspecified);

  for (uint32_t column = 0; column < product.right.lines; column += kRows) {
    Lanes<uint32_t> column_marks;
    for (uint32_t lane = 0; lane < kRows; ++lane)
      column_marks[lane] = right.undefined_lines[column + lane] * kEveryByte;
    for (uint32_t first = 0; first < left.undefined_lines.size(); first += kRowsAtOnce) {
      Lanes<Number> sums[kRowsAtOnce];
      multiply_tile<Number>(sums, left.step(first, 0), right.step(column, 0),
                            first < product.left.lines ? product.depth : 0);
      for (uint32_t row = first; row < first + kRowsAtOnce; ++row) {
        const Bytes to = result_at(product, row, column);
        const Bytes start = product.start == Start::Bias ? product.bias + column * 4 : to;
        const Lanes<uint32_t> marks = column_marks | left.undefined_lines[row] * kEveryByte;
        store_row<Number>(to, product.start == Start::Zero ? nullptr : &start, sums[row - first], marks);
      }
    }
  }
  if constexpr (std::is_same_v<Number, int32_t>) mark_holes(product, left, right);
}

}  // namespace

void compute(const Product& product) {
  switch (product.type) {
    case Type::Half:
      return compute_as<half, float>(product);
    case Type::BFloat16:
      return compute_as<bfloat16_t, float>(product);
    case Type::Float:
      return compute_as<float, float>(product);
    case Type::Int8:
      return compute_as<int8_t, int32_t>(product);
    case Type::Int4:
      return compute_as<AscendC::int4b_t, int32_t>(product);
    default:
      unsupported("Mmad of %s", name_of(product.type));
  }
}

}  // namespace ascend_sim::cube
