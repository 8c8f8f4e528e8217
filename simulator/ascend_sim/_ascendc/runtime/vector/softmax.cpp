#include "ascendc/softmax.h"

#include "high_level_call.h"

namespace ascend_sim::vector {
namespace {

using Kind = Softmax::Kind;

bool is_given(const Operand& operand) { return operand.address.space != Space::None; }

// Returns the shape from the first place that has one: the call's argument, or the source's ShapeInfo.
template <class Call>
AscendC::SoftMaxShapeInfo shape_of(const char* name, const Call& call) {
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

template <class Call>
AscendC::SoftMaxShapeInfo checked_shape(const char* name, const Call& call) {
  if (call.is_nz) unsupported("%s in the NZ format", name);
  require_type(name, call.src.type, kFloats);
  const AscendC::SoftMaxShapeInfo shape = shape_of(name, call);
  require_in_range(name, "oriSrcM", shape.oriSrcM, 0, shape.srcM);
  require_in_range(name, "oriSrcK", shape.oriSrcK, 0, shape.srcK);
  if (shape.srcK * call.src.bits / 8 % kBlockBytes != 0)
    stop(Fault::BadParameter, "The srcK of %s is %u. A row must fill whole blocks of 32 bytes.", name, shape.srcK);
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

bool is_flash(const Softmax& call) { return call.kind == Kind::FlashFirst || call.kind == Kind::FlashUpdate; }

// A sum or a maximum fills a whole block for each row, unless the configuration says otherwise.
bool has_one_statistic_per_row(const Softmax& call) {
  return call.config.mode == AscendC::SoftmaxMode::SOFTMAX_OUTPUT_WITHOUT_BRC;
}

// A shape in the configuration overrules isBasicBlock, except in SimpleSoftMax.
bool uses_basic_blocks(const Softmax& call) {
  const uint32_t rows = call.config.oriSrcM;
  const uint32_t columns = call.config.oriSrcK;
  if (call.kind == Kind::FromStatistics || rows == 0 || columns == 0) return call.is_basic_block;
  return rows % 8 == 0 && columns % 64 == 0 && columns < 2048;
}

// The reference does not say which forms have a barrier of V at each end. These two follow the vendor's code.

bool starts_with_barrier(const Softmax& call) {
  if (call.kind == Kind::FromStatistics) return uses_basic_blocks(call) || call.src.type == Type::Half;
  if (call.kind != Kind::FlashFirst || has_one_statistic_per_row(call)) return true;
  return !(uses_basic_blocks(call) && call.sum.type == Type::Half);
}

bool ends_with_barrier(const Softmax& call) {
  if (is_flash(call)) return has_one_statistic_per_row(call);
  if (call.kind == Kind::Whole) return uses_basic_blocks(call) && call.src.type == Type::Float && is_given(call.sum);
  // This form has the barrier unless its tiling leaves a shorter last group of rows.
  return !uses_basic_blocks(call) && call.src.type == Type::Half;
}

// Does the whole call as one instruction, with a barrier after it.
void compute(const char* name, const Softmax& arguments, const AscendC::SoftMaxShapeInfo& shape) {
  const Kind kind = arguments.kind;
  const uint32_t rows = shape.oriSrcM;
  const uint32_t columns = shape.oriSrcK;
  const uint32_t pitch = shape.srcK;
  HighLevelCall call(name);
  const auto statistic = [&](auto access, const char* role, const Operand& operand) {
    if (!is_given(operand)) return Matrix{};
    require_type(name, operand.type, kFloats);
    const uint64_t copies = has_one_statistic_per_row(arguments) ? 1 : 8 * kBlockBytes / operand.bits;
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
      dst.set(row, column, is_flash(arguments) ? weight : quotient(weight, sum));
    }
  }
}

// Marks the result of the vendor's last instruction as still being written. Its other results are complete by then.
void leave_last_result_open(const char* name, const Softmax& arguments, const AscendC::SoftMaxShapeInfo& shape) {
  HighLevelCall call(name);
  call.end_without_barrier();
  if (!is_flash(arguments)) {
    call.write("destination", arguments.dst, shape.oriSrcM, shape.srcK, shape.srcK);
  } else if (is_given(arguments.sum)) {
    const uint64_t copies = 8 * kBlockBytes / arguments.sum.bits;
    call.write("sum", arguments.sum, shape.oriSrcM, copies, copies);
  }
}

}  // namespace

void softmax(const Softmax& call) {
  if (on_cube_core()) return;
  const char* name = is_flash(call) ? "SoftmaxFlashV2" : call.kind == Kind::Whole ? "SoftMax" : "SimpleSoftMax";
  const AscendC::SoftMaxShapeInfo shape = checked_shape(name, call);
  if (shape.oriSrcM == 0 || shape.oriSrcK == 0) return;

  if (starts_with_barrier(call)) order_within(Pipe::V);
  compute(name, call, shape);
  if (!ends_with_barrier(call)) leave_last_result_open(name, call, shape);
}

void softmax_gradient(const SoftmaxGradient& arguments) {
  if (on_cube_core()) return;
  const char* name = arguments.gives_sums ? "SoftmaxGradFront" : "SoftmaxGrad";
  const auto [padded_rows, pitch, rows, columns] = checked_shape(name, arguments);
  if (rows == 0 || columns == 0) return;

  // These barriers follow the vendor's code too.
  const bool gives_float_sums = arguments.gives_sums && arguments.src.type == Type::Float;
  if (gives_float_sums && arguments.is_basic_block) order_within(Pipe::V);
  HighLevelCall call(name);
  if (!gives_float_sums || arguments.is_basic_block) call.end_without_barrier();
  const uint32_t width = arguments.gives_sums ? 8 * kBlockBytes / arguments.dst.bits : pitch;
  const Matrix grad = call.read("gradient", arguments.grad, rows, pitch, pitch);
  const Matrix src = call.read("source", arguments.src, rows, pitch, pitch);
  const Matrix dst = call.write("destination", arguments.dst, rows, width, width);
  call.use_scratch(arguments.scratch);

  for (uint64_t row = 0; row < rows; ++row) {
    double total = 0;
    uint8_t undefined = 0;
    for (uint64_t column = 0; column < columns; ++column) {
      total += double{grad.get(row, column).value} * src.get(row, column).value;
      undefined |= grad.get(row, column).undefined | src.get(row, column).undefined;
    }
    const Tracked sum = {static_cast<float>(total), undefined};
    if (arguments.gives_sums) set_row(dst, row, sum);
    for (uint64_t column = 0; !arguments.gives_sums && column < pitch; ++column) {
      const Tracked slope = grad.get(row, column);
      const Tracked weight = src.get(row, column);
      const uint8_t reasons = sum.undefined | slope.undefined | weight.undefined;
      dst.set(row, column, {(slope.value - sum.value) * weight.value, reasons});
    }
  }
}

// The scalar unit waits for V and reads each maximum. Each row that it fills is an instruction of its own.
bool replace_rows(const Operand& rows, const Operand& maxima, bool has_one_maximum_per_row, uint32_t sought_bits,
                  float replacement, const AscendC::SoftMaxShapeInfo& shape) {
  if (on_cube_core()) return false;
  const char* name = "AdjustSoftMaxRes";
  require_type(name, rows.type, kFloats);
  require_type(name, maxima.type, kFloats);
  mask_register() = {};
  order_pipes(Pipe::V, Pipe::S);
  const uint32_t size = maxima.bits / 8;
  bool has_replaced = false;
  for (uint64_t row = 0; row < shape.srcM; ++row) {
    uint32_t bits = 0;
    read_scalar(maxima.address + row * (has_one_maximum_per_row ? size : kBlockBytes), &bits, size);
    if (bits != (size == 2 ? sought_bits & 0xffff : sought_bits)) continue;
    HighLevelCall call(name);
    call.end_without_barrier();
    const Operand filled = {rows.address + row * shape.srcK * rows.bits / 8, rows.type, rows.bits};
    set_row(call.write("result", filled, 1, shape.srcK, shape.srcK), 0, {replacement});
    has_replaced = true;
  }
  return has_replaced;
}

}  // namespace ascend_sim::vector
