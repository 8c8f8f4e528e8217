#include "plan.h"

#include <cinttypes>

namespace ascend_sim::vector {
namespace {

// No count above this can fit in UB. The limit keeps a wild count from costing time.
constexpr int64_t kLargestCount = 1 << 24;

void set_leading_lanes(const char* call, uint64_t length, uint32_t width) {
  if (length > width) {
    report(Fault::BadParameter,
           "The mask of %s is %" PRId64 ", but one repeat holds only %u of these elements. Use more repeats.", call,
           static_cast<int64_t>(length), width);
    length = width;
  }
  const Lanes::Bits bits = Lanes::first(length).bits;
  set_mask_bits(bits >> 64, bits);
}

}  // namespace

Lanes::Lanes(Bits chosen) : bits(chosen), has_gaps((chosen & (chosen + 1)) != 0) {
  if (bits >> 64) {
    span = 128 - __builtin_clzll(bits >> 64);
  } else if (bits) {
    span = 64 - __builtin_clzll(bits);
  }
}

Lanes Lanes::first(uint32_t count) { return Lanes(count >= kMostLanes ? ~Bits{0} : (Bits{1} << count) - 1); }

MaskRegister& mask_register() { return core_state<MaskRegister>(); }

void set_counter_mode(bool counts) { mask_register().counts = counts; }

void set_mask_bits(uint64_t high, uint64_t low) {
  MaskRegister& mask = mask_register();
  mask.high = high;
  mask.low = low;
}

void set_mask_length(int64_t length, uint32_t element_bits) {
  const uint32_t width = 8 * kRepeatBytes / element_bits;
  set_leading_lanes("SetVectorMask", length, width);
}

void set_mask(const char* call, const Request& request, uint32_t width) {
  if (!request.sets_mask) return;
  const Mask& mask = request.mask;
  if (mask.bits) {
    set_mask_bits(width > 64 ? mask.bits[1] : 0, mask.bits[0]);
  } else if (mask_register().counts) {
    set_mask_bits(0, mask.length);
  } else {
    set_leading_lanes(call, mask.length, width);
  }
}

Plan::Plan(const char* call, const Request& request, uint32_t bits, int64_t most_repeats)
    : call(call), width(8 * kRepeatBytes / bits), is_contiguous(request.has_count) {
  MaskRegister& mask = mask_register();
  if (request.has_count && request.sets_mask) {
    cover(request.mask.length);
    mask = {};
    return;
  }
  set_mask(call, request, width);
  if (mask.counts) {
    cover(mask.low);
    return;
  }
  if (request.has_count) unsupported("%s with a count and isSetMask = false, outside counter mode", call);
  require_in_range(call, "number of repeats", request.repeats, 0, most_repeats);
  usual = Lanes((Lanes::Bits{mask.high} << 64 | mask.low) & Lanes::first(width).bits);
  last = usual;
  repeats = usual.span == 0 ? 0 : request.repeats;
}

Plan::Plan(const char* call, int64_t whole_repeats, uint32_t bits, bool is_contiguous)
    : call(call), width(8 * kRepeatBytes / bits), is_contiguous(is_contiguous) {
  if (!is_contiguous) require_in_range(call, "number of repeats", whole_repeats, 0, kMostRepeats);
  cover(whole_repeats * width);
}

void Plan::cover(uint64_t count) {
  require_in_range(call, "count", count, 0, kLargestCount);
  repeats = divide_up(count, width);
  last = Lanes::first(count % width == 0 ? width : count % width);
  usual = repeats > 1 ? Lanes::first(width) : last;
}

Request by_count(int64_t count, bool sets_mask) { return {true, sets_mask, count}; }

Request by_mask(bool sets_mask, Mask mask, int64_t repeats, Stride dst, Stride src) {
  return {false, sets_mask, mask, repeats, dst, src};
}

Request by_mask(bool sets_mask, Mask mask, int64_t repeats, const AscendC::UnaryRepeatParams& strides) {
  const Stride dst{strides.dstBlkStride, strides.dstRepStride};
  const Stride src{strides.srcBlkStride, strides.srcRepStride};
  return by_mask(sets_mask, mask, repeats, dst, src);
}

Request by_mask(bool sets_mask, Mask mask, int64_t repeats, const AscendC::BinaryRepeatParams& strides) {
  const Stride dst{strides.dstBlkStride, strides.dstRepStride, 255};
  const Stride src0{strides.src0BlkStride, strides.src0RepStride, 255};
  const Stride src1{strides.src1BlkStride, strides.src1RepStride, 255};
  return {false, sets_mask, mask, repeats, dst, src0, src1};
}

}  // namespace ascend_sim::vector
