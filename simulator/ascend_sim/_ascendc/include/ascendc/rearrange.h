// Vector calls that fill tensors or move their elements, with no arithmetic.
#pragma once

#include "data_copy.h"
#include "masks.h"

namespace AscendC {

struct CopyRepeatParams {
  uint32_t dstStride = 0;
  uint32_t srcStride = 0;
  uint32_t dstRepeatSize = DEFAULT_REPEAT_STRIDE;
  uint32_t srcRepeatSize = DEFAULT_REPEAT_STRIDE;

  CopyRepeatParams() {}
  CopyRepeatParams(uint32_t dst_block, uint32_t src_block, uint32_t dst_repeat, uint32_t src_repeat)
      : dstStride(dst_block), srcStride(src_block), dstRepeatSize(dst_repeat), srcRepeatSize(src_repeat) {}
};

struct BrcbRepeatParams {
  uint32_t dstBlkStride = DEFAULT_BLK_STRIDE;
  uint32_t dstRepStride = DEFAULT_REPEAT_STRIDE;

  BrcbRepeatParams() {}
  BrcbRepeatParams(uint32_t dst_block, uint32_t dst_repeat) : dstBlkStride(dst_block), dstRepStride(dst_repeat) {}
};

struct GatherRepeatParams {
  uint32_t dstBlkStride = DEFAULT_BLK_STRIDE;
  uint32_t dstRepStride = DEFAULT_REPEAT_STRIDE;

  GatherRepeatParams() {}
  GatherRepeatParams(uint32_t dst_block, uint32_t dst_repeat) : dstBlkStride(dst_block), dstRepStride(dst_repeat) {}
};

enum class TransposeType : uint8_t {
  TRANSPOSE_TYPE_NONE,
  TRANSPOSE_NZ2ND_0213,
  TRANSPOSE_NZ2NZ_0213,
  TRANSPOSE_NZ2NZ_012_WITH_N,
  TRANSPOSE_NZ2ND_012_WITH_N,
  TRANSPOSE_NZ2ND_012_WITHOUT_N,
  TRANSPOSE_NZ2NZ_012_WITHOUT_N,
  TRANSPOSE_ND2ND_ONLY,
  TRANSPOSE_ND_UB_GM,
  TRANSPOSE_GRAD_ND_UB_GM,
  TRANSPOSE_ND2ND_B16,
  TRANSPOSE_NCHW2NHWC,
  TRANSPOSE_NHWC2NCHW,
};

struct TransposeParamsExt {
  uint32_t nSize = 0;
  uint32_t cSize = 0;
  uint32_t hSize = 0;
  uint32_t wSize = 0;
  TransposeType transposeType = TransposeType::TRANSPOSE_ND2ND_B16;

  TransposeParamsExt() {}
  TransposeParamsExt(uint32_t n, uint32_t c, uint32_t h, uint32_t w, TransposeType type)
      : nSize(n), cSize(c), hSize(h), wSize(w), transposeType(type) {}
};

struct TransDataTo5HDParams {
  bool dstHighHalf = false;
  bool srcHighHalf = false;
  uint32_t repeatTimes = 1;
  uint32_t dstRepStride = 0;
  uint32_t srcRepStride = 0;

  TransDataTo5HDParams() {}
  TransDataTo5HDParams(bool dst_high, bool src_high, uint32_t repeats, uint32_t dst_repeat, uint32_t src_repeat)
      : dstHighHalf(dst_high),
        srcHighHalf(src_high),
        repeatTimes(repeats),
        dstRepStride(dst_repeat),
        srcRepStride(src_repeat) {}
};

}  // namespace AscendC

namespace ascend_sim::vector {

void duplicate(const Operand& dst, uint64_t scalar_bits, const Request& request);
void count_up(const Operand& dst, uint64_t first_bits, const Request& request);
void copy_masked(const Operand& dst, const Operand& src, const Request& request);
void fill_blocks(const Operand& dst, const Operand& src, int64_t repeats, const AscendC::BrcbRepeatParams& strides);
void gather(const Operand& dst, const Operand& src, const Operand& offsets, uint32_t base, const Request& request);
void gather_blocks(const Operand& dst, const Operand& src, const Operand& offsets, int64_t repeats,
                   const AscendC::GatherRepeatParams& strides);

void transpose_square(const Operand& dst, const Operand& src);
void transpose_channels(const Operand& dst, const Operand& src, const Operand& scratch,
                        const AscendC::TransposeParamsExt& params);

// The three forms of TransDataTo5HD: 16 tensors, 16 pointers, or a tensor that holds 16 pointers.
void transpose_blocks(const Address* dst, const Address* src, uint32_t bits,
                      const AscendC::TransDataTo5HDParams& params);
void transpose_blocks(const uint64_t* dst, const uint64_t* src, uint32_t bits,
                      const AscendC::TransDataTo5HDParams& params);
void transpose_blocks(const Operand& dst, const Operand& src, uint32_t bits,
                      const AscendC::TransDataTo5HDParams& params);

}  // namespace ascend_sim::vector

namespace AscendC {

template <class T, class Scalar = T>
void Duplicate(const LocalTensor<T>& dst, PrimT<T> scalar, int32_t count) {
  using namespace ascend_sim::vector;
  duplicate(dst, bits_of(scalar), by_count(count));
}

template <class T, bool isSetMask = true>
void Duplicate(const LocalTensor<T>& dst, PrimT<T> scalar, ascend_sim::vector::Mask mask, int64_t repeats,
               uint32_t block_stride, uint32_t repeat_stride) {
  using namespace ascend_sim::vector;
  duplicate(dst, bits_of(scalar), by_mask(isSetMask, mask, repeats, {block_stride, repeat_stride}, {}));
}

template <class T>
void CreateVecIndex(const LocalTensor<T>& dst, PrimT<T> first, uint32_t count) {
  using namespace ascend_sim::vector;
  count_up(dst, bits_of(first), by_count(count));
}

template <class T>
void CreateVecIndex(const LocalTensor<T>& dst, PrimT<T> first, ascend_sim::vector::Mask mask, int64_t repeats,
                    uint32_t block_stride, uint32_t repeat_stride) {
  using namespace ascend_sim::vector;
  count_up(dst, bits_of(first), by_mask(true, mask, repeats, {block_stride, repeat_stride}, {}));
}

template <class T, bool isSetMask = true>
void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, ascend_sim::vector::Mask mask, int64_t repeats,
          const CopyRepeatParams& strides) {
  using namespace ascend_sim::vector;
  const ascend_sim::vector::Stride dst_stride{strides.dstStride, strides.dstRepeatSize, 65535, 4095};
  const ascend_sim::vector::Stride src_stride{strides.srcStride, strides.srcRepeatSize, 65535, 4095};
  copy_masked(dst, src, by_mask(isSetMask, mask, repeats, dst_stride, src_stride));
}

template <class T, bool isSetMask = true>
void Copy(const LocalTensor<T>&, const LocalTensor<T>&, uint32_t) {
  ascend_sim::unsupported("Copy with a count, which the reference does not list for the A2 and A3");
}

template <class T>
void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src, int64_t repeats, const BrcbRepeatParams& strides) {
  ascend_sim::vector::fill_blocks(dst, src, repeats, strides);
}

template <class T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets, uint32_t base,
            uint32_t count) {
  ascend_sim::vector::gather(dst, src, offsets, base, ascend_sim::vector::by_count(count));
}

template <class T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets, uint32_t base,
            ascend_sim::vector::Mask mask, int64_t repeats, uint32_t repeat_stride) {
  using namespace ascend_sim::vector;
  gather(dst, src, offsets, base, by_mask(true, mask, repeats, {1, repeat_stride, 1, 65535}, {}));
}

template <class T>
void Gatherb(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets,
             int64_t repeats, const GatherRepeatParams& strides) {
  ascend_sim::vector::gather_blocks(dst, src, offsets, repeats, strides);
}

template <class T, class... Arguments>
void Scatter(const LocalTensor<T>&, const Arguments&...) {
  ascend_sim::stop(ascend_sim::Fault::BadParameter,
                   "The A2 and A3 have no Scatter. Use Gather, or SetValue in a loop.");
}

template <class T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src) {
  ascend_sim::vector::transpose_square(dst, src);
}

template <class T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& scratch,
               const TransposeParamsExt& params) {
  ascend_sim::vector::transpose_channels(dst, src, scratch, params);
}

template <class T>
void TransDataTo5HD(const LocalTensor<T> (&dst)[16], const LocalTensor<T> (&src)[16],
                    const TransDataTo5HDParams& params) {
  ascend_sim::Address dst_blocks[16];
  ascend_sim::Address src_blocks[16];
  for (int block = 0; block < 16; ++block) {
    dst_blocks[block] = dst[block].address();
    src_blocks[block] = src[block].address();
  }
  ascend_sim::vector::transpose_blocks(dst_blocks, src_blocks, SizeOfBits<PrimT<T>>::value, params);
}

template <class T>
void TransDataTo5HD(const uint64_t dst[16], const uint64_t src[16], const TransDataTo5HDParams& params) {
  ascend_sim::vector::transpose_blocks(dst, src, SizeOfBits<T>::value, params);
}

template <class T>
void TransDataTo5HD(const LocalTensor<uint64_t>& dst, const LocalTensor<uint64_t>& src,
                    const TransDataTo5HDParams& params) {
  ascend_sim::vector::transpose_blocks(dst, src, SizeOfBits<T>::value, params);
}

}  // namespace AscendC
