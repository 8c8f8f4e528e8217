// Copies of a result from L0C to GM or L1. On the way they can change its type and its layout, and apply ReLU.
#pragma once

#include "data_copy.h"

// The modes from QF322F32_PRE on belong to later chips.
enum QuantMode_t {
  NoQuant,
  F322F16,
  F322BF16,
  DEQF16,
  VDEQF16,
  QF322B8_PRE,
  VQF322B8_PRE,
  REQ8,
  VREQ8,
  QF322F32_PRE,
  VQF322F32_PRE,
  QF322F16_PRE,
  VQF322F16_PRE,
  QF322BF16_PRE,
  VQF322BF16_PRE,
  QS322BF16_PRE,
  VQS322BF16_PRE,
};

namespace AscendC {

using ::QuantMode_t;

enum class CO2Layout : uint8_t { NZ, ROW_MAJOR, COLUMN_MAJOR };

struct FixpipeConfig {
  CO2Layout format;
  bool isToUB = false;
};
inline constexpr FixpipeConfig CFG_NZ = {CO2Layout::NZ};
inline constexpr FixpipeConfig CFG_ROW_MAJOR = {CO2Layout::ROW_MAJOR};
inline constexpr FixpipeConfig CFG_COLUMN_MAJOR = {CO2Layout::COLUMN_MAJOR};

struct FixpipeParamsV220 {
  uint32_t nSize = 0;
  uint32_t mSize = 0;
  uint32_t srcStride = 0;  // In rows of 16 elements.
  uint32_t dstStride = 0;  // In elements for a row-major result, and in blocks of 32 bytes for NZ.
  bool reluEn = false;
  QuantMode_t quantPre = NoQuant;
  uint64_t deqScalar = 0;
  uint32_t ndNum = 1;
  uint32_t srcNdStride = 0;  // In fractals of 1,024 bytes.
  uint32_t dstNdStride = 0;  // In elements.
  uint32_t unitFlag = 0;
  bool isChannelSplit = false;

  FixpipeParamsV220() {}
  FixpipeParamsV220(uint32_t columns, uint32_t rows, uint32_t source_stride, uint32_t stride, bool relu,
                    QuantMode_t mode = NoQuant, uint64_t scale = 0, uint32_t matrices = 1,
                    uint32_t source_matrix_stride = 0, uint32_t matrix_stride = 0, uint32_t unit_flag = 0,
                    bool split = false)
      : nSize(columns),
        mSize(rows),
        srcStride(source_stride),
        dstStride(stride),
        reluEn(relu),
        quantPre(mode),
        deqScalar(scale),
        ndNum(matrices),
        srcNdStride(source_matrix_stride),
        dstNdStride(matrix_stride),
        unitFlag(unit_flag),
        isChannelSplit(split) {}
};
using FixpipeParamsM300 = FixpipeParamsV220;

// The same copy, but its scales and its count of matrices come from earlier calls.
struct DataCopyCO12DstParams {
  uint32_t nSize = 0;
  uint32_t mSize = 0;
  uint32_t dstStride = 0;
  uint32_t srcStride = 0;
  QuantMode_t quantPre = NoQuant;
  uint32_t reluPre = 0;
  bool channelSplit = false;
  bool nz2ndEn = false;
  uint32_t unitFlag = 0;
  uint32_t sid = 0;
  uint32_t clipReluPre = 0;
  uint32_t eltWiseOp = 0;

  DataCopyCO12DstParams() {}
  DataCopyCO12DstParams(uint32_t columns, uint32_t rows, uint32_t stride, uint32_t source_stride, QuantMode_t mode,
                        uint32_t relu, bool split, bool row_major)
      : nSize(columns),
        mSize(rows),
        dstStride(stride),
        srcStride(source_stride),
        quantPre(mode),
        reluPre(relu),
        channelSplit(split),
        nz2ndEn(row_major) {}
};

}  // namespace AscendC

namespace ascend_sim::cube {

// `scales` has a scale for each column, in L1. It is empty if the call has none.
void fixpipe(const Operand& dst, const Operand& src, const Operand& scales, const AscendC::FixpipeParamsV220& params,
             AscendC::CO2Layout layout);
void copy_result(const Operand& dst, const Operand& src, const AscendC::DataCopyCO12DstParams& params);
void set_result_matrices(uint32_t count, uint32_t source_stride, uint32_t stride);
void set_result_scale(uint64_t scale);
void set_result_scales(const Operand& scales, bool clear_unit_flags);

}  // namespace ascend_sim::cube

namespace AscendC {

#define ASCEND_SIM_RESULT_COPIES(Destination)                                                                \
  template <class T, class U, const FixpipeConfig& config = CFG_ROW_MAJOR>                                   \
  void Fixpipe(const Destination<T>& dst, const LocalTensor<U>& src, const FixpipeParamsV220& params) {      \
    ascend_sim::cube::fixpipe(dst, src, {}, params, config.format);                                          \
  }                                                                                                          \
  template <class T, class U, const FixpipeConfig& config = CFG_ROW_MAJOR, class S = uint64_t>               \
  void Fixpipe(const Destination<T>& dst, const LocalTensor<U>& src, const LocalTensor<S>& scales,           \
               const FixpipeParamsV220& params) {                                                            \
    ascend_sim::cube::fixpipe(dst, src, scales, params, config.format);                                      \
  }                                                                                                          \
  template <class T, class U>                                                                                \
  void DataCopy(const Destination<T>& dst, const LocalTensor<U>& src, const DataCopyCO12DstParams& params) { \
    ascend_sim::cube::copy_result(dst, src, params);                                                         \
  }

ASCEND_SIM_RESULT_COPIES(GlobalTensor)
ASCEND_SIM_RESULT_COPIES(LocalTensor)
#undef ASCEND_SIM_RESULT_COPIES

inline void SetFixpipeNz2ndFlag(uint32_t count, uint32_t source_stride, uint32_t stride) {
  ascend_sim::cube::set_result_matrices(count, source_stride, stride);
}

// The same settings, packed into 16 bits each.
inline void SetNdParaImpl(uint64_t packed) {
  SetFixpipeNz2ndFlag(packed & 0xffff, packed >> 16 & 0xffff, packed >> 32 & 0xffff);
}

inline void SetFixpipePreQuantFlag(uint64_t scale) { ascend_sim::cube::set_result_scale(scale); }

template <class T, bool for_relu = false>
void SetFixPipeConfig(const LocalTensor<T>& scales, bool clear_unit_flags = false) {
  if (for_relu) ascend_sim::unsupported("SetFixPipeConfig with slopes for ReLU");
  ascend_sim::cube::set_result_scales(scales, clear_unit_flags);
}

// The first tensor is reserved, and has no effect.
template <class T>
void SetFixPipeConfig(const LocalTensor<T>&, const LocalTensor<T>& scales, bool clear_unit_flags = false) {
  ascend_sim::cube::set_result_scales(scales, clear_unit_flags);
}

}  // namespace AscendC
