// The tiling structs of the high-level calls. The host fills them in, and a kernel passes them on.
#pragma once

#include <cstdint>

// Each list calls FIELD(type, name) for the fields of one struct. Host code has a class with the same fields.
// clang-format off
#define ASCEND_SIM_FIELDS_OF_TCubeTiling(FIELD)                                                                       \
  FIELD(int32_t, usedCoreNum) FIELD(int32_t, M) FIELD(int32_t, N) FIELD(int32_t, Ka) FIELD(int32_t, Kb)               \
  FIELD(int32_t, singleCoreM) FIELD(int32_t, singleCoreN) FIELD(int32_t, singleCoreK)                                 \
  FIELD(int32_t, baseM) FIELD(int32_t, baseN) FIELD(int32_t, baseK)                                                   \
  FIELD(int32_t, depthA1) FIELD(int32_t, depthB1) FIELD(int32_t, stepM) FIELD(int32_t, stepN)                         \
  FIELD(int32_t, isBias) FIELD(int32_t, transLength) FIELD(int32_t, iterateOrder)                                     \
  FIELD(int32_t, shareMode) FIELD(int32_t, shareL1Size) FIELD(int32_t, shareL0CSize) FIELD(int32_t, shareUbSize)      \
  FIELD(int32_t, batchM) FIELD(int32_t, batchN) FIELD(int32_t, singleBatchM) FIELD(int32_t, singleBatchN)             \
  FIELD(int32_t, stepKa) FIELD(int32_t, stepKb) FIELD(int32_t, depthAL1CacheUB) FIELD(int32_t, depthBL1CacheUB)       \
  FIELD(int32_t, dbL0A) FIELD(int32_t, dbL0B) FIELD(int32_t, dbL0C)                                                   \
  FIELD(int32_t, ALayoutInfoB) FIELD(int32_t, ALayoutInfoS) FIELD(int32_t, ALayoutInfoN)                              \
  FIELD(int32_t, ALayoutInfoG) FIELD(int32_t, ALayoutInfoD)                                                           \
  FIELD(int32_t, BLayoutInfoB) FIELD(int32_t, BLayoutInfoS) FIELD(int32_t, BLayoutInfoN)                              \
  FIELD(int32_t, BLayoutInfoG) FIELD(int32_t, BLayoutInfoD)                                                           \
  FIELD(int32_t, CLayoutInfoB) FIELD(int32_t, CLayoutInfoS1) FIELD(int32_t, CLayoutInfoN)                             \
  FIELD(int32_t, CLayoutInfoG) FIELD(int32_t, CLayoutInfoS2)                                                          \
  FIELD(int32_t, BatchNum) FIELD(int32_t, mxTypePara)

#define ASCEND_SIM_FIELDS_OF_SoftMaxTiling(FIELD)                                                                     \
  FIELD(uint32_t, srcM) FIELD(uint32_t, srcK) FIELD(uint32_t, srcSize)                                                \
  FIELD(uint32_t, outMaxM) FIELD(uint32_t, outMaxK) FIELD(uint32_t, outMaxSize)                                       \
  FIELD(uint32_t, splitM) FIELD(uint32_t, splitK) FIELD(uint32_t, splitSize)                                          \
  FIELD(uint32_t, reduceM) FIELD(uint32_t, reduceK) FIELD(uint32_t, reduceSize)                                       \
  FIELD(uint32_t, rangeM) FIELD(uint32_t, tailM) FIELD(uint32_t, tailSplitSize) FIELD(uint32_t, tailReduceSize)

// The vendor's has more fields. They are not documented, and only its own TopK reads them.
#define ASCEND_SIM_FIELDS_OF_TopkTiling(FIELD) FIELD(int32_t, tmpLocalSize) FIELD(int32_t, allDataSize)
// clang-format on

namespace AscendC {
namespace tiling {

#define ASCEND_SIM_FIELD(type, name) type name = 0;
struct TCubeTiling {
  ASCEND_SIM_FIELDS_OF_TCubeTiling(ASCEND_SIM_FIELD)
};
struct SoftMaxTiling {
  ASCEND_SIM_FIELDS_OF_SoftMaxTiling(ASCEND_SIM_FIELD)
};
struct TopkTiling {
  ASCEND_SIM_FIELDS_OF_TopkTiling(ASCEND_SIM_FIELD)
};
#undef ASCEND_SIM_FIELD

}  // namespace tiling

enum class TopKMode { TOPK_NORMAL, TOPK_NSMALL };

}  // namespace AscendC

using AscendC::tiling::SoftMaxTiling;
using AscendC::tiling::TCubeTiling;
using AscendC::tiling::TopkTiling;
