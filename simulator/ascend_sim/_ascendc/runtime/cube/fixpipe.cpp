// Fixpipe and DataCopy from L0C: their checks and their layouts. conversion.cpp has the arithmetic.
#include <algorithm>
#include <cstring>
#include <optional>
#include <vector>

#include "ascendc/cube_fixpipe.h"
#include "ascendc/runtime_calls.h"
#include "call.h"
#include "conversion.h"

namespace ascend_sim::cube {
namespace {

using AscendC::FixpipeParamsV220;

// What DataCopy takes from earlier calls. Fixpipe sets the first two as well.
struct ResultSettings {
  struct Matrices {
    uint32_t count, source_stride, stride;
  };
  std::optional<Matrices> matrices;
  std::optional<uint64_t> scale;
  std::optional<Address> scales;
};

// A part of the destination: strips of equal width, each of which has all rows.
struct Strips {
  uint32_t first_column;
  uint32_t width;
  int64_t offset;
  Shape::Axis strips;
  int64_t row_stride;
};

void check(const Call& call, const Operand& dst, const Operand& src, const FixpipeParamsV220& params, bool row_major) {
  call.require_range("nSize", params.nSize, 0, 4095);
  call.require_range("mSize", params.mSize, 0, row_major ? 8192 : 65535);
  call.require_range("ndNum", params.ndNum, 0, 65535);
  call.require_unit_flag(params.unitFlag);
  if (params.nSize > kRows) call.require_range("srcStride", params.srcStride, 0, 65535);
  if (params.ndNum > 1) {
    call.require_range("srcNdStride", params.srcNdStride, 0, 512);
    call.require_range("dstNdStride", params.dstNdStride, 0, 65535);
  }
  call.require_place("source", src, {Space::L0C});
  call.require_place("destination", dst, {Space::GM, Space::L1});
  if (!row_major) call.require_aligned("destination", dst.address, kBlock);
  if (dst.address.space == Space::L1 && params.quantPre == NoQuant) {
    stop(Fault::BadParameter, "%s to L1 must change the type. Set quantPre.", call.name);
  }
  if (params.isChannelSplit) {
    call.require_multiple("nSize", params.nSize, 8);
    if (params.unitFlag != 0) stop(Fault::BadParameter, "%s cannot split channels with a unit flag.", call.name);
  }
}

// A row-major result is one strip. An NZ strip is 16 columns wide, but 8 for split floats and 32 for bytes.
std::vector<Strips> lay_out(const FixpipeParamsV220& params, int64_t element, bool row_major) {
  if (row_major) return {{0, params.nSize, 0, {}, params.dstStride * element}};
  const int64_t stride = int64_t{params.dstStride} * kBlock;
  if (params.isChannelSplit) return {{0, 8, 0, {params.nSize / 8, stride}, kBlock}};
  const uint32_t fractals = ceil_div(params.nSize, kRows);
  if (element > 1) return {{0, kRows, 0, {fractals, stride}, kRows * element}};
  const uint32_t pairs = fractals / 2;
  std::vector<Strips> parts;
  if (pairs > 0) parts.push_back({0, 2 * kRows, 0, {pairs, stride}, 2 * kRows});
  if (fractals % 2 == 1) parts.push_back({pairs * 2 * kRows, kRows, pairs * stride, {}, kRows});
  return parts;
}

// Gives the conversion the scales of the 16 columns from `first`. Columns after the last have none.
void take_scales(Conversion& conversion, Bytes scales, uint32_t first, uint32_t columns) {
  for (uint32_t lane = 0; lane < kRows; ++lane) {
    conversion.undefined_scales[lane] = first + lane < columns ? 0 : kUnspecified;
    if (first + lane >= columns) continue;
    const Bytes scale = scales + 8 * (first + lane);
    std::memcpy(&conversion.scales[lane], scale.data, 8);
    conversion.undefined_scales[lane] |= any_undefined(scale.undefined, 8);
  }
}

// Copies the columns of one column of fractals to the strips that they belong to.
void scatter(Bytes to, const Strips& part, Bytes from, uint32_t first_column, uint32_t rows, uint32_t element) {
  const uint32_t end = std::min<uint32_t>(first_column + kRows, part.first_column + part.strips.count * part.width);
  for (uint32_t column = first_column; column < end; column += part.width) {
    const uint32_t within = column - part.first_column;
    const Bytes top = to + (within / part.width * part.strips.stride + within % part.width * element);
    const uint32_t size = std::min(part.width, end - column) * element;
    for (uint32_t row = 0; row < rows; ++row) {
      move_bytes(top + row * part.row_stride, from + (row * kRows + column - first_column) * element, size);
    }
  }
}

void run(const Call& call, const Operand& dst, const Operand& src, const Address& scales_address,
         FixpipeParamsV220 params, bool row_major) {
  // The chip ignores the fields that do not apply to a layout.
  row_major = row_major && dst.address.space != Space::L1;
  params.isChannelSplit = params.isChannelSplit && !row_major && dst.type == Type::Float;
  if (!row_major) params.ndNum = 1;
  if (params.nSize == 0 || params.mSize == 0 || params.ndNum == 0) return;
  check(call, dst, src, params, row_major);
  const Scaling scaling = check_mode(call, params.quantPre, src.type, dst.type);
  if (scaling == Scaling::PerColumn && scales_address.space == Space::None) {
    stop(Fault::BadParameter, "%s needs a scale for each column. Pass them to Fixpipe, or to SetFixPipeConfig first.",
         call.name);
  }

  const uint32_t element = dst.bits / 8;
  const Shape::Axis source_columns{ceil_div(params.nSize, kRows), int64_t{params.srcStride} * kResultRow};
  const Shape::Axis source_matrices{params.ndNum, int64_t{params.srcNdStride} * kResultFractal};
  const Shape::Axis matrices{params.ndNum, int64_t{params.dstNdStride} * element};
  Instruction copy(Pipe::FIX, call.name);
  copy.use_unit_flag(src.address, Shape{round_up(params.mSize, kRows) * kResultRow, source_columns, source_matrices},
                     params.unitFlag);
  const Bytes sums = copy.read(src.address, Shape{params.mSize * kResultRow, source_columns, source_matrices});

  // A device moves the scales to Fixpipe's buffer first. So a result in L1 may overwrite them.
  const uint32_t scales_size = scaling == Scaling::PerColumn ? params.nSize * sizeof(uint64_t) : 0;
  std::vector<uint8_t> kept_scales(2 * scales_size);
  const Bytes scales{kept_scales.data(), kept_scales.data() + scales_size};
  if (scales_size > 0) move_bytes(scales, copy.read(scales_address, Shape{scales_size}), scales_size);

  Conversion conversion{params.quantPre, src.type, params.reluEn};
  if (scaling == Scaling::One) std::fill_n(conversion.scales, kRows, params.deqScalar);
  const bool converts = params.quantPre != NoQuant || params.reluEn;
  std::vector<uint8_t> buffer(converts ? 2 * params.mSize * kResultRow : 0);
  const Bytes converted{buffer.data(), buffer.data() + buffer.size() / 2};

  for (const Strips& part : lay_out(params, element, row_major)) {
    const Shape shape{part.width * element, {params.mSize, part.row_stride}, part.strips, matrices};
    call.require_disjoint(shape);
    const Bytes to = copy.write(dst.address + part.offset, shape);
    const uint32_t end = part.first_column + part.strips.count * part.width;
    for (int64_t matrix = 0; matrix < params.ndNum; ++matrix) {
      for (uint32_t column = part.first_column; column < end; column += kRows) {
        const Bytes from = sums + (matrix * source_matrices.stride + column / kRows * source_columns.stride);
        if (scaling == Scaling::PerColumn) take_scales(conversion, scales, column, params.nSize);
        if (converts) conversion.apply(converted, from, params.mSize);
        scatter(to + matrix * matrices.stride, part, converts ? converted : from, column, params.mSize, element);
      }
    }
  }
}

}  // namespace

void fixpipe(const Operand& dst, const Operand& src, const Operand& scales, const FixpipeParamsV220& params,
             AscendC::CO2Layout layout) {
  constexpr Call call{"Fixpipe"};
  if (!on_cube_core()) return;
  if (layout == AscendC::CO2Layout::COLUMN_MAJOR)
    stop(Fault::BadParameter, "Fixpipe cannot write a column-major result on the A2 and A3.");
  if (scales.address.space != Space::None) call.require_place("tensor of scales", scales, {Space::L1});
  const bool row_major = layout == AscendC::CO2Layout::ROW_MAJOR;
  std::optional<Address>& earlier_scales = core_state<ResultSettings>().scales;
  const bool has_scales = scales.address.space != Space::None;
  if (has_scales) earlier_scales.reset();  // These scales pass through Fixpipe's buffer, and take their place.
  run(call, dst, src, earlier_scales.value_or(scales.address), params, row_major);
  if (row_major) set_result_matrices(params.ndNum, params.srcNdStride, params.dstNdStride);
  if (check_mode(call, params.quantPre, src.type, dst.type) == Scaling::One) set_result_scale(params.deqScalar);
}

void copy_result(const Operand& dst, const Operand& src, const AscendC::DataCopyCO12DstParams& params) {
  constexpr Call call{"DataCopy"};
  if (!on_cube_core()) return;
  call.require_range("reluPre", params.reluPre, 0, 1);
  call.require_range("clipReluPre", params.clipReluPre, 0, 0);
  call.require_range("eltWiseOp", params.eltWiseOp, 0, 0);
  FixpipeParamsV220 full(params.nSize, params.mSize, params.srcStride, params.dstStride, params.reluPre == 1,
                         params.quantPre);
  full.unitFlag = params.unitFlag;
  full.isChannelSplit = params.channelSplit;

  const ResultSettings& settings = core_state<ResultSettings>();
  if (params.nz2ndEn && dst.address.space == Space::GM) {
    if (!settings.matrices) stop(Fault::BadParameter, "DataCopy has nz2ndEn set. Call SetFixpipeNz2ndFlag before it.");
    full.ndNum = settings.matrices->count;
    full.srcNdStride = settings.matrices->source_stride;
    full.dstNdStride = settings.matrices->stride;
  }
  if (check_mode(call, params.quantPre, src.type, dst.type) == Scaling::One) {
    if (!settings.scale) stop(Fault::BadParameter, "DataCopy needs a scale. Call SetFixpipePreQuantFlag before it.");
    full.deqScalar = *settings.scale;
  }
  run(call, dst, src, settings.scales.value_or(Address{}), full, params.nz2ndEn);
}

void set_result_matrices(uint32_t count, uint32_t source_stride, uint32_t stride) {
  core_state<ResultSettings>().matrices = {count, source_stride, stride};
}

void set_result_scale(uint64_t scale) { core_state<ResultSettings>().scale = scale; }

void set_result_scales(const Operand& scales, bool clear_unit_flags) {
  if (!on_cube_core()) return;
  if (clear_unit_flags) ascend_sim::clear_unit_flags();
  if (clear_unit_flags && scales.address.space == Space::L0C) return;  // This form sets no scales.
  Call{"SetFixPipeConfig"}.require_place("tensor of scales", scales, {Space::FB});
  core_state<ResultSettings>().scales = scales.address;
}

}  // namespace ascend_sim::cube
