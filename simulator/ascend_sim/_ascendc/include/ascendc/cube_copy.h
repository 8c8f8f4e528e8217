// The forms of DataCopy that change a matrix between ND and NZ.
//
// ND is row-major. NZ cuts a matrix into strips that are one block wide, and stores the strips one after the other.
#pragma once

#include "data_copy.h"

enum pad_t { PAD_NONE, PAD_MODE1, PAD_MODE2, PAD_MODE3, PAD_MODE4, PAD_MODE5, PAD_MODE6, PAD_MODE7, PAD_MODE8 };

namespace AscendC {

struct Nd2NzParams {
  uint32_t ndNum = 0;
  uint32_t nValue = 0;
  uint32_t dValue = 0;
  uint32_t srcNdMatrixStride = 0;  // In elements.
  uint32_t srcDValue = 0;          // In elements.
  uint32_t dstNzC0Stride = 0;      // In blocks.
  uint32_t dstNzNStride = 0;       // In blocks.
  uint32_t dstNzMatrixStride = 0;  // In elements.

  Nd2NzParams() {}
  Nd2NzParams(uint32_t matrices, uint32_t rows, uint32_t columns, uint32_t source_matrix_stride,
              uint32_t source_row_stride, uint32_t strip_stride, uint32_t row_stride, uint32_t matrix_stride)
      : ndNum(matrices),
        nValue(rows),
        dValue(columns),
        srcNdMatrixStride(source_matrix_stride),
        srcDValue(source_row_stride),
        dstNzC0Stride(strip_stride),
        dstNzNStride(row_stride),
        dstNzMatrixStride(matrix_stride) {}
};

// Here a strip is 16 elements wide, whatever their size.
struct Nz2NdParamsFull {
  uint32_t ndNum = 1;
  uint32_t nValue = 0;
  uint32_t dValue = 0;
  uint32_t srcNdMatrixStride = 1;  // In 256 elements.
  uint32_t srcNStride = 0;         // In 16 elements.
  uint32_t dstDStride = 0;         // In elements.
  uint32_t dstNdMatrixStride = 1;  // In elements.

  Nz2NdParamsFull() {}
  Nz2NdParamsFull(uint32_t matrices, uint32_t rows, uint32_t columns, uint32_t source_matrix_stride,
                  uint32_t strip_stride, uint32_t row_stride, uint32_t matrix_stride)
      : ndNum(matrices),
        nValue(rows),
        dValue(columns),
        srcNdMatrixStride(source_matrix_stride),
        srcNStride(strip_stride),
        dstDStride(row_stride),
        dstNdMatrixStride(matrix_stride) {}
};

enum class BlockMode : uint8_t {
  BLOCK_MODE_NORMAL,
  BLOCK_MODE_MATRIX,
  BLOCK_MODE_VECTOR,
  BLOCK_MODE_SMALL_CHANNEL,
  BLOCK_MODE_DEPTHWISE
};
enum class DeqScale : uint8_t { DEQ_NONE, DEQ, VDEQ, DEQ8, VDEQ8, DEQ16, VDEQ16 };

// These apply between L0C and UB, which only older chips connect. Every other copy ignores them.
struct DataCopyEnhancedParams {
  BlockMode blockMode = BlockMode::BLOCK_MODE_NORMAL;
  DeqScale deqScale = DeqScale::DEQ_NONE;
  uint64_t deqValue = 0;
  uint8_t sidStoreMode = 0;
  bool isRelu = false;
  pad_t padMode = PAD_NONE;
  uint64_t padValue = 0;
  uint64_t deqTensorAddr = 0;

  DataCopyEnhancedParams() {}
  DataCopyEnhancedParams(BlockMode mode, DeqScale scaling, uint64_t scale, uint8_t store_mode, bool relu, pad_t padding,
                         uint64_t pad_value)
      : blockMode(mode),
        deqScale(scaling),
        deqValue(scale),
        sidStoreMode(store_mode),
        isRelu(relu),
        padMode(padding),
        padValue(pad_value) {}
};

}  // namespace AscendC

namespace ascend_sim::cube {

void copy_nd_to_nz(const Operand& dst, const Operand& src, const AscendC::Nd2NzParams& params);
void copy_nz_to_nd(const Operand& dst, const Operand& src, const AscendC::Nz2NdParamsFull& params);

}  // namespace ascend_sim::cube

namespace AscendC {

template <class T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Nd2NzParams& params) {
  ascend_sim::cube::copy_nd_to_nz(dst, src, params);
}

template <class T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const Nz2NdParamsFull& params) {
  ascend_sim::cube::copy_nz_to_nd(dst, src, params);
}

// The vendor's library does these two in software, through GM and its Matmul server.

template <class T>
void DataCopy(const LocalTensor<T>&, const LocalTensor<T>&, const Nd2NzParams&) {
  ascend_sim::unsupported("DataCopy from UB to L1");
}

template <class T, class Params>
void DataCopyPad(const LocalTensor<T>&, const LocalTensor<T>&, const Params&, const Nd2NzParams&) {
  ascend_sim::unsupported("DataCopyPad from UB to L1");
}

template <class Destination, class Source>
void DataCopy(const Destination& dst, const Source& src, const DataCopyParams& params,
              const DataCopyEnhancedParams& enhanced) {
  const bool touches_l0c =
      dst.address().space == ascend_sim::Space::L0C || src.address().space == ascend_sim::Space::L0C;
  if (touches_l0c || enhanced.padMode != PAD_NONE) ascend_sim::unsupported("this DataCopy with DataCopyEnhancedParams");
  ascend_sim::vector::copy_blocks(dst, src, params);
}

}  // namespace AscendC
