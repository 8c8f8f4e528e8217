// Loads of whole fractals, and Fill. A fractal is 16 rows of 32 bytes.
#pragma once

#include "data_copy.h"

namespace AscendC {

// startIndex, srcStride and dstGap count fractals. With addrMode 1, the source steps backwards.
struct LoadData2DParams {
  uint32_t startIndex = 0;
  uint32_t repeatTimes = 0;
  uint32_t srcStride = 0;
  uint32_t sid = 0;
  uint32_t dstGap = 0;
  bool ifTranspose = false;
  uint32_t addrMode = 0;

  LoadData2DParams() {}
  LoadData2DParams(uint32_t start, uint32_t repeats, uint32_t stride, uint32_t stream, uint32_t gap, bool transpose,
                   uint32_t backwards)
      : startIndex(start),
        repeatTimes(repeats),
        srcStride(stride),
        sid(stream),
        dstGap(gap),
        ifTranspose(transpose),
        addrMode(backwards) {}
};
using LoadData2dParams = LoadData2DParams;

// startIndex and srcStride count squares, each of one, two or four fractals. The gaps count fractals.
struct LoadData2dTransposeParams {
  uint32_t startIndex = 0;
  uint32_t repeatTimes = 0;
  uint32_t srcStride = 0;
  uint32_t dstGap = 0;
  uint32_t dstFracGap = 0;
  uint32_t addrMode = 0;

  LoadData2dTransposeParams() {}
  LoadData2dTransposeParams(uint32_t start, uint32_t repeats, uint32_t stride, uint32_t gap, uint32_t fractal_gap,
                            uint32_t backwards = 0)
      : startIndex(start),
        repeatTimes(repeats),
        srcStride(stride),
        dstGap(gap),
        dstFracGap(fractal_gap),
        addrMode(backwards) {}
};

// A block has 32 bytes in L1, and 512 bytes in L0A and L0B.
template <class T>
struct InitConstValueParams {
  uint32_t repeatTimes = 0;
  uint32_t blockNum = 0;
  uint32_t dstGap = 0;
  T initValue = 0;

  InitConstValueParams() {}
  InitConstValueParams(uint32_t repeats, T value) : repeatTimes(repeats), initValue(value) {}
  InitConstValueParams(uint32_t repeats, uint32_t blocks, uint32_t gap, T value)
      : repeatTimes(repeats), blockNum(blocks), dstGap(gap), initValue(value) {}
};

}  // namespace AscendC

namespace ascend_sim::cube {

void load_fractals(const Operand& dst, const Operand& src, const AscendC::LoadData2DParams& params);
void load_squares(const Operand& dst, const Operand& src, const AscendC::LoadData2dTransposeParams& params);
void load_sparse(const Operand& dst, const Operand& src, const Operand& indices,
                 const AscendC::LoadData2DParams& params);
void fill(const Operand& dst, const AscendC::InitConstValueParams<uint64_t>& params);

}  // namespace ascend_sim::cube

namespace AscendC {

template <class T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData2DParams& params) {
  ascend_sim::cube::load_fractals(dst, src, params);
}

template <class T>
void LoadData(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const LoadData2DParams& params) {
  ascend_sim::cube::load_fractals(dst, src, params);
}

template <class T>
void LoadDataWithTranspose(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                           const LoadData2dTransposeParams& params) {
  ascend_sim::cube::load_squares(dst, src, params);
}

template <class T = int8_t, class U = uint8_t>
void LoadDataWithSparse(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<U>& indices,
                        const LoadData2DParams& params) {
  ascend_sim::cube::load_sparse(dst, src, indices, params);
}

template <class T, class U = PrimT<T>>
void Fill(const LocalTensor<T>& dst, const InitConstValueParams<U>& params) {
  static_assert(std::is_same_v<PrimT<T>, U>, "The value must have the type of the tensor.");
  const uint64_t bits = ascend_sim::vector::bits_of(params.initValue);
  ascend_sim::cube::fill(dst, {params.repeatTimes, params.blockNum, params.dstGap, bits});
}

// The old name of Fill.
template <class T, class U = PrimT<T>>
void InitConstValue(const LocalTensor<T>& dst, const InitConstValueParams<U>& params) {
  Fill(dst, params);
}

}  // namespace AscendC
