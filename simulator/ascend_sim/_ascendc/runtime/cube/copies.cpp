// DataCopy between ND and NZ, and from L1 to the bias table and to Fixpipe's buffer.
#include <cstring>

#include "ascendc/cube_copy.h"
#include "call.h"

namespace ascend_sim::cube {
namespace {

constexpr Call kDataCopy{"DataCopy"};

// Returns the bytes that blockLen counts, in a copy to a table.
uint32_t length_unit(Space table) { return table == Space::BT ? 64 : 128; }

void widen_bias(const Operand& dst, const Operand& src, uint32_t count) {
  Instruction copy(Pipe::MTE1, kDataCopy.name);
  const Bytes from = copy.read(src.address, Shape{count * sizeof(half)});
  const Bytes to = copy.write(dst.address, Shape{count * sizeof(float)});
  widen_halves(to, from, count);
}

bool belongs_to_other_core(const Operand& operand) {
  return operand.address.space == (on_cube_core() ? Space::UB : Space::L1);
}

// A stride matters only if there is a second row, block or matrix to step to.
void check(const AscendC::Nd2NzParams& params, uint32_t blocks) {
  kDataCopy.require_range("ndNum", params.ndNum, 0, 4095);
  kDataCopy.require_range("nValue", params.nValue, 0, 16384);
  kDataCopy.require_range("dValue", params.dValue, 0, 65535);
  if (blocks > 1) kDataCopy.require_range("dstNzC0Stride", params.dstNzC0Stride, 1, 16384);
  if (params.nValue > 1) {
    kDataCopy.require_range("srcDValue", params.srcDValue, 1, 65535);
    kDataCopy.require_range("dstNzNStride", params.dstNzNStride, 1, 16384);
  }
  if (params.ndNum > 1) {
    kDataCopy.require_range("srcNdMatrixStride", params.srcNdMatrixStride, 0, 65535);
    kDataCopy.require_range("dstNzMatrixStride", params.dstNzMatrixStride, 0, 65535);
  }
}

void check(const AscendC::Nz2NdParamsFull& params) {
  kDataCopy.require_range("ndNum", params.ndNum, 0, 4095);
  kDataCopy.require_range("nValue", params.nValue, 1, 8192);
  kDataCopy.require_range("dValue", params.dValue, 1, 8192);
  kDataCopy.require_multiple("dValue", params.dValue, kRows);
  if (params.dValue > kRows) kDataCopy.require_range("srcNStride", params.srcNStride, 0, 4096);
  if (params.nValue > 1) kDataCopy.require_range("dstDStride", params.dstDStride, 1, 65535);
  if (params.ndNum > 1) {
    kDataCopy.require_range("srcNdMatrixStride", params.srcNdMatrixStride, 1, 512);
    kDataCopy.require_range("dstNdMatrixStride", params.dstNdMatrixStride, 1, 65535);
  }
}

// Spreads one row over its blocks, and fills the last block up with zeros.
void scatter_row(Bytes to, int64_t block_stride, Bytes from, uint32_t size) {
  const uint32_t whole = size / kBlock;
  for (uint32_t block = 0; block < whole; ++block) move_bytes(to + block * block_stride, from + block * kBlock, kBlock);
  if (size % kBlock == 0) return;
  const Bytes last = to + whole * block_stride;
  std::memset(last.data, 0, kBlock);
  std::memset(last.undefined, 0, kBlock);
  move_bytes(last, from + whole * kBlock, size % kBlock);
}

}  // namespace

void copy_to_table(const Operand& dst, const Operand& src, const AscendC::DataCopyParams& params) {
  if (!on_cube_core() || params.blockCount == 0 || params.blockLen == 0) return;
  const Space table = dst.address.space;
  kDataCopy.require_range("blockLen", params.blockLen, 0, 65535);
  kDataCopy.require_place("source", src, {Space::L1});
  kDataCopy.require_place("destination", dst, {Space::BT, Space::FB});
  // The reference describes the gaps of these copies in two ways that contradict each other.
  if (params.blockCount > 1) unsupported("DataCopy of several bursts to %s", name_of(table));
  const uint32_t size = params.blockLen * length_unit(table);
  if (table == Space::BT && src.type == Type::Half && dst.type == Type::Float)
    return widen_bias(dst, src, size / sizeof(half));
  if (table == Space::BT && src.type != dst.type) {
    stop(Fault::BadParameter, "DataCopy cannot turn %s into %s on its way to the bias table.", name_of(src.type),
         name_of(dst.type));
  }
  Instruction copy(table == Space::BT ? Pipe::MTE1 : Pipe::FIX, kDataCopy.name);
  const Bytes from = copy.read(src.address, Shape{size});
  move_bytes(copy.write(dst.address, Shape{size}), from, size);
}

void copy_to_table(const Operand& dst, const Operand& src, uint32_t count) {
  const uint64_t size = uint64_t{count} * src.bits / 8 / kBlock * kBlock;
  const uint32_t unit = length_unit(dst.address.space);
  if (size % unit != 0) unsupported("DataCopy of %lu bytes to %s", size, name_of(dst.address.space));
  copy_to_table(dst, src, AscendC::DataCopyParams(1, size / unit, 0, 0));
}

void copy_nd_to_nz(const Operand& dst, const Operand& src, const AscendC::Nd2NzParams& params) {
  if (belongs_to_other_core(dst) || params.ndNum == 0 || params.nValue == 0 || params.dValue == 0) return;
  const int64_t element = ceil_div(src.bits, 8);  // The parameters count int4b_t in pairs.
  const uint32_t row_size = params.dValue * element;
  const uint32_t blocks = ceil_div(row_size, kBlock);
  check(params, blocks);
  kDataCopy.require_place("source", src, {Space::GM});
  kDataCopy.require_place("destination", dst, {Space::L1, Space::UB});

  const Shape::Axis source_rows{params.nValue, params.srcDValue * element};
  const Shape::Axis source_matrices{params.ndNum, params.srcNdMatrixStride * element};
  const Shape::Axis rows{params.nValue, int64_t{params.dstNzNStride} * kBlock};
  const Shape::Axis columns{blocks, int64_t{params.dstNzC0Stride} * kBlock};
  const Shape::Axis matrices{params.ndNum, params.dstNzMatrixStride * element};
  if (params.ndNum > 1)
    kDataCopy.require_aligned("second matrix in the destination", dst.address + matrices.stride, kBlock);
  const bool rows_touch = rows.stride == kBlock;
  const Shape destination =
      rows_touch ? Shape{rows.count * kBlock, columns, matrices} : Shape{kBlock, rows, columns, matrices};
  kDataCopy.require_disjoint(destination);

  Instruction copy(Pipe::MTE2, kDataCopy.name);
  copy.mark_as_plain_copy(rows.stride);
  const Bytes from = copy.read(src.address, Shape{row_size, source_rows, source_matrices});
  const Bytes to = copy.write(dst.address, destination);
  for (int64_t matrix = 0; matrix < params.ndNum; ++matrix) {
    for (int64_t row = 0; row < params.nValue; ++row) {
      const Bytes source_row = from + (matrix * source_matrices.stride + row * source_rows.stride);
      scatter_row(to + (matrix * matrices.stride + row * rows.stride), columns.stride, source_row, row_size);
    }
  }
}

void copy_nz_to_nd(const Operand& dst, const Operand& src, const AscendC::Nz2NdParamsFull& params) {
  if (belongs_to_other_core(src) || params.ndNum == 0) return;
  if (src.address.space == Space::L1 || (src.bits != 16 && src.bits != 32)) {
    unsupported("DataCopy with Nz2NdParamsFull of %s from %s", name_of(src.type), name_of(src.address.space));
  }
  check(params);
  kDataCopy.require_place("source", src, {Space::UB});

  const int64_t element = src.bits / 8;
  const int64_t width = kRows * element;
  const Shape::Axis source_strips{params.dValue / kRows, params.srcNStride * width};
  const Shape::Axis source_matrices{params.ndNum, params.srcNdMatrixStride * width * kRows};
  const Shape::Axis rows{params.nValue, params.dstDStride * element};
  const Shape::Axis matrices{params.ndNum, params.dstNdMatrixStride * element};
  const Shape destination{source_strips.count * width, rows, matrices};
  kDataCopy.require_disjoint(destination);

  Instruction copy(Pipe::MTE3, kDataCopy.name);
  const Bytes from = copy.read(src.address, Shape{rows.count * width, source_strips, source_matrices});
  const Bytes to = copy.write(dst.address, destination);
  for (int64_t matrix = 0; matrix < params.ndNum; ++matrix) {
    for (int64_t strip = 0; strip < params.dValue / kRows; ++strip) {
      const Bytes source_top = from + (matrix * source_matrices.stride + strip * source_strips.stride);
      const Bytes top = to + (matrix * matrices.stride + strip * width);
      for (int64_t row = 0; row < params.nValue; ++row)
        move_bytes(top + row * rows.stride, source_top + row * width, width);
    }
  }
}

}  // namespace ascend_sim::cube
