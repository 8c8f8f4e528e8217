// DataCopy and DataCopyPad, in the forms that keep the layout of the data.
#include "ascendc/data_copy.h"

#include "checks.h"
#include "undefined.h"

namespace ascend_sim::vector {
namespace {

using AscendC::DataCopyExtParams;
using AscendC::DataCopyPadParams;
using AscendC::DataCopyParams;
using AscendC::SliceInfo;

constexpr uint32_t kMostBursts = 4095;

struct PadRegister {
  bool is_set = false;
  uint64_t bits = 0;
};

bool is_table(const Operand& operand) {
  return operand.address.space == Space::BT || operand.address.space == Space::FB;
}

// A core skips a copy whose memory on the chip belongs to the other kind of core.
bool is_skipped(const Operand& dst, const Operand& src) {
  const Space space = src.address.space == Space::GM ? dst.address.space : src.address.space;
  return space != Space::None && (space == Space::UB) == on_cube_core();
}

Pipe pipe_for(const char* call, const Operand& dst, const Operand& src) {
  const Space to = dst.address.space;
  const Space from = src.address.space;
  if (to == Space::None) require_in_ub(call, "destination", dst.address);
  if (from == Space::None) require_in_ub(call, "source", src.address);
  if (to != Space::GM) require_aligned(call, "destination", dst.address, kBlockBytes);
  if (from != Space::GM) require_aligned(call, "source", src.address, kBlockBytes);
  if (from == Space::GM && (to == Space::UB || to == Space::L1)) return Pipe::MTE2;
  if (to == Space::GM && (from == Space::UB || from == Space::L1)) return Pipe::MTE3;
  if (from == Space::UB && to == Space::UB) return Pipe::V;
  unsupported("%s from %s to %s", call, name_of(from), name_of(to));
}

void copy_bursts(Instruction& instruction, const Address& dst, const Address& src, uint64_t count, uint64_t size,
                 uint64_t dst_stride, uint64_t src_stride) {
  const Bytes from = instruction.read(src, Shape{size, {count, static_cast<int64_t>(src_stride)}});
  const Bytes to = instruction.write(dst, Shape{size, {count, static_cast<int64_t>(dst_stride)}});
  for (uint64_t burst = 0; burst < count; ++burst) move_bytes(to + burst * dst_stride, from + burst * src_stride, size);
}

// Reports a copy within UB that overwrites a part of its source before it has read that part.
void check_order_of_bursts(uint64_t dst, uint64_t src, uint64_t count, uint64_t size, uint64_t dst_stride,
                           uint64_t src_stride) {
  for (uint64_t burst = 0; burst < count; ++burst) {
    const uint64_t written = dst + burst * dst_stride;
    if (written + size <= src) continue;
    const uint64_t last_reached = (written + size - 1 - src) / src_stride;
    const uint64_t reached = last_reached < count ? last_reached : count - 1;
    const uint64_t read = src + reached * src_stride;
    const bool is_still_to_read = reached > burst || (reached == burst && written > read);
    if (!is_still_to_read || written >= read + size) continue;
    return report(Fault::BadParameter,
                  "DataCopy overwrites a part of its source before it has read that part. Use a separate destination.");
  }
}

void check_narrow_fields(const char* call, const DataCopyParams& params) {
  require_in_range(call, "blockLen", params.blockLen, 0, 65535);
  if (params.blockCount <= 1) return;
  require_in_range(call, "srcStride", static_cast<int32_t>(params.srcStride), 0, 65535);
  require_in_range(call, "dstStride", static_cast<int32_t>(params.dstStride), 0, 65535);
}

// Copies bursts from GM, and pads each to whole blocks.
void copy_in_padded(Instruction& instruction, const Operand& dst, const Operand& src, const DataCopyExtParams& params,
                    const DataCopyPadParams& padding) {
  const uint32_t element = divide_up(dst.bits, 8);
  require_in_range("DataCopyPad", "leftPadding", padding.leftPadding, 0, kBlockBytes / element);
  require_in_range("DataCopyPad", "rightPadding", padding.rightPadding, 0, kBlockBytes / element);
  if (element == 8 && padding.isPad)
    require_in_range("DataCopyPad", "paddingValue for elements of 8 bytes", padding.paddingValue, 0, 0);
  const uint64_t left = padding.leftPadding * element;
  const uint64_t data_end = left + params.blockLen;
  const uint64_t size = whole_blocks(data_end + padding.rightPadding * element);
  const int64_t src_stride = uint64_t{params.blockLen} + params.srcStride;
  const int64_t dst_stride = size + uint64_t{params.dstStride} * kBlockBytes;
  const bool asks_for_padding = padding.leftPadding > 0 || padding.rightPadding > 0;
  if (!asks_for_padding) instruction.mark_as_plain_copy(element);
  const Bytes from = instruction.read(src.address, Shape{params.blockLen, {params.blockCount, src_stride}});
  const Bytes to = instruction.write(dst.address, Shape{size, {params.blockCount, dst_stride}});

  const PadRegister& pad = core_state<PadRegister>();
  for (uint64_t burst = 0; burst < params.blockCount; ++burst) {
    const Bytes row = to + burst * dst_stride;
    move_bytes(row + left, from + burst * src_stride, params.blockLen);
    if (!asks_for_padding) {
      // The chip fills the rest of the last block with the burst's first element.
      for (uint64_t byte = data_end; byte < size; ++byte) move_bytes(row + byte, row + byte % element, 1);
    } else if (padding.isPad || pad.is_set) {
      const uint64_t* value = padding.isPad ? &padding.paddingValue : &pad.bits;
      fill_with(row, left, value, element);
      fill_with(row + data_end, size - data_end, value, element);
    } else {
      spoil(row, left);
      spoil(row + data_end, size - data_end);
    }
  }
}

// The bursts of a sliced tensor, in order. Along the first axis a piece is a burst, and along the others it is one row.
class Slices {
 public:
  Slices(const SliceInfo* slices, uint32_t rank, const AscendC::ShapeInfo& shape, uint32_t element) : rank_(rank) {
    uint64_t pitch = element;
    for (uint32_t axis = 0; axis < rank; ++axis) {
      const SliceInfo& slice = slices[axis];
      if (axis > 0) require_in_range("DataCopy", "burstLen of a slice after the first", slice.burstLen, 1, 1);
      const uint64_t piece = axis == 0 ? slice.burstLen * kBlockBytes / element : 1;
      const uint64_t step = piece + slice.stride;
      const int64_t length = int64_t{slice.endIndex} - slice.startIndex + 1;
      if (piece == 0 || length <= 0 || (length + slice.stride) % step != 0) {
        stop(Fault::BadParameter,
             "Slice %u of DataCopy does not end at the end of a piece. Check its endIndex, stride and burstLen.", axis);
      }
      axes_[axis] = {(length + slice.stride) / step, static_cast<int64_t>(step * pitch)};
      start_ += slice.startIndex * pitch;
      count *= axes_[axis].count;
      pitch *= slice.shapeValue == 0 && axis < shape.shapeDim ? shape.shape[axis] : slice.shapeValue;
    }
  }

  uint64_t offset_of(uint64_t burst) const {
    uint64_t offset = start_;
    for (uint32_t axis = 0; axis < rank_; ++axis) {
      offset += burst % axes_[axis].count * axes_[axis].stride;
      burst /= axes_[axis].count;
    }
    return offset;
  }

  uint64_t count = 1;

 private:
  uint32_t rank_;
  uint64_t start_ = 0;
  Shape::Axis axes_[AscendC::K_MAX_DIM];
};

}  // namespace

void copy_elements(const Operand& dst, const Operand& src, uint32_t count) {
  if (is_table(dst) && on_cube_core()) return cube::copy_to_table(dst, src, count);
  // What does not fill a whole block is left out.
  copy_blocks(dst, src, {1, static_cast<uint32_t>(uint64_t{count} * src.bits / 8 / kBlockBytes), 0, 0});
}

void copy_blocks(const Operand& dst, const Operand& src, const DataCopyParams& params) {
  const char* call = "DataCopy";
  if (is_skipped(dst, src)) return;
  if (is_table(dst)) return cube::copy_to_table(dst, src, params);
  if (dst.bits != src.bits) unsupported("DataCopy from %s to %s", name_of(src.type), name_of(dst.type));
  require_in_range(call, "blockCount", params.blockCount, 0, kMostBursts);
  check_narrow_fields(call, params);
  if (params.blockCount == 0 || params.blockLen == 0) return;
  Instruction instruction(pipe_for(call, dst, src), call);
  if (src.address.space == Space::GM) instruction.mark_as_plain_copy();
  const uint64_t size = params.blockLen * kBlockBytes;
  const uint64_t dst_stride = size + uint64_t{params.dstStride} * kBlockBytes;
  const uint64_t src_stride = size + uint64_t{params.srcStride} * kBlockBytes;
  if (dst.address.space == src.address.space) {
    check_order_of_bursts(dst.address.at, src.address.at, params.blockCount, size, dst_stride, src_stride);
  }
  copy_bursts(instruction, dst.address, src.address, params.blockCount, size, dst_stride, src_stride);
}

void copy_padded(const Operand& dst, const Operand& src, const DataCopyExtParams& params,
                 const DataCopyPadParams& padding) {
  const char* call = "DataCopyPad";
  if (is_skipped(dst, src)) return;
  require_in_range(call, "blockCount", params.blockCount, 0, kMostBursts);
  require_in_range(call, "blockLen", params.blockLen, 0, (1 << 21) - 1);
  if (params.blockCount == 0 || params.blockLen == 0) return;
  if (params.blockLen % divide_up(dst.bits, 8) != 0) {
    report(Fault::BadParameter,
           "The blockLen of DataCopyPad is %u bytes, which is not a whole number of %s. It counts bytes, not elements.",
           params.blockLen, name_of(dst.type));
  }
  Instruction instruction(pipe_for(call, dst, src), call);
  if (src.address.space == Space::GM) return copy_in_padded(instruction, dst, src, params, padding);
  const uint64_t dst_stride = uint64_t{params.blockLen} + params.dstStride;
  const uint64_t src_stride = whole_blocks(params.blockLen) + uint64_t{params.srcStride} * kBlockBytes;
  copy_bursts(instruction, dst.address, src.address, params.blockCount, params.blockLen, dst_stride, src_stride);
}

void copy_padded(const Operand& dst, const Operand& src, const DataCopyParams& params,
                 const DataCopyPadParams& padding) {
  if (is_skipped(dst, src)) return;
  check_narrow_fields("DataCopyPad", params);
  copy_padded(dst, src, DataCopyExtParams{params.blockCount, params.blockLen, params.srcStride, params.dstStride, 0},
              padding);
}

void copy_slices(const Operand& dst, const Operand& src, const SliceInfo* dst_slices, const SliceInfo* src_slices,
                 uint32_t rank, const AscendC::ShapeInfo& dst_shape, const AscendC::ShapeInfo& src_shape) {
  const char* call = "DataCopy";
  if (is_skipped(dst, src)) return;
  require_type("DataCopy of slices", dst.type, kUpToFourByteTypes);
  require_in_range(call, "dimValue", rank, 1, AscendC::K_MAX_DIM);
  const Slices to(dst_slices, rank, dst_shape, dst.bits / 8);
  const Slices from(src_slices, rank, src_shape, src.bits / 8);
  if (to.count != from.count || dst_slices->burstLen != src_slices->burstLen) {
    stop(Fault::BadParameter, "The two sides of this DataCopy must have as many pieces, and the same burstLen.");
  }
  Instruction instruction(pipe_for(call, dst, src), call);
  for (uint64_t burst = 0; burst < to.count; ++burst) {
    const Address dst_burst = dst.address + to.offset_of(burst);
    const Address src_burst = src.address + from.offset_of(burst);
    if (dst_burst.space != Space::GM) require_aligned(call, "destination", dst_burst, kBlockBytes);
    if (src_burst.space != Space::GM) require_aligned(call, "source", src_burst, kBlockBytes);
    copy_bursts(instruction, dst_burst, src_burst, 1, src_slices->burstLen * kBlockBytes, 0, 0);
  }
}

void set_pad_value(uint64_t bits) { core_state<PadRegister>() = {true, bits}; }

}  // namespace ascend_sim::vector
