#include "ascendc/softmax.h"

#include "high_level_call.h"

namespace ascend_sim::vector {
namespace {

using Kind = Softmax::Kind;

bool is_given(const Operand& operand) { return operand.address.space != Space::None; }

// Returns the shape from the first place that has one: the call's argument, or the source's ShapeInfo.
AscendC::SoftMaxShapeInfo shape_of(const char* name, const Softmax& call) {
  if (call.shape.srcM != 0 && call.shape.srcK != 0) return call.shape;
  const AscendC::ShapeInfo& info = call.shape_of_source;
  if (info.shapeDim == 0 || info.originalShapeDim == 0) {
    stop(Fault::BadParameter,
         "%s does not know the shape of its source. Pass a SoftMaxShapeInfo, or call SetShapeInfo.", name);
  }
  AscendC::SoftMaxShapeInfo shape{1, info.shape[info.shapeDim - 1], 1, info.originalShape[info.originalShapeDim - 1]};
  for (int axis = 0; axis + 1 < info.shapeDim; ++axis) shape.srcM *= info.shape[axis];
  for (int axis = 0; axis + 1 < info.originalShapeDim; ++axis) shape.oriSrcM *= info.originalShape[axis];
  return shape;
}

Tracked exp_of_difference(Tracked a, Tracked b) {
  return {__builtin_expf(a.value - b.value), static_cast<uint8_t>(a.undefined | b.undefined)};
}
Tracked maximum(Tracked a, Tracked b) {
  return {larger(a.value, b.value), static_cast<uint8_t>(a.undefined | b.undefined)};
}
Tracked quotient(Tracked a, Tracked b) { return {a.value / b.value, static_cast<uint8_t>(a.undefined | b.undefined)}; }

void set_row(const Matrix& statistic, uint64_t row, Tracked number) {
  for (uint64_t column = 0; column < statistic.pitch; ++column) statistic.set(row, column, number);
}

}  // namespace

void softmax(const Softmax& arguments) {
  if (on_cube_core()) return;
  const Kind kind = arguments.kind;
  const bool is_flash = kind == Kind::FlashFirst || kind == Kind::FlashUpdate;
  const char* name = is_flash ? "SoftmaxFlashV2" : kind == Kind::Whole ? "SoftMax" : "SimpleSoftMax";
  if (arguments.is_nz) unsupported("%s in the NZ format", name);
  require_type(name, arguments.src.type, kFloats);
  const auto [padded_rows, pitch, rows, columns] = shape_of(name, arguments);
  require_in_range(name, "oriSrcM", rows, 0, padded_rows);
  require_in_range(name, "oriSrcK", columns, 0, pitch);
  if (pitch * arguments.src.bits / 8 % kBlockBytes != 0)
    stop(Fault::BadParameter, "The srcK of %s is %u. A row must fill whole blocks of 32 bytes.", name, pitch);
  if (rows == 0 || columns == 0) return;

  // A sum or a maximum fills a whole block for each row, unless the configuration says otherwise.
  HighLevelCall call(name);
  const bool one_per_row = arguments.config.mode == AscendC::SoftmaxMode::SOFTMAX_OUTPUT_WITHOUT_BRC;
  const auto statistic = [&, rows = rows](auto access, const char* role, const Operand& operand) {
    if (!is_given(operand)) return Matrix{};
    require_type(name, operand.type, kFloats);
    const uint64_t copies = one_per_row ? 1 : 8 * kBlockBytes / operand.bits;
    return (call.*access)(role, operand, rows, copies, copies);
  };
  const bool has_earlier = kind == Kind::FromStatistics || kind == Kind::FlashUpdate;
  const Matrix src = call.read("source", arguments.src, rows, pitch, pitch);
  const Matrix earlier_sum =
      has_earlier ? statistic(&HighLevelCall::read, "given sum", arguments.earlier_sum) : Matrix{};
  const Matrix earlier_max =
      has_earlier ? statistic(&HighLevelCall::read, "given maximum", arguments.earlier_max) : Matrix{};
  if (has_earlier && (earlier_sum.pitch == 0 || earlier_max.pitch == 0))
    stop(Fault::BadParameter, "The given sum or maximum of %s is a tensor that was never set.", name);
  const Matrix dst = call.write("destination", arguments.dst, rows, pitch, pitch);
  const Matrix sums = statistic(&HighLevelCall::write, "sum", arguments.sum);
  const Matrix maxima = statistic(&HighLevelCall::write, "maximum", arguments.max);
  const Matrix corrections =
      kind == Kind::FlashUpdate ? statistic(&HighLevelCall::write, "expMax", arguments.correction) : Matrix{};
  call.use_scratch(arguments.scratch);

  for (uint64_t row = 0; row < rows; ++row) {
    Tracked max = has_earlier ? earlier_max.get(row, 0) : src.get(row, 0);
    Tracked sum = has_earlier ? earlier_sum.get(row, 0) : Tracked{};
    if (kind != Kind::FromStatistics) {
      const Tracked max_before = max;
      for (uint64_t column = 0; column < columns; ++column) max = maximum(max, src.get(row, column));
      double total = 0;
      if (kind == Kind::FlashUpdate) {
        const Tracked correction = exp_of_difference(max_before, max);
        set_row(corrections, row, correction);
        total = correction.value * sum.value;
      }
      for (uint64_t column = 0; column < columns; ++column) total += exp_of_difference(src.get(row, column), max).value;
      sum = {static_cast<float>(total), static_cast<uint8_t>(sum.undefined | max.undefined)};
      set_row(sums, row, sum);
      set_row(maxima, row, max);
    }
    // The padding of a row is computed too, but counts for neither the maximum nor the sum.
    for (uint64_t column = 0; column < pitch; ++column) {
      const Tracked weight = exp_of_difference(src.get(row, column), max);
      dst.set(row, column, is_flash ? weight : quotient(weight, sum));
    }
  }
}

}  // namespace ascend_sim::vector
