// LoadData of whole fractals, with and without transposition, and Fill.
#include <cstring>

#include "ascendc/cube_load.h"
#include "call.h"
#include "sparse_indices.h"
#include "transpose.h"

namespace ascend_sim::cube {
namespace {

// The fields that LoadData and LoadDataWithTranspose share.
template <class Params>
void check_repeats(const Call& call, const Params& params) {
  call.require_range("startIndex", params.startIndex, 0, 65535);
  call.require_range("repeatTimes", params.repeatTimes, 0, 255);
  call.require_range("addrMode", params.addrMode, 0, 1);
  if (params.repeatTimes == 1) return;
  call.require_range("srcStride", params.srcStride, 0, 65535);
  call.require_range("dstGap", params.dstGap, 0, 65535);
}

template <class Params>
int64_t source_step(const Params& params, int64_t unit) {
  return (params.addrMode == 1 ? -unit : unit) * params.srcStride;
}

// Returns how many fractals make up a square of elements.
uint32_t fractals_in_square(uint32_t bits) {
  if (bits == 16) return 1;
  return bits == 4 ? 4 : 2;
}

// Transposes a square of 4-bit elements, whose four fractals lie below each other.
// The marks of undefined bytes have no halves, so a byte gets the marks of both of its sources.
void transpose_nibbles(Bytes to, Bytes from) {
  for (uint32_t row = 0; row < 64; ++row) {
    const uint32_t shift = row % 2 * 4;
    for (uint32_t pair = 0; pair < kBlock; ++pair) {
      const uint32_t low = 2 * pair * kBlock + row / 2;
      const uint32_t high = low + kBlock;
      to.data[row * kBlock + pair] = (from.data[low] >> shift & 0xf) | (from.data[high] >> shift) << 4;
      to.undefined[row * kBlock + pair] = from.undefined[low] | from.undefined[high];
    }
  }
}

// Transposes a square of 8-bit elements, whose two fractals lie below each other.
void transpose_bytes(Bytes to, Bytes from) {
  for (uint32_t row = 0; row < kBlock; ++row) {
    for (uint32_t column = 0; column < kBlock; ++column)
      move_bytes(to + (row * kBlock + column), from + (column * kBlock + row), 1);
  }
}

// Transposes a square of 32-bit elements, whose two fractals lie side by side.
void transpose_words(Bytes to, Bytes from) {
  const auto offset = [](uint32_t row, uint32_t column) {
    return column / 8 * kFractal + row * kBlock + column % 8 * 4;
  };
  for (uint32_t row = 0; row < kRows; ++row) {
    for (uint32_t column = 0; column < kRows; ++column)
      move_bytes(to + offset(row, column), from + offset(column, row), 4);
  }
}

void transpose(Bytes to, Bytes from, uint32_t bits) {
  if (bits == 4) return transpose_nibbles(to, from);
  if (bits == 8) return transpose_bytes(to, from);
  if (bits == 32) return transpose_words(to, from);
  transpose_square<uint16_t>(to.data, from.data);
  transpose_square<uint16_t>(to.undefined, from.undefined);
}

}  // namespace

void load_fractals(const Operand& dst, const Operand& src, const AscendC::LoadData2DParams& params) {
  constexpr Call call{"LoadData"};
  if (!on_cube_core() || params.repeatTimes == 0) return;
  check_repeats(call, params);
  call.require_place("source", src, {Space::GM, Space::L1});
  const bool from_gm = src.address.space == Space::GM;
  if (from_gm) {
    call.require_place("destination", dst, {Space::L1, Space::L0A, Space::L0B});
  } else {
    call.require_place("destination", dst, {Space::L0A, Space::L0B});
  }
  const bool transposed = params.ifTranspose && dst.address.space != Space::L1;
  if (transposed && (from_gm || src.bits != 16)) {
    stop(Fault::BadParameter, "LoadData can transpose only 16-bit elements from L1. These are %s from %s.",
         name_of(src.type), name_of(src.address.space));
  }

  const int64_t step = source_step(params, kFractal);
  const int64_t stride = (int64_t{params.dstGap} + 1) * kFractal;
  Instruction load(from_gm ? Pipe::MTE2 : Pipe::MTE1, call.name);
  load.mark_as_plain_copy(transposed);
  const Bytes from = load.read(src.address + params.startIndex * kFractal, Shape{kFractal, {params.repeatTimes, step}});
  const Bytes to = load.write(dst.address, Shape{kFractal, {params.repeatTimes, stride}});
  for (int64_t repeat = 0; repeat < params.repeatTimes; ++repeat) {
    if (transposed) {
      transpose(to + repeat * stride, from + repeat * step, 16);
    } else {
      move_bytes(to + repeat * stride, from + repeat * step, kFractal);
    }
  }
}

void load_squares(const Operand& dst, const Operand& src, const AscendC::LoadData2dTransposeParams& params) {
  constexpr Call call{"LoadDataWithTranspose"};
  if (!on_cube_core() || params.repeatTimes == 0) return;
  check_repeats(call, params);
  call.require_place("source", src, {Space::L1});
  call.require_place("destination", dst, {Space::L0A, Space::L0B});
  if (src.bits > 32 || (src.bits == 4 && dst.address.space == Space::L0A)) {
    stop(Fault::BadParameter, "LoadDataWithTranspose cannot load %s into %s.", name_of(src.type),
         name_of(dst.address.space));
  }
  const uint32_t fractals = fractals_in_square(src.bits);
  if (fractals > 1) call.require_range("dstFracGap", params.dstFracGap, 0, 65535);

  const uint32_t square = fractals * kFractal;
  const int64_t step = source_step(params, square);
  const Shape::Axis parts{fractals, (int64_t{params.dstFracGap} + 1) * kFractal};
  const Shape::Axis repeats{params.repeatTimes, (int64_t{params.dstGap} + 1) * kFractal};
  const Shape destination{kFractal, parts, repeats};
  call.require_disjoint(destination);

  Instruction load(Pipe::MTE1, call.name);
  load.mark_as_plain_copy(src.bits);
  const Bytes from = load.read(src.address + params.startIndex * square, Shape{square, {params.repeatTimes, step}});
  const Bytes to = load.write(dst.address, destination);
  uint8_t data[4 * kFractal];
  uint8_t undefined[4 * kFractal];
  const Bytes turned{data, undefined};
  for (int64_t repeat = 0; repeat < params.repeatTimes; ++repeat) {
    transpose(turned, from + repeat * step, src.bits);
    for (int64_t part = 0; part < fractals; ++part) {
      move_bytes(to + (repeat * repeats.stride + part * parts.stride), turned + part * kFractal, kFractal);
    }
  }
}

void load_sparse(const Operand& dst, const Operand& src, const Operand& indices,
                 const AscendC::LoadData2DParams& params) {
  constexpr Call call{"LoadDataWithSparse"};
  if (!on_cube_core() || params.repeatTimes == 0) return;
  call.require_range("startIndex", params.startIndex, 0, 65535);
  call.require_range("repeatTimes", params.repeatTimes, 0, 255);
  call.require_place("source", src, {Space::L1});
  call.require_place("index tensor", indices, {Space::L1});
  call.require_place("destination", dst, {Space::L0B});

  const uint32_t start = params.startIndex * kFractal;
  const uint32_t size = params.repeatTimes * kFractal;
  Instruction load(Pipe::MTE1, call.name);
  const Bytes values = load.read(src.address + start, Shape{size});
  const Bytes positions = load.read(indices.address + start / 4, Shape{size / 4});
  move_bytes(load.write(dst.address, Shape{size}), values, size);
  move_bytes(core_state<SparseIndices>().of(dst.address, size), positions, size / 4);
}

void fill(const Operand& dst, const AscendC::InitConstValueParams<uint64_t>& params) {
  constexpr Call call{"Fill"};
  if (!on_cube_core() || params.repeatTimes == 0 || params.blockNum == 0) return;
  call.require_range("repeatTimes", params.repeatTimes, 0, 32767);
  call.require_range("blockNum", params.blockNum, 0, 32767);
  if (params.repeatTimes > 1) call.require_range("dstGap", params.dstGap, 0, 32767);
  call.require_place("destination", dst, {Space::L1, Space::L0A, Space::L0B});
  if (dst.bits != 16 && dst.bits != 32) unsupported("Fill of %s", name_of(dst.type));

  const bool in_l1 = dst.address.space == Space::L1;
  const uint64_t block = in_l1 ? kBlock : kFractal;
  const uint64_t length = params.blockNum * block;
  const int64_t stride = length + params.dstGap * block;
  const uint32_t word = dst.bits == 16 ? params.initValue * 0x10001 : params.initValue;
  Instruction instruction(in_l1 ? Pipe::MTE2 : Pipe::MTE1, call.name);
  const Bytes to = instruction.write(dst.address, Shape{length, {params.repeatTimes, stride}});
  for (int64_t repeat = 0; repeat < params.repeatTimes; ++repeat) {
    const Bytes run = to + repeat * stride;
    for (uint64_t offset = 0; offset < length; offset += sizeof(word))
      std::memcpy(run.data + offset, &word, sizeof(word));
    std::memset(run.undefined, 0, length);
  }
}

}  // namespace ascend_sim::cube
