#include "ascendc/high_level.h"
#include "high_level_call.h"

namespace ascend_sim::vector {
namespace {

uint32_t drop_out_mode_of(const AscendC::DropOutShapeInfo& shape) {
  if (shape.srcLastAxis < shape.maskLastAxis) return AscendC::DROPOUT_MODE_BYTE_MISALIGN;
  if (shape.srcLastAxis == shape.maskLastAxis) return AscendC::DROPOUT_MODE_BYTE_ALIGN;
  return shape.srcLastAxis == 8 * shape.maskLastAxis ? AscendC::DROPOUT_MODE_BIT_ALIGN
                                                     : AscendC::DROPOUT_MODE_BIT_MISALIGN;
}

}  // namespace

// A mask of bits chooses, from its lowest bit on. A mask of bytes multiplies, so a NaN that it drops stays NaN.
void drop_out(uint32_t mode, const Operand& dst, const Operand& src, const Operand& mask, const Operand& scratch,
              float kept_share, const AscendC::DropOutShapeInfo& shape) {
  const uint64_t rows = shape.firstAxis;
  const uint64_t columns = shape.srcLastAxis;
  if (on_cube_core() || rows * columns == 0) return;
  const char* name = "DropOut";
  require_type(name, dst.type, kFloats);
  require_in_range(name, "dropOutMode", mode, 0, AscendC::DROPOUT_MODE_BIT_MISALIGN);
  if (mode == 0) mode = drop_out_mode_of(shape);
  const bool has_bits = mode >= AscendC::DROPOUT_MODE_BIT_ALIGN;
  const bool has_padding = mode == AscendC::DROPOUT_MODE_BYTE_MISALIGN || mode == AscendC::DROPOUT_MODE_BIT_MISALIGN;
  const uint64_t choices_per_byte = has_bits ? 8 : 1;
  const uint64_t pitch = has_padding ? shape.maskLastAxis * choices_per_byte : columns;
  require_in_range(name, "srcLastAxis", columns, 0, pitch);

  HighLevelCall call(name);
  const Matrix from = call.read("source", src, rows, columns, columns);
  const Bytes choices = call.read("mask", mask, 1, divide_up(rows * pitch, choices_per_byte), 0).bytes;
  const Matrix to = call.write("destination", dst, rows, columns, columns);
  const float factor = dst.type == Type::Half ? static_cast<half>(1 / kept_share) : 1 / kept_share;
  for (uint64_t row = 0; row < rows; ++row) {
    for (uint64_t column = 0; column < columns; ++column) {
      const uint64_t index = row * pitch + column;
      Tracked kept = from.get(row, column);
      if (has_bits) {
        if ((choices.data[index / 8] >> index % 8 & 1) == 0) kept = {};
        kept.undefined |= reasons_for_bit(choices.undefined, index);
      } else {
        kept.value *= choices.data[index];
        kept.undefined |= reasons_in(choices.undefined + index, 1);
      }
      to.set(row, column, {kept.value * factor, kept.undefined});
    }
  }
  call.use_scratch(scratch);
}

}  // namespace ascend_sim::vector
