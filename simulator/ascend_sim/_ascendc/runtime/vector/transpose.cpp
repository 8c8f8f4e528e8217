// Transpose and TransDataTo5HD.
#include "ascendc/rearrange.h"
#include "checks.h"
#include "undefined.h"

namespace ascend_sim::vector {
namespace {

using AscendC::TransposeType;

constexpr uint32_t kRows = 16;

// A copy of 16 blocks, so that a transpose can work in place.
struct Tile {
  uint8_t data[kRows * kBlockBytes];
  uint8_t undefined[kRows * kBlockBytes];

  Bytes row(uint32_t number) { return Bytes{data, undefined} + number * kBlockBytes; }
};

void transpose_matrix(Bytes to, Bytes from, uint64_t rows, uint64_t columns, uint32_t size) {
  for (uint64_t row = 0; row < rows; ++row) {
    for (uint64_t column = 0; column < columns; ++column) {
      move_bytes(to + (column * rows + row) * size, from + (row * columns + column) * size, size);
    }
  }
}

}  // namespace

void transpose_square(const Operand& dst, const Operand& src) {
  if (on_cube_core()) return;
  const char* call = "Transpose";
  require_type(call, dst.type, kTwoByteTypes);
  require_in_ub(call, "destination", dst.address);
  require_in_ub(call, "source", src.address);
  const Shape square{kRows * kBlockBytes};
  if (dst.address.at != src.address.at) forbid_overlap(call, dst.address, square.run, src.address, square.run);
  Instruction instruction(Pipe::V, call);
  Tile tile;
  move_bytes(tile.row(0), instruction.read(src.address, square), square.run);
  transpose_matrix(instruction.write(dst.address, square), tile.row(0), kRows, kRows, 2);
}

void transpose_channels(const Operand& dst, const Operand& src, const Operand& scratch,
                        const AscendC::TransposeParamsExt& params) {
  if (on_cube_core() || params.transposeType == TransposeType::TRANSPOSE_TYPE_NONE) return;
  if (params.transposeType == TransposeType::TRANSPOSE_ND2ND_B16) return transpose_square(dst, src);
  const char* call = "Transpose";
  const bool channels_first = params.transposeType == TransposeType::TRANSPOSE_NCHW2NHWC;
  if (!channels_first && params.transposeType != TransposeType::TRANSPOSE_NHWC2NCHW) {
    stop(Fault::BadParameter, "Transpose takes only TRANSPOSE_ND2ND_B16, TRANSPOSE_NCHW2NHWC and TRANSPOSE_NHWC2NCHW.");
  }
  require_type(call, dst.type, kUpToFourByteTypes);
  const uint32_t size = dst.bits / 8;
  const uint64_t channels = params.cSize;
  const uint64_t plane = uint64_t{params.hSize} * params.wSize;
  require_in_range(call, "nSize", params.nSize, 0, 65535);
  require_in_range(call, "cSize", channels, 0, 4095);
  require_in_range(call, "product of hSize and wSize", plane, 0, 4095);
  if (plane * size % kBlockBytes != 0)
    stop(Fault::BadParameter, "In Transpose, hSize * wSize elements must fill whole blocks of 32 bytes.");
  const uint64_t image = channels * plane * size;
  const Shape all{params.nSize * image};
  if (all.run == 0) return;
  require_in_ub(call, "destination", dst.address);
  require_in_ub(call, "source", src.address);
  require_in_ub(call, "scratch buffer", scratch.address);
  forbid_overlap(call, dst.address, all.run, src.address, all.run);

  Instruction instruction(Pipe::V, call);
  const Bytes from = instruction.read(src.address, all);
  const Bytes to = instruction.write(dst.address, all);
  for (uint64_t start = 0; start < all.run; start += image) {
    transpose_matrix(to + start, from + start, channels_first ? channels : plane, channels_first ? plane : channels,
                     size);
  }
  const uint64_t scratch_size =
      (channels_first ? channels + 2 : 2 * channels + 1) * (size == 1 ? 32 : 16) * kBlockBytes;
  spoil(instruction.write(scratch.address, Shape{scratch_size}), scratch_size);
}

void transpose_blocks(const Address* dst, const Address* src, uint32_t bits,
                      const AscendC::TransDataTo5HDParams& params) {
  if (on_cube_core()) return;
  const char* call = "TransDataTo5HD";
  require_in_range(call, "size in bits of an element", bits, 8, 32);
  require_in_range(call, "number of repeats", params.repeatTimes, 0, kMostRepeats);
  require_in_range(call, "repeat stride of the destination", params.dstRepStride, 0, 65535);
  require_in_range(call, "repeat stride of the source", params.srcRepStride, 0, 65535);
  for (uint32_t row = 0; row < kRows && params.repeatTimes > 0; ++row) {
    require_in_ub(call, "destination", dst[row]);
    require_in_ub(call, "source", src[row]);
  }

  // Elements of one byte use only half of each block.
  const uint32_t size = bits / 8;
  const Shape piece{size == 1 ? kBlockBytes / 2 : kBlockBytes};
  const uint32_t src_half = size == 1 && params.srcHighHalf ? piece.run : 0;
  const uint32_t dst_half = size == 1 && params.dstHighHalf ? piece.run : 0;
  Instruction instruction(Pipe::V, call);
  for (uint32_t repeat = 0; repeat < params.repeatTimes; ++repeat) {
    // With a single repeat, the chip takes each stride once before it starts.
    const uint64_t steps = params.repeatTimes == 1 ? 1 : repeat;
    Tile rows, columns;
    for (uint32_t row = 0; row < kRows; ++row) {
      const Address from = src[row] + (steps * params.srcRepStride * kBlockBytes + src_half);
      move_bytes(rows.row(0) + row * piece.run, instruction.read(from, piece), piece.run);
    }
    transpose_matrix(columns.row(0), rows.row(0), kRows, piece.run / size, size);
    for (uint32_t row = 0; row < kRows; ++row) {
      const Address to = dst[row] + (steps * params.dstRepStride * kBlockBytes + dst_half);
      move_bytes(instruction.write(to, piece), columns.row(0) + row * piece.run, piece.run);
    }
  }
}

void transpose_blocks(const uint64_t* dst, const uint64_t* src, uint32_t bits,
                      const AscendC::TransDataTo5HDParams& params) {
  Address dst_blocks[kRows];
  Address src_blocks[kRows];
  for (uint32_t row = 0; row < kRows; ++row) {
    // The low 32 bits of a pointer are its offset.
    dst_blocks[row] = {Space::UB, static_cast<uint32_t>(dst[row])};
    src_blocks[row] = {Space::UB, static_cast<uint32_t>(src[row])};
  }
  transpose_blocks(dst_blocks, src_blocks, bits, params);
}

void transpose_blocks(const Operand& dst, const Operand& src, uint32_t bits,
                      const AscendC::TransDataTo5HDParams& params) {
  if (on_cube_core()) return;
  const auto read_pointers = [](const Operand& list, uint64_t (&pointers)[kRows]) {
    require_in_ub("TransDataTo5HD", "list of addresses", list.address);
    Instruction instruction(Pipe::V, "TransDataTo5HD");
    const Bytes bytes = instruction.read(list.address, Shape{sizeof(pointers)});
    require_defined(bytes.undefined, sizeof(pointers), "an address for TransDataTo5HD");
    std::memcpy(pointers, bytes.data, sizeof(pointers));
  };
  uint64_t dst_pointers[kRows];
  uint64_t src_pointers[kRows];
  read_pointers(dst, dst_pointers);
  read_pointers(src, src_pointers);
  transpose_blocks(dst_pointers, src_pointers, bits, params);
}

}  // namespace ascend_sim::vector
