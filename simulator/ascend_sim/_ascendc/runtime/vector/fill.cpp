// Duplicate, CreateVecIndex, Brcb and Copy.
#include "ascendc/rearrange.h"
#include "stream.h"

namespace ascend_sim::vector {
namespace {

// In counter mode, Copy still obeys its number of repeats. The count is then that of each repeat, and can be large.
void copy_counted(const Operand& dst, const Operand& src, const Request& request) {
  const char* call = "Copy";
  set_mask(call, request, 8 * kRepeatBytes / dst.bits);
  const uint64_t count = mask_register().low;
  require_in_range(call, "count", count, 0, AscendC::TOTAL_UB_SIZE);
  require_in_range(call, "number of repeats", request.repeats, 0, kMostRepeats);
  if (count == 0 || request.repeats == 0) return;
  require_in_ub(call, "destination", dst.address);
  require_in_ub(call, "source", src.address);
  if (request.repeats > 1) {
    require_in_range(call, "repeat stride of the destination", request.dst.repeat, 0, request.dst.largest_repeat);
    require_in_range(call, "repeat stride of the source", request.src0.repeat, 0, request.src0.largest_repeat);
  }

  Instruction instruction(Pipe::V, call);
  const uint64_t size = count * dst.bits / 8;
  for (int64_t repeat = 0; repeat < request.repeats; ++repeat) {
    for (uint64_t block = 0; block * kBlockBytes < size; ++block) {
      const uint64_t left = size - block * kBlockBytes;
      const Shape piece{left < kBlockBytes ? left : kBlockBytes};
      const auto offset = [&](const Stride& stride) {
        return (repeat * stride.repeat + block * stride.block) * kBlockBytes;
      };
      const Bytes from = instruction.read(src.address + offset(request.src0), piece);
      move_bytes(instruction.write(dst.address + offset(request.dst), piece), from, piece.run);
    }
  }
}

}  // namespace

// The A2 and A3 take a block stride of 0 as 1. The reference says so of Brcb, and catlass depends on it for Duplicate.
static Stride with_a_block_stride(Stride stride) {
  if (stride.block == 0) stride.block = 1;
  return stride;
}

void duplicate(const Operand& dst, uint64_t scalar_bits, const Request& request) {
  if (on_cube_core()) return;
  require_type("Duplicate", dst.type, kTwoOrFourByteTypes);
  const Plan plan("Duplicate", request, dst.bits);
  if (plan.repeats == 0) return;
  Instruction instruction(Pipe::V, plan.call);
  const Stream result(instruction, Access::Write, "destination", dst, with_a_block_stride(request.dst), plan);
  Register elements;
  fill_with(elements.bytes(), kRepeatBytes, &scalar_bits, dst.bits / 8);
  for (uint64_t repeat = 0; repeat < plan.repeats; ++repeat) result.store(repeat, elements);
}

void count_up(const Operand& dst, uint64_t first_bits, const Request& request) {
  if (on_cube_core()) return;
  require_type("CreateVecIndex", dst.type, kSigned);
  const Plan plan("CreateVecIndex", request, dst.bits);
  if (plan.repeats == 0) return;
  Instruction instruction(Pipe::V, plan.call);
  const Stream result(instruction, Access::Write, "destination", dst, request.dst, plan);
  const long double first = read_number(&first_bits, 0, dst.type);
  Register elements = {};
  for (uint64_t repeat = 0; repeat < plan.repeats; ++repeat) {
    for (uint32_t lane = 0; lane < plan.width; ++lane)
      write_number(elements.data, lane, dst.type, first + (repeat * plan.width + lane));
    result.store(repeat, elements);
  }
}

void fill_blocks(const Operand& dst, const Operand& src, int64_t repeats, const AscendC::BrcbRepeatParams& strides) {
  if (on_cube_core()) return;
  const char* call = "Brcb";
  require_type(call, dst.type, kTwoOrFourByteTypes);
  const Plan plan(call, repeats, dst.bits, false);
  if (plan.repeats == 0) return;
  require_in_ub(call, "source", src.address);

  Instruction instruction(Pipe::V, call);
  const uint32_t size = dst.bits / 8;
  const uint64_t source_size = plan.repeats * 8 * size;
  const Bytes source = instruction.read(src.address, Shape{source_size});
  const Stride stride{strides.dstBlkStride, strides.dstRepStride, 65535, 65535};
  const Stream result(instruction, Access::Write, "destination", dst, with_a_block_stride(stride), plan);
  const Footprint& written = result.footprint();
  for (uint64_t repeat = 0; repeat < plan.repeats; ++repeat) {
    Register blocks;
    for (uint32_t block = 0; block < 8; ++block) {
      const Bytes element = source + (8 * repeat + block) * size;
      for (uint32_t byte = 0; byte < kBlockBytes; ++byte)
        move_bytes(blocks.bytes() + (block * kBlockBytes + byte), element + (byte & (size - 1)), 1);
      forbid_overlap(call, dst.address + (repeat * written.repeat_stride + block * written.block_stride), kBlockBytes,
                     src.address, source_size);
    }
    result.store(repeat, blocks);
  }
}

void copy_masked(const Operand& dst, const Operand& src, const Request& request) {
  if (on_cube_core()) return;
  require_type("Copy", dst.type, kTwoOrFourByteTypes);
  if (mask_register().counts) return copy_counted(dst, src, request);
  const Plan plan("Copy", request, dst.bits);
  if (plan.repeats == 0) return;
  Instruction instruction(Pipe::V, plan.call);
  const Stream source(instruction, Access::Read, "source", src, request.src0, plan);
  const Stream result(instruction, Access::Write, "destination", dst, request.dst, plan);
  check_overlap(plan, result.footprint(), source.footprint(), Overlap::ExactCopy);
  for (uint64_t repeat = 0; repeat < plan.repeats; ++repeat) {
    Register elements;
    source.load(repeat, elements);
    result.store(repeat, elements);
  }
}

}  // namespace ascend_sim::vector
