// The tilings and the sizes of scratch buffers for the high-level vector calls. The simulated calls need neither.
//
// A `Shape` is a ge::Shape. An `Output` is a plain tiling struct, or the class of that name in `optiling`.
#pragma once

#include "tiling/stand_in.h"

namespace ascend_sim::host {

// Describes a softmax over the last axis that takes all rows at once.
template <class Shape>
SoftMaxTiling softmax_tiling(const Shape& shape, uint32_t element_size) {
  ascend_sim_stand_in_for("softmax");
  const size_t rank = shape.GetDimNum();
  if (rank == 0 || element_size == 0 || shape.GetDim(rank - 1) == 0) return {};
  const uint32_t columns = shape.GetDim(rank - 1);
  const uint32_t rows = shape.GetShapeSize() / columns;
  const uint32_t per_block = 32 / element_size;
  SoftMaxTiling tiling;
  tiling.srcM = tiling.outMaxM = tiling.splitM = tiling.reduceM = rows;
  tiling.srcK = tiling.splitK = columns;
  tiling.outMaxK = tiling.reduceK = per_block;
  tiling.srcSize = tiling.splitSize = rows * columns;
  tiling.outMaxSize = tiling.reduceSize = rows * per_block;
  tiling.rangeM = 1;
  return tiling;
}

// Each row takes floats for its elements, for a block of statistics and for one repeat.
template <class Shape>
uint32_t softmax_scratch(const Shape& shape, uint32_t element_size, bool has_all_rows) {
  const SoftMaxTiling tiling = softmax_tiling(shape, element_size);
  return (has_all_rows ? tiling.srcM : 1) * (tiling.srcK + tiling.reduceK + 64) * sizeof(float);
}

}  // namespace ascend_sim::host

namespace AscendC {

#define ASCEND_SIM_SOFTMAX_SCRATCH(Name)                                          \
  template <class Shape, class... Options>                                        \
  uint32_t Get##Name##MinTmpSize(const Shape& shape, uint32_t size, Options...) { \
    return ascend_sim::host::softmax_scratch(shape, size, false);                 \
  }                                                                               \
  template <class Shape, class... Options>                                        \
  uint32_t Get##Name##MaxTmpSize(const Shape& shape, uint32_t size, Options...) { \
    return ascend_sim::host::softmax_scratch(shape, size, true);                  \
  }

ASCEND_SIM_SOFTMAX_SCRATCH(SoftMax)
ASCEND_SIM_SOFTMAX_SCRATCH(SoftMaxFlashV2)
ASCEND_SIM_SOFTMAX_SCRATCH(SoftMaxGrad)
#undef ASCEND_SIM_SOFTMAX_SCRATCH

template <class Shape, class Output>
void SoftMaxTilingFunc(const Shape& shape, uint32_t size, uint32_t, Output& tiling) {
  ascend_sim::host::hand_over(ascend_sim::host::softmax_tiling(shape, size), tiling);
}

template <class Shape, class Output>
void SoftMaxGradTilingFunc(const Shape& shape, uint32_t size, uint32_t room, Output& tiling, bool = false) {
  SoftMaxTilingFunc(shape, size, room, tiling);
}

template <class Shape, class Output>
void SoftMaxFlashV2TilingFunc(const Shape& shape, uint32_t, uint32_t size_of_statistics, uint32_t room, Output& tiling,
                              bool, bool = false, bool = false) {
  SoftMaxTilingFunc(shape, size_of_statistics, room, tiling);
}

inline bool IsBasicBlockInSoftMax(const SoftMaxTiling& tiling, uint32_t size = 2) {
  return tiling.tailM == 0 && tiling.srcK % 64 == 0 && tiling.srcK * size >= 256 && tiling.srcK < 2048;
}

template <class WithGetters>
auto IsBasicBlockInSoftMax(const WithGetters& tiling, uint32_t size = 2) -> decltype(tiling.get_srcK() == 0) {
  return IsBasicBlockInSoftMax(SoftMaxTiling{.srcK = tiling.get_srcK(), .tailM = tiling.get_tailM()}, size);
}

template <class Shape>
void GetSigmoidMaxMinTmpSize(const Shape& shape, uint32_t size, bool, uint32_t& most, uint32_t& least) {
  ascend_sim_stand_in_for("Sigmoid");
  least = 256;
  most = std::max<uint32_t>(least, shape.GetShapeSize() * size);
}

// These two are exact on the A2 and the A3.
inline uint32_t GetConcatTmpSize(const platform_ascendc::PlatformAscendC&, uint32_t, uint32_t) { return 0; }
inline uint32_t GetSortTmpSize(const platform_ascendc::PlatformAscendC&, uint32_t count, uint32_t) { return 8 * count; }

// It takes two lists of sorted entries for one row, and the row's indices.
inline bool GetTopKMaxMinTmpSize(const platform_ascendc::PlatformAscendC&, int32_t columns, int32_t rows, bool, bool,
                                 TopKMode mode, bool, uint32_t, uint32_t& most, uint32_t& least) {
  ascend_sim_stand_in_for("TopK");
  most = least = (mode == TopKMode::TOPK_NSMALL ? rows : 1) * columns * (2 * 8 + 4);
  return true;
}

template <class Output>
bool TopKTilingFunc(const platform_ascendc::PlatformAscendC&, int32_t columns, int32_t rows, int32_t, uint32_t, bool,
                    TopKMode, bool, Output& tiling) {
  ascend_sim_stand_in_for("TopK");
  ascend_sim::host::hand_over(TopkTiling{.allDataSize = rows * columns}, tiling);
  return true;
}

}  // namespace AscendC
