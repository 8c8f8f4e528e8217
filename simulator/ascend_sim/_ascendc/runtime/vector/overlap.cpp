// Finds a destination that overlaps a source of the same instruction in a way that the API forbids.
#include <cinttypes>

#include "ascendc/constants.h"
#include "stream.h"

namespace ascend_sim::vector {
namespace {

constexpr uint64_t kBlocksInUb = AscendC::TOTAL_UB_SIZE / kBlockBytes;

// The bytes of UB that the instruction has written so far, with one bit for each. Bytes past UB are left out.
class WrittenBytes {
 public:
  WrittenBytes(uint64_t begin, uint64_t end) : first_(begin / kBlockBytes), end_(divide_up(end, kBlockBytes)) {
    if (end_ > kBlocksInUb) end_ = kBlocksInUb;
    for (uint64_t block = first_; block < end_; ++block) blocks_[block] = 0;
  }

  // The results of a reduction may start inside a block.
  void add(uint64_t start, uint32_t bytes) {
    const uint64_t block = start / kBlockBytes;
    const uint64_t shifted = uint64_t{bytes} << start % kBlockBytes;
    if (block < end_) blocks_[block] |= shifted;
    if (block + 1 < end_) blocks_[block + 1] |= shifted >> 32;
  }

  bool has_any(uint64_t start, uint32_t bytes) const {
    const uint64_t block = start / kBlockBytes;
    return first_ <= block && block < end_ && (blocks_[block] & bytes) != 0;
  }

 private:
  uint64_t first_;
  uint64_t end_;
  uint32_t blocks_[kBlocksInUb];
};

// Returns the distance from the start of a repeat to the end of its last block.
uint64_t repeat_size(const Footprint& operand) {
  int last_block = 7;
  while (last_block > 0 && operand.usual[last_block] == 0) --last_block;
  return last_block * operand.block_stride + kBlockBytes;
}

uint64_t end_of(const Footprint& operand, uint64_t repeats) {
  return operand.start + (repeats - 1) * operand.repeat_stride + repeat_size(operand);
}

bool is_plainly_in_place(const Footprint& dst, const Footprint& src, uint64_t repeats) {
  const bool same_blocks = dst.start == src.start && dst.block_stride == src.block_stride;
  const bool same_repeats = dst.repeat_stride == src.repeat_stride;
  const bool repeats_are_apart = dst.repeat_stride >= repeat_size(dst) && src.repeat_stride >= repeat_size(src);
  return same_blocks && (repeats == 1 || (same_repeats && repeats_are_apart));
}

}  // namespace

void check_overlap(const Plan& plan, const Footprint& dst, const Footprint& src, Overlap rule) {
  const uint64_t dst_end = end_of(dst, plan.repeats);
  if (dst.start >= end_of(src, plan.repeats) || src.start >= dst_end) return;
  if (is_plainly_in_place(dst, src, plan.repeats)) return;

  WrittenBytes written(dst.start, dst_end);
  for (uint64_t repeat = 0; repeat < plan.repeats; ++repeat) {
    const bool is_last = repeat + 1 == plan.repeats;
    const uint64_t dst_start = dst.start + repeat * dst.repeat_stride;
    const uint64_t src_start = src.start + repeat * src.repeat_stride;
    const auto reads_written_bytes = [&] {
      for (int block = 0; block < 8; ++block) {
        if (written.has_any(src_start + block * src.block_stride, is_last ? src.last[block] : src.usual[block]))
          return true;
      }
      return false;
    };

    if (reads_written_bytes()) {
      return report(Fault::BadParameter,
                    "Repeat %" PRIu64
                    " of %s reads bytes that an earlier repeat writes. On a device, it may get the old values or the "
                    "new ones. Use a separate destination.",
                    repeat, plan.call);
    }
    const bool is_in_place = dst_start == src_start && dst.block_stride == src.block_stride;
    if (is_in_place && rule == Overlap::ExactCopy) continue;
    for (int block = 0; block < 8; ++block) {
      written.add(dst_start + block * dst.block_stride, is_last ? dst.last[block] : dst.usual[block]);
    }
    if (rule != Overlap::Any && !is_in_place && reads_written_bytes()) {
      return report(Fault::BadParameter,
                    "The destination of %s overlaps a source in part. They start at bytes %" PRIu64 " and %" PRIu64
                    " of UB. In each repeat, they must be exactly the same or be apart.",
                    plan.call, dst_start, src_start);
    }
  }
}

}  // namespace ascend_sim::vector
