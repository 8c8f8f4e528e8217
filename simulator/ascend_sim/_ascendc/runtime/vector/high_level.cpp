#include "ascendc/high_level.h"

#include "high_level_call.h"

namespace ascend_sim::vector {
namespace {

using AscendC::ReduceType;

constexpr const char* kFunctionNames[] = {"Log", "Sigmoid", "Silu", "Tanh"};

double evaluate(Function function, double x) {
  switch (function) {
    case Function::Log:
      return __builtin_log(x);
    case Function::Sigmoid:
      return 1 / (1 + __builtin_exp(-x));
    case Function::Silu:
      return x / (1 + __builtin_exp(-x));
    default:
      return __builtin_tanh(x);
  }
}

// Reduces `count` elements that lie `step` apart, in a binary tree.
Tracked reduce_line(ReduceType type, const Matrix& source, uint64_t first, uint64_t step, uint64_t count) {
  if (count == 1) return source.get(0, first);
  const uint64_t left_count = uint64_t{1} << (63 - __builtin_clzll(count - 1));
  const Tracked left = reduce_line(type, source, first, step, left_count);
  const Tracked right = reduce_line(type, source, first + left_count * step, step, count - left_count);
  const uint8_t undefined = left.undefined | right.undefined;
  if (type == ReduceType::MAX) return {larger(left.value, right.value), undefined};
  if (type == ReduceType::MIN) return {smaller(left.value, right.value), undefined};
  const float sum = left.value + right.value;
  return {source.type == Type::Half ? static_cast<half>(sum) : sum, undefined};
}

void require_whole_blocks(const char* call, const char* what, uint64_t count, const Operand& operand) {
  const uint32_t per_block = 8 * kBlockBytes / operand.bits;
  if (count % per_block == 0) return;
  stop(Fault::BadParameter, "In %s, %s has %u elements. It must fill whole blocks, so use a multiple of %u.", call,
       what, static_cast<uint32_t>(count), per_block);
}

}  // namespace

void apply(Function function, const Operand& dst, const Operand& src, const Operand& scratch, uint32_t count) {
  if (on_cube_core() || count == 0) return;
  const char* name = kFunctionNames[static_cast<int>(function)];
  require_type(name, dst.type, kFloats);
  const uint64_t size = uint64_t{count} * dst.bits / 8;
  forbid_overlap(name, dst.address, size, src.address, size);
  if (function == Function::Sigmoid) order_within(Pipe::V);
  HighLevelCall call(name);
  if (function == Function::Log) call.end_without_barrier();
  const Matrix from = call.read("source", src, 1, count, 0);
  const Matrix to = call.write("destination", dst, 1, count, 0);
  call.use_scratch(scratch);
  for (uint32_t i = 0; i < count; ++i) {
    const Tracked x = from.get(0, i);
    to.set(0, i, {static_cast<float>(evaluate(function, x.value)), x.undefined});
  }
}

void broadcast(const Operand& dst, const Operand& src, const uint32_t* dst_shape, const uint32_t* src_shape, int rank,
               int axis, const Operand& scratch) {
  if (on_cube_core()) return;
  const char* name = "Broadcast";
  require_type(name, dst.type, kUpToFourByteTypes);
  require_in_range(name, "number of dimensions", rank, 1, 2);
  require_in_range(name, "axis", axis, 0, rank - 1);
  for (int other = 0; other < rank; ++other) {
    if (src_shape[other] == dst_shape[other] || (other == axis && src_shape[other] == 1)) continue;
    stop(Fault::BadParameter, "Broadcast along axis %d cannot turn a size of %u into %u on axis %d.", axis,
         src_shape[other], dst_shape[other], other);
  }
  const uint64_t rows = rank == 2 ? dst_shape[0] : 1;
  const uint64_t src_rows = rank == 2 ? src_shape[0] : 1;
  const uint64_t columns = dst_shape[rank - 1];
  const uint64_t src_columns = src_shape[rank - 1];
  if (rows * columns == 0) return;
  if (src_rows < rows && src_columns > 1) require_whole_blocks(name, "a row", columns, dst);
  const uint32_t size = dst.bits / 8;
  forbid_overlap(name, dst.address, rows * columns * size, src.address, src_rows * src_columns * size);

  HighLevelCall call(name);
  const Bytes from = call.read("source", src, 1, src_rows * src_columns, 0).bytes;
  const Bytes to = call.write("destination", dst, 1, rows * columns, 0).bytes;
  for (uint64_t row = 0; row < rows; ++row) {
    for (uint64_t column = 0; column < columns; column += src_columns) {
      move_bytes(to + (row * columns + column) * size, from + row % src_rows * src_columns * size, src_columns * size);
    }
  }
  call.use_scratch(scratch);
}

void reduce_axis(ReduceType type, bool reduces_rows, bool spoils_source, const Operand& dst, const Operand& src,
                 const Operand& scratch, const uint32_t* shape, bool is_padded) {
  if (on_cube_core()) return;
  const char* name = type == ReduceType::SUM ? "ReduceSum" : type == ReduceType::MAX ? "ReduceMax" : "ReduceMin";
  require_type(name, dst.type, type == ReduceType::SUM ? types({Type::Float}) : kFloats);
  const uint64_t rows = shape[0];
  const uint64_t columns = shape[1];
  if (rows * columns == 0) return;
  const uint32_t size = dst.bits / 8;
  const uint64_t pitch = whole_blocks(columns * size) / size;
  if (!is_padded) require_whole_blocks(name, "a row without srcInnerPad", columns, src);
  const uint64_t results = reduces_rows ? columns : rows;
  forbid_overlap(name, dst.address, results * size, src.address, rows * pitch * size);

  HighLevelCall call(name);
  if (type != ReduceType::SUM && !reduces_rows && columns * size >= kBlockBytes) call.end_without_barrier();
  const Matrix from = call.read("source", src, rows, columns, pitch);
  const Matrix to = call.write("destination", dst, 1, results, 0);
  for (uint64_t i = 0; i < results; ++i) {
    to.set(0, i,
           reduces_rows ? reduce_line(type, from, i, pitch, rows) : reduce_line(type, from, i * pitch, 1, columns));
  }
  if (!spoils_source) return call.use_scratch(scratch);
  const Bytes reused = call.write("source", src, rows, columns, pitch).bytes;
  for (uint64_t row = 0; row < rows; ++row) spoil(reused + row * pitch * size, columns * size);
}

void sum_rows(const Operand& dst, const Operand& src, const Operand& scratch, const AscendC::SumParams& params) {
  if (on_cube_core() || params.outter == 0) return;
  require_type("Sum", dst.type, kFloats);
  require_whole_blocks("Sum", "a padded row", params.inner, src);
  require_in_range("Sum", "n", params.n, 1, params.inner);
  HighLevelCall call("Sum");
  const Matrix from = call.read("source", src, params.outter, params.n, params.inner);
  const Matrix to = call.write("destination", dst, 1, params.outter, 0);
  for (uint64_t row = 0; row < params.outter; ++row)
    to.set(0, row, reduce_line(ReduceType::SUM, from, row * params.inner, 1, params.n));
  // A row of one repeat is summed in one step.
  if (params.n * src.bits <= 8 * kRepeatBytes) return call.end_without_barrier();
  call.use_scratch(scratch);
}

void select_by_bytes(const Operand& dst, const Operand& src, uint64_t scalar_bits, bool scalar_is_first,
                     const Operand& mask, const Operand& scratch, const AscendC::SelectWithBytesMaskShapeInfo& shape) {
  const uint64_t rows = shape.firstAxis;
  const uint64_t columns = shape.srcLastAxis;
  if (on_cube_core() || rows * columns == 0) return;
  const char* name = "Select";
  require_type(name, dst.type, kFloats);
  require_type("the mask of Select", mask.type,
               types({Type::Bool, Type::Int8, Type::UInt8, Type::Int16, Type::UInt16, Type::Int32, Type::UInt32}));
  require_whole_blocks(name, "a row of the source", columns, src);
  require_whole_blocks(name, "a row of the mask", shape.maskLastAxis, mask);
  require_in_range(name, "srcLastAxis", columns, 0, shape.maskLastAxis);

  order_within(Pipe::V);
  HighLevelCall call(name);
  const Matrix from = call.read("source", src, rows, columns, columns);
  const Bytes choices = call.read("mask", mask, rows, columns, shape.maskLastAxis).bytes;
  const Matrix to = call.write("destination", dst, rows, columns, columns);
  const Tracked scalar{static_cast<float>(read_number(&scalar_bits, 0, dst.type))};
  const uint32_t choice_size = mask.bits / 8;
  for (uint64_t row = 0; row < rows; ++row) {
    for (uint64_t column = 0; column < columns; ++column) {
      const Bytes choice = choices + (row * shape.maskLastAxis + column) * choice_size;
      uint8_t any_bit = 0;
      for (uint32_t byte = 0; byte < choice_size; ++byte) any_bit |= choice.data[byte];
      Tracked result = (any_bit == 0) == scalar_is_first ? scalar : from.get(row, column);
      result.undefined |= reasons_in(choice.undefined, choice_size);
      to.set(row, column, result);
    }
  }
  call.use_scratch(scratch);
}

void progression(const Operand& dst, uint64_t first_bits, uint64_t step_bits, int32_t count) {
  if (on_cube_core()) return;
  require_type("Arange", dst.type, kSigned);
  require_in_range("Arange", "count", count, 0, AscendC::TOTAL_UB_SIZE);
  if (count == 0) return;
  const long double first = read_number(&first_bits, 0, dst.type);
  const long double step = read_number(&step_bits, 0, dst.type);
  HighLevelCall call("Arange");
  const Bytes to = call.write("destination", dst, 1, count, 0).bytes;
  for (int32_t i = 0; i < count; ++i) write_number(to.data, i, dst.type, first + i * step);
  std::memset(to.undefined, 0, count * dst.bits / 8);
}

void fill_gm(const char* call, const Operand& dst, uint64_t count, uint64_t scalar_bits) {
  if (on_cube_core() || count == 0) return;
  require_type(call, dst.type, kTwoOrFourByteTypes);
  // The vendor's call fills a buffer in UB, and copies that out.
  mask_register() = {};
  order_pipes(Pipe::V, Pipe::MTE3);
  Instruction instruction(Pipe::MTE3, call);
  const Shape all{count * dst.bits / 8};
  fill_with(instruction.write(dst.address, all), all.run, &scalar_bits, dst.bits / 8);
}

}  // namespace ascend_sim::vector
