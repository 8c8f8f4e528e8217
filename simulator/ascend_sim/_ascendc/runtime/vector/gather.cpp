// Gather, Gatherb and GatherMask.
#include "ascendc/compare.h"
#include "ascendc/rearrange.h"
#include "stream.h"

namespace ascend_sim::vector {
namespace {

// Copies one piece of the source, from the byte offset that an entry of `offsets` gives.
struct Fetcher {
  const char* call;
  Instruction& instruction;
  Address source;
  Bytes offsets;
  uint32_t size;
  const Footprint& destination;

  void fetch(Bytes to, uint64_t entry) const {
    const uint8_t* undefined = offsets.undefined + entry * sizeof(uint32_t);
    if (reasons_in(undefined, sizeof(uint32_t))) {
      require_defined(undefined, sizeof(uint32_t), "an offset to gather from");
      return spoil(to, size, kAlreadyReported);
    }
    Address from = source;
    from.at = static_cast<uint32_t>(source.at + element_at<uint32_t>(offsets.data, entry));
    require_aligned(call, "gathered element", from, size);
    move_bytes(to, instruction.read(from, Shape{size}), size);
    forbid_overlap(call, {Space::UB, destination.start}, destination_size, from, size);
  }

  uint64_t destination_size = 0;  // If the destination has no gaps.
};

uint64_t size_without_gaps(const Plan& plan, const Footprint& operand, uint32_t bits) {
  const bool has_gaps = plan.usual.has_gaps || operand.block_stride != kBlockBytes;
  if (has_gaps) return 0;
  const bool repeats_touch = operand.repeat_stride == plan.usual.span * bits / 8;
  return (repeats_touch ? (plan.repeats - 1) * plan.usual.span + plan.last.span : plan.usual.span) * bits / 8;
}

// The fixed patterns of GatherMask, by their number. Each repeats after eight elements.
constexpr uint8_t kPatterns[] = {0, 0b01010101, 0b10101010, 0b00010001, 0b00100010, 0b01000100, 0b10001000, 0b11111111};

}  // namespace

void gather(const Operand& dst, const Operand& src, const Operand& offsets, uint32_t base, const Request& request) {
  if (on_cube_core()) return;
  const char* call = "Gather";
  require_type(call, dst.type, kTwoOrFourByteTypes);
  const Plan plan(call, request, dst.bits);
  if (plan.repeats == 0) return;
  require_in_ub(call, "source", src.address);
  require_in_ub(call, "tensor of offsets", offsets.address);

  Instruction instruction(Pipe::V, call);
  const Bytes entries = instruction.read(offsets.address, Shape{plan.extent() * sizeof(uint32_t)});
  const Stream result(instruction, Access::Write, "destination", dst, request.dst, plan);
  Fetcher fetcher{call, instruction, src.address + base, entries, dst.bits / 8, result.footprint()};
  fetcher.destination_size = size_without_gaps(plan, result.footprint(), dst.bits);
  for (uint64_t repeat = 0; repeat < plan.repeats; ++repeat) {
    const Lanes& lanes = plan.lanes(repeat);
    Register elements;
    for (uint32_t lane = 0; lane < lanes.span; ++lane) {
      if (lanes.has(lane)) fetcher.fetch(elements.bytes() + lane * fetcher.size, repeat * plan.width + lane);
    }
    result.store(repeat, elements);
  }
}

void gather_blocks(const Operand& dst, const Operand& src, const Operand& offsets, int64_t repeats,
                   const AscendC::GatherRepeatParams& strides) {
  if (on_cube_core()) return;
  const char* call = "Gatherb";
  require_type(call, dst.type, kTwoOrFourByteTypes);
  const Plan plan(call, repeats, dst.bits, false);
  if (plan.repeats == 0) return;
  require_in_ub(call, "source", src.address);
  require_in_ub(call, "tensor of offsets", offsets.address);

  Instruction instruction(Pipe::V, call);
  const Bytes entries = instruction.read(offsets.address, Shape{plan.repeats * 8 * sizeof(uint32_t)});
  const Stride stride{strides.dstBlkStride == 0 ? 1 : strides.dstBlkStride, strides.dstRepStride, 255};
  const Stream result(instruction, Access::Write, "destination", dst, stride, plan);
  Fetcher fetcher{call, instruction, src.address, entries, kBlockBytes, result.footprint()};
  fetcher.destination_size = size_without_gaps(plan, result.footprint(), dst.bits);
  for (uint64_t repeat = 0; repeat < plan.repeats; ++repeat) {
    Register blocks;
    for (uint32_t block = 0; block < 8; ++block)
      fetcher.fetch(blocks.bytes() + block * kBlockBytes, 8 * repeat + block);
    result.store(repeat, blocks);
  }
}

uint64_t gather_by_pattern(const Operand& dst, const Operand& src, const Operand* pattern, uint32_t fixed_pattern,
                           bool counts, uint32_t count, const AscendC::GatherMaskParams& params) {
  if (on_cube_core()) return 0;
  const char* call = "GatherMask";
  require_type(call, dst.type, kTwoOrFourByteTypes);
  require_in_ub(call, "destination", dst.address);
  require_in_ub(call, "source", src.address);
  require_in_range(call, "number of repeats", params.repeatTimes, 0, 65535);
  require_in_range(call, "block stride", params.src0BlockStride, 0, 255);
  if (params.repeatTimes > 1) require_in_range(call, "repeat stride of the source", params.src0RepeatStride, 0, 65535);
  if (pattern) require_in_ub(call, "pattern", pattern->address);
  if (pattern && params.repeatTimes > 1)
    require_in_range(call, "repeat stride of the pattern", params.src1RepeatStride, 0, 255);
  if (!pattern) require_in_range(call, "fixed pattern", fixed_pattern, 1, 7);
  mask_register() = {};

  const uint32_t size = dst.bits / 8;
  const uint32_t per_block = kBlockBytes / size;
  const uint32_t per_repeat = counts ? count : kRepeatBytes / size;
  require_in_range(call, "mask", per_repeat, 0, AscendC::TOTAL_UB_SIZE);
  Instruction instruction(Pipe::V, call);
  uint64_t kept = 0;
  for (uint64_t repeat = 0; repeat < params.repeatTimes; ++repeat) {
    for (uint32_t first = 0; first < per_repeat; first += per_block) {
      const uint32_t lanes = per_repeat - first < per_block ? per_repeat - first : per_block;
      uint32_t chosen = kPatterns[fixed_pattern] * 0x0101;
      if (pattern) {
        const uint64_t offset = repeat * params.src1RepeatStride * kBlockBytes + first / 8;
        const Bytes bits = instruction.read(pattern->address + offset, Shape{divide_up(lanes, 8)});
        chosen = lanes > 8 ? element_at<uint16_t>(bits.data) : *bits.data;
        for (uint32_t lane = 0; lane < lanes; ++lane) {
          const uint8_t reasons = reasons_for_bit(bits.undefined, lane);
          if (reasons) require_defined(&reasons, 1, "the pattern of GatherMask");
        }
      }
      chosen &= (1 << lanes) - 1;
      if (chosen == 0) continue;

      const uint64_t block = repeat * params.src0RepeatStride + first / per_block * params.src0BlockStride;
      const Bytes from = instruction.read(src.address + block * kBlockBytes, Shape{lanes * size});
      const uint32_t chosen_count = __builtin_popcount(chosen);
      Bytes to = instruction.write(dst.address + kept * size, Shape{chosen_count * size});
      for (; chosen != 0; chosen &= chosen - 1) {
        move_bytes(to, from + __builtin_ctz(chosen) * size, size);
        to = to + size;
      }
      kept += chosen_count;
    }
  }
  return kept;
}

}  // namespace ascend_sim::vector
