// How a vector call chooses its elements: by a count, or by a mask, a number of repeats and strides.
//
// Parameters are wider here than on the chip. So a value that the chip would cut short is seen, and is reported.
#pragma once

#include "constants.h"
#include "tensor.h"

namespace AscendC {

enum class MaskMode : uint8_t { NORMAL, COUNTER };

struct UnaryRepeatParams {
  uint32_t blockNumber = DEFAULT_BLK_NUM;
  uint32_t dstBlkStride = DEFAULT_BLK_STRIDE;
  uint32_t srcBlkStride = DEFAULT_BLK_STRIDE;
  uint32_t dstRepStride = DEFAULT_REPEAT_STRIDE;
  uint32_t srcRepStride = DEFAULT_REPEAT_STRIDE;
  bool repeatStrideMode = false;
  bool strideSizeMode = false;
  bool halfBlock = false;

  constexpr UnaryRepeatParams() {}
  constexpr UnaryRepeatParams(uint32_t dst_block, uint32_t src_block, uint32_t dst_repeat, uint32_t src_repeat,
                              bool half_block = false)
      : dstBlkStride(dst_block),
        srcBlkStride(src_block),
        dstRepStride(dst_repeat),
        srcRepStride(src_repeat),
        halfBlock(half_block) {}
};

struct BinaryRepeatParams {
  uint32_t blockNumber = DEFAULT_BLK_NUM;
  uint32_t dstBlkStride = DEFAULT_BLK_STRIDE;
  uint32_t src0BlkStride = DEFAULT_BLK_STRIDE;
  uint32_t src1BlkStride = DEFAULT_BLK_STRIDE;
  uint32_t dstRepStride = DEFAULT_REPEAT_STRIDE;
  uint32_t src0RepStride = DEFAULT_REPEAT_STRIDE;
  uint32_t src1RepStride = DEFAULT_REPEAT_STRIDE;
  bool repeatStrideMode = false;
  bool strideSizeMode = false;

  constexpr BinaryRepeatParams() {}
  constexpr BinaryRepeatParams(uint32_t dst_block, uint32_t src0_block, uint32_t src1_block, uint32_t dst_repeat,
                               uint32_t src0_repeat, uint32_t src1_repeat)
      : dstBlkStride(dst_block),
        src0BlkStride(src0_block),
        src1BlkStride(src1_block),
        dstRepStride(dst_repeat),
        src0RepStride(src0_repeat),
        src1RepStride(src1_repeat) {}
};

}  // namespace AscendC

namespace ascend_sim::vector {

// The argument `mask`. It is a number of leading elements, or an array with one bit for each element.
struct Mask {
  uint64_t length = 0;
  const uint64_t* bits = nullptr;

  template <class Number, std::enable_if_t<std::is_convertible_v<Number, uint64_t>, int> = 0>
  Mask(Number number) : length(number) {}
  Mask(const uint64_t* array) : bits(array) {}
};

// The steps of one operand, in blocks of 32 bytes, and the largest that the instruction can hold.
struct Stride {
  uint32_t block = 1;
  uint32_t repeat = 8;
  uint32_t largest_block = 65535;
  uint32_t largest_repeat = 255;
};

// The elements that a call was asked to work on. With a count, the operands are contiguous and have no strides.
struct Request {
  bool has_count;
  bool sets_mask;  // isSetMask
  Mask mask;       // Or the count.
  int64_t repeats = 1;
  Stride dst, src0, src1;
};

Request by_count(int64_t count, bool sets_mask = true);
Request by_mask(bool sets_mask, Mask mask, int64_t repeats, const AscendC::UnaryRepeatParams& strides);
Request by_mask(bool sets_mask, Mask mask, int64_t repeats, const AscendC::BinaryRepeatParams& strides);
Request by_mask(bool sets_mask, Mask mask, int64_t repeats, Stride dst, Stride src);

void set_counter_mode(bool counts);
void set_mask_bits(uint64_t high, uint64_t low);
void set_mask_length(int64_t length, uint32_t element_bits);

}  // namespace ascend_sim::vector

// The compiler's own names for the mask register.
inline void set_mask_count() { ascend_sim::vector::set_counter_mode(true); }
inline void set_mask_norm() { ascend_sim::vector::set_counter_mode(false); }
inline void set_vector_mask(uint64_t high, uint64_t low) { ascend_sim::vector::set_mask_bits(high, low); }

namespace AscendC {

inline void SetMaskCount() { set_mask_count(); }
inline void SetMaskNorm() { set_mask_norm(); }
inline void ResetMask() { set_vector_mask(FULL_MASK, FULL_MASK); }

template <class T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(uint64_t high, uint64_t low) {
  set_vector_mask(high, low);
}

template <class T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(int32_t length) {
  if constexpr (mode == MaskMode::COUNTER) {
    set_vector_mask(0, length);
  } else {
    ascend_sim::vector::set_mask_length(length, SizeOfBits<T>::value);
  }
}

// The reference does not describe this class, but public kernels set the mask through it.
struct AscendCUtils {
  template <class T>
  static void SetMask(int32_t length) {
    SetVectorMask<T>(length);
  }

  template <class T>
  static void SetMask(uint64_t high, uint64_t low) {
    set_vector_mask(high, low);
  }

  static void SetOverflow(uint64_t) { ascend_sim::unsupported("AscendCUtils::SetOverflow"); }
};

}  // namespace AscendC
