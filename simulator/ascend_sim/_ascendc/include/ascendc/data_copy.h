// DataCopy and DataCopyPad.
//
// Fields are wider here than on the chip. So a value that the chip would cut short is seen, and is reported.
#pragma once

#include "tensor.h"

namespace AscendC {

// A stride is the gap between two bursts. DataCopy counts in blocks of 32 bytes; DataCopyPad as with DataCopyExtParams.
struct DataCopyParams {
  uint32_t blockCount = 1;
  uint32_t blockLen = 0;
  union {
    uint32_t srcStride = 0;
    uint32_t srcGap;
  };
  union {
    uint32_t dstStride = 0;
    uint32_t dstGap;
  };

  DataCopyParams() {}
  DataCopyParams(uint32_t count, uint32_t length, uint32_t source_gap, uint32_t destination_gap)
      : blockCount(count), blockLen(length), srcStride(source_gap), dstStride(destination_gap) {}
};

// The length of a burst is in bytes. A gap is in bytes in GM, and in blocks of 32 bytes on the chip.
struct DataCopyExtParams {
  uint32_t blockCount = 1;
  uint32_t blockLen = 0;
  uint32_t srcStride = 0;
  uint32_t dstStride = 0;
  uint32_t rsv = 0;

  DataCopyExtParams() {}
  DataCopyExtParams(uint32_t count, uint32_t length, uint32_t source_gap, uint32_t destination_gap, uint32_t reserved)
      : blockCount(count), blockLen(length), srcStride(source_gap), dstStride(destination_gap), rsv(reserved) {}
};

template <class T>
struct DataCopyPadExtParams {
  bool isPad = false;
  uint32_t leftPadding = 0;
  uint32_t rightPadding = 0;
  T paddingValue{};

  DataCopyPadExtParams() {}
  DataCopyPadExtParams(bool pad, uint32_t left, uint32_t right, T value)
      : isPad(pad), leftPadding(left), rightPadding(right), paddingValue(value) {}
};

// Here paddingValue holds the bits of an element.
struct DataCopyPadParams {
  bool isPad = false;
  uint32_t leftPadding = 0;
  uint32_t rightPadding = 0;
  uint64_t paddingValue = 0;

  DataCopyPadParams() {}
  DataCopyPadParams(bool pad, uint32_t left, uint32_t right, uint64_t value)
      : isPad(pad), leftPadding(left), rightPadding(right), paddingValue(value) {}
};

struct SliceInfo {
  uint32_t startIndex = 0;
  uint32_t endIndex = 31;
  uint32_t stride = 0;
  uint32_t burstLen = 1;
  uint32_t shapeValue = 0;

  SliceInfo() {}
  SliceInfo(uint32_t start, uint32_t end, uint32_t gap, uint32_t burst, uint32_t size = 0)
      : startIndex(start), endIndex(end), stride(gap), burstLen(burst), shapeValue(size) {}
};

}  // namespace AscendC

namespace ascend_sim::vector {

void copy_elements(const Operand& dst, const Operand& src, uint32_t count);
void copy_blocks(const Operand& dst, const Operand& src, const AscendC::DataCopyParams& params);
void copy_padded(const Operand& dst, const Operand& src, const AscendC::DataCopyExtParams& params,
                 const AscendC::DataCopyPadParams& padding);
void copy_padded(const Operand& dst, const Operand& src, const AscendC::DataCopyParams& params,
                 const AscendC::DataCopyPadParams& padding);
void copy_slices(const Operand& dst, const Operand& src, const AscendC::SliceInfo* dst_slices,
                 const AscendC::SliceInfo* src_slices, uint32_t rank, const AscendC::ShapeInfo& dst_shape,
                 const AscendC::ShapeInfo& src_shape);
void set_pad_value(uint64_t bits);

// Returns the bits of an element, in the low bytes.
template <class T>
uint64_t bits_of(T value) {
  uint64_t bits = 0;
  __builtin_memcpy(&bits, &value, sizeof(T) < 8 ? sizeof(T) : 8);
  return bits;
}

}  // namespace ascend_sim::vector

namespace ascend_sim::cube {

// Copies from L1 to the bias table or to Fixpipe's buffer.
void copy_to_table(const Operand& dst, const Operand& src, const AscendC::DataCopyParams& params);
void copy_to_table(const Operand& dst, const Operand& src, uint32_t count);

}  // namespace ascend_sim::cube

namespace AscendC {

#define ASCEND_SIM_DATA_COPY(Destination, Source)                                                            \
  template <class T>                                                                                         \
  void DataCopy(const Destination<T>& dst, const Source<T>& src, uint32_t count) {                           \
    ascend_sim::vector::copy_elements(dst, src, count);                                                      \
  }                                                                                                          \
  template <class T>                                                                                         \
  void DataCopy(const Destination<T>& dst, const Source<T>& src, const DataCopyParams& params) {             \
    ascend_sim::vector::copy_blocks(dst, src, params);                                                       \
  }                                                                                                          \
  template <class T>                                                                                         \
  void DataCopy(const Destination<T>& dst, const Source<T>& src, const SliceInfo dst_slices[],               \
                const SliceInfo src_slices[], uint32_t rank = 1) {                                           \
    ascend_sim::vector::copy_slices(dst, src, dst_slices, src_slices, rank, dst.shapeInfo_, src.shapeInfo_); \
  }

ASCEND_SIM_DATA_COPY(LocalTensor, GlobalTensor)
ASCEND_SIM_DATA_COPY(GlobalTensor, LocalTensor)
ASCEND_SIM_DATA_COPY(LocalTensor, LocalTensor)
#undef ASCEND_SIM_DATA_COPY

// From L1 to the bias table, a copy may change the type.
template <class T, class U, std::enable_if_t<!std::is_same_v<T, U>, int> = 0>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<U>& src, const DataCopyParams& params) {
  ascend_sim::vector::copy_blocks(dst, src, params);
}

template <class T>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyExtParams& params,
                 const DataCopyPadExtParams<PrimT<T>>& padding) {
  const uint64_t bits = ascend_sim::vector::bits_of(padding.paddingValue);
  ascend_sim::vector::copy_padded(dst, src, params, {padding.isPad, padding.leftPadding, padding.rightPadding, bits});
}

template <class T>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyParams& params,
                 const DataCopyPadParams& padding) {
  ascend_sim::vector::copy_padded(dst, src, params, padding);
}

template <class T>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyExtParams& params) {
  ascend_sim::vector::copy_padded(dst, src, params, {});
}

template <class T>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& params) {
  ascend_sim::vector::copy_padded(dst, src, params, {});
}

template <class T, TPosition = TPosition::MAX>
void SetPadValue(T value) {
  ascend_sim::vector::set_pad_value(ascend_sim::vector::bits_of(value));
}

}  // namespace AscendC
