#include "stream.h"

#include <cstdio>

namespace ascend_sim::vector {
namespace {

void set_byte_masks(uint32_t (&masks)[8], const Lanes& lanes, uint32_t element_bits) {
  if (!lanes.has_gaps) {
    uint32_t left = divide_up(lanes.span * element_bits, 8);
    for (uint32_t& mask : masks) {
      mask = left >= kBlockBytes ? ~0u : (1u << left) - 1;
      left -= left >= kBlockBytes ? kBlockBytes : left;
    }
    return;
  }
  const uint32_t element_mask = (1u << divide_up(element_bits, 8)) - 1;
  for (uint32_t lane = 0; lane < lanes.span; ++lane) {
    const uint32_t byte = lane * element_bits / 8;
    if (lanes.has(lane)) masks[byte / kBlockBytes] |= element_mask << byte % kBlockBytes;
  }
}

void check_stride(const char* call, const char* role, const char* kind, uint32_t stride, uint32_t lowest,
                  uint32_t highest) {
  if (lowest <= stride && stride <= highest) return;
  char parameter[80];
  std::snprintf(parameter, sizeof(parameter), "%s stride of the %s", kind, role);
  require_in_range(call, parameter, static_cast<int32_t>(stride), lowest, highest);
}

template <class Word>
void gather_words(uint8_t* __restrict of_lanes, const uint8_t* __restrict of_bytes, uint32_t lanes) {
  for (uint32_t lane = 0; lane < lanes; ++lane) {
    Word word = element_at<Word>(of_bytes, lane);
    for (uint32_t shift = 4 * sizeof(Word); shift >= 8; shift /= 2) word |= word >> shift;
    of_lanes[lane] = word & kReasons;
  }
}

template <class Word>
void spread_words(uint8_t* __restrict of_bytes, const uint8_t* __restrict of_lanes, uint32_t lanes) {
  const Word ones = static_cast<Word>(0x0101010101010101);
  for (uint32_t lane = 0; lane < lanes; ++lane) set_element<Word>(of_bytes, lane, of_lanes[lane] * ones);
}

template <class T>
void to_integers(int64_t* integers, const void* elements, uint32_t count) {
  for (uint32_t i = 0; i < count; ++i) integers[i] = element_at<T>(elements, i);
}

template <class T>
void from_integers(void* elements, const int64_t* integers, uint32_t count) {
  for (uint32_t i = 0; i < count; ++i) set_element<T>(elements, i, integers[i]);
}

}  // namespace

void gather_reasons(uint8_t* of_lanes, const uint8_t* of_bytes, uint32_t element_bits, uint32_t lanes) {
  switch (element_bits) {
    case 8:
      return gather_words<uint8_t>(of_lanes, of_bytes, lanes);
    case 16:
      return gather_words<uint16_t>(of_lanes, of_bytes, lanes);
    case 32:
      return gather_words<uint32_t>(of_lanes, of_bytes, lanes);
    case 64:
      return gather_words<uint64_t>(of_lanes, of_bytes, lanes);
  }
  for (uint32_t lane = 0; lane < lanes; ++lane) of_lanes[lane] = of_bytes[lane / 2] & kReasons;
}

void spread_reasons(uint8_t* of_bytes, const uint8_t* of_lanes, uint32_t element_bits, uint32_t lanes) {
  switch (element_bits) {
    case 8:
      return spread_words<uint8_t>(of_bytes, of_lanes, lanes);
    case 16:
      return spread_words<uint16_t>(of_bytes, of_lanes, lanes);
    case 32:
      return spread_words<uint32_t>(of_bytes, of_lanes, lanes);
    case 64:
      return spread_words<uint64_t>(of_bytes, of_lanes, lanes);
  }
  for (uint32_t byte = 0; byte < lanes / 2; ++byte) of_bytes[byte] = of_lanes[2 * byte] | of_lanes[2 * byte + 1];
}

void Footprint::cover(const Lanes& usual_lanes, const Lanes& last_lanes, uint32_t element_bits) {
  set_byte_masks(usual, usual_lanes, element_bits);
  set_byte_masks(last, last_lanes, element_bits);
}

Stream::Stream(Instruction& instruction, Access access, const char* role, const Operand& operand, const Stride& stride,
               const Plan& plan)
    : plan_(plan), type_(operand.type), bits_(operand.bits) {
  require_in_ub(plan.call, role, operand.address);

  // A stride that is never taken may have any value.
  Repeats repeats;
  repeats.repeat_stride = plan.width * bits_ / (8 * kBlockBytes);
  if (!plan.is_contiguous && plan.usual.span * bits_ > 8 * kBlockBytes) {
    check_stride(plan.call, role, "block", stride.block, access == Access::Write ? 1 : 0, stride.largest_block);
    repeats.block_stride = stride.block;
  }
  if (!plan.is_contiguous && plan.repeats > 1) {
    check_stride(plan.call, role, "repeat", stride.repeat, 0, stride.largest_repeat);
    repeats.repeat_stride = stride.repeat;
  }
  footprint_.start = operand.address.at;
  footprint_.block_stride = repeats.block_stride * kBlockBytes;
  footprint_.repeat_stride = repeats.repeat_stride * kBlockBytes;
  footprint_.cover(plan.usual, plan.last, bits_);

  const auto declare = [&](uint64_t first, uint64_t count, const uint32_t (&masks)[8]) {
    repeats.count = count;
    std::memcpy(repeats.byte_masks, masks, sizeof(masks));
    const Address address = operand.address + first * footprint_.repeat_stride;
    return access == Access::Write ? instruction.write(address, repeats) : instruction.read(address, repeats);
  };
  const uint64_t last = plan.repeats - 1;
  if (plan.usual.bits == plan.last.bits) {
    first_repeat_ = declare(0, plan.repeats, footprint_.usual);
    last_repeat_ = first_repeat_ + last * footprint_.repeat_stride;
  } else {
    first_repeat_ = declare(0, last, footprint_.usual);
    last_repeat_ = declare(last, 1, footprint_.last);
  }
}

Bytes Stream::start_of(uint64_t repeat) const {
  return repeat + 1 == plan_.repeats ? last_repeat_ : first_repeat_ + repeat * footprint_.repeat_stride;
}

void Stream::load(uint64_t repeat, Register& elements) const {
  const Bytes source = start_of(repeat);
  const uint32_t size = divide_up(plan_.lanes(repeat).span * bits_, 8);
  if (footprint_.block_stride == kBlockBytes) return move_bytes(elements.bytes(), source, size);

  const uint32_t blocks = size / kBlockBytes;
  for (uint32_t block = 0; block < blocks; ++block) {
    move_bytes(elements.bytes() + block * kBlockBytes, source + block * footprint_.block_stride, kBlockBytes);
  }
  move_bytes(elements.bytes() + blocks * kBlockBytes, source + blocks * footprint_.block_stride, size % kBlockBytes);
}

void Stream::store(uint64_t repeat, Register& elements) const {
  const Bytes destination = start_of(repeat);
  const uint32_t (&masks)[8] = repeat + 1 == plan_.repeats ? footprint_.last : footprint_.usual;
  for (uint32_t block = 0; block < 8; ++block) {
    const Bytes to = destination + block * footprint_.block_stride;
    const Bytes from = elements.bytes() + block * kBlockBytes;
    if (masks[block] == ~0u) {
      move_bytes(to, from, kBlockBytes);
      continue;
    }
    for (uint32_t left = masks[block]; left != 0; left &= left - 1) {
      const int byte = __builtin_ctz(left);
      move_bytes(to + byte, from + byte, 1);
    }
  }
}

void Stream::load(uint64_t repeat, Values<float>& values) const {
  const uint32_t lanes = plan_.lanes(repeat).span;
  Register elements;
  load(repeat, elements);
  to_floats(values.value, elements.data, type_, lanes);
  gather_reasons(values.undefined, elements.undefined, bits_, lanes);
}

void Stream::store(uint64_t repeat, const Values<float>& values) const {
  const uint32_t lanes = plan_.lanes(repeat).span;
  Register elements;
  from_floats(elements.data, type_, values.value, lanes);
  spread_reasons(elements.undefined, values.undefined, bits_, lanes);
  store(repeat, elements);
}

void Stream::load(uint64_t repeat, Values<int64_t>& values) const {
  const uint32_t lanes = plan_.lanes(repeat).span;
  Register elements;
  load(repeat, elements);
  if (type_ == Type::Int16) to_integers<int16_t>(values.value, elements.data, lanes);
  if (type_ == Type::UInt16) to_integers<uint16_t>(values.value, elements.data, lanes);
  if (type_ == Type::Int32) to_integers<int32_t>(values.value, elements.data, lanes);
  if (type_ == Type::UInt32) to_integers<uint32_t>(values.value, elements.data, lanes);
  gather_reasons(values.undefined, elements.undefined, bits_, lanes);
}

void Stream::store(uint64_t repeat, const Values<int64_t>& values) const {
  const uint32_t lanes = plan_.lanes(repeat).span;
  Register elements;
  if (bits_ == 16) from_integers<uint16_t>(elements.data, values.value, lanes);
  if (bits_ == 32) from_integers<uint32_t>(elements.data, values.value, lanes);
  spread_reasons(elements.undefined, values.undefined, bits_, lanes);
  store(repeat, elements);
}

}  // namespace ascend_sim::vector
