// The high-level softmax calls, for rows in the ND format. They compute their result, and do not need their tiling.
#pragma once

#include "library_tilings.h"
#include "tensor.h"

namespace AscendC {

// The rows and columns of the source: as stored, and without padding.
struct SoftMaxShapeInfo {
  uint32_t srcM = 0;
  uint32_t srcK = 0;
  uint32_t oriSrcM = 0;
  uint32_t oriSrcK = 0;
};

enum class SoftmaxMode : uint8_t { SOFTMAX_NORMAL, SOFTMAX_OUTPUT_WITHOUT_BRC };

struct SoftmaxConfig {
  bool isCheckTiling = true;
  uint32_t oriSrcM = 0;
  uint32_t oriSrcK = 0;
  SoftmaxMode mode = SoftmaxMode::SOFTMAX_NORMAL;
};

inline constexpr SoftmaxConfig SOFTMAX_DEFAULT_CFG;

}  // namespace AscendC

namespace ascend_sim::vector {

// The arguments of a softmax call. An operand that the call does not have stays empty.
struct Softmax {
  enum class Kind : uint8_t { Whole, FromStatistics, FlashFirst, FlashUpdate };

  Kind kind;
  bool is_basic_block;
  bool is_nz;
  const AscendC::SoftmaxConfig& config;
  const AscendC::SoftMaxShapeInfo& shape;
  const AscendC::ShapeInfo& shape_of_source;
  Operand dst, src, scratch;
  Operand sum, max, correction;
  Operand earlier_sum, earlier_max;
};

void softmax(const Softmax& call);

// The arguments of SoftmaxGrad. With `gives_sums`, the result is only each row's sum of `grad` times `src`.
struct SoftmaxGradient {
  bool gives_sums;
  bool is_basic_block;
  bool is_nz;
  const AscendC::SoftMaxShapeInfo& shape;
  const AscendC::ShapeInfo& shape_of_source;
  Operand dst, grad, src, scratch;
};

void softmax_gradient(const SoftmaxGradient& call);
bool replace_rows(const Operand& rows, const Operand& maxima, bool has_one_maximum_per_row, uint32_t sought_bits,
                  float replacement, const AscendC::SoftMaxShapeInfo& shape);

}  // namespace ascend_sim::vector

namespace AscendC {

#define ASCEND_SIM_SOFTMAX_OPTIONS                                                    \
  bool isReuseSource = false, bool isBasicBlock = false, bool isDataFormatNZ = false, \
       const SoftmaxConfig &config = SOFTMAX_DEFAULT_CFG
#define ASCEND_SIM_SOFTMAX(kind, ...)             \
  using Kind = ascend_sim::vector::Softmax::Kind; \
  ascend_sim::vector::softmax(                    \
      {kind, isBasicBlock, isDataFormatNZ, config, shape, src.shapeInfo_, dst, src, __VA_ARGS__})

// S is the type of the sums and maxima.

template <class T, ASCEND_SIM_SOFTMAX_OPTIONS, class S>
void SoftMax(const LocalTensor<T>& dst, const LocalTensor<S>& sum, const LocalTensor<S>& max, const LocalTensor<T>& src,
             const LocalTensor<uint8_t>& scratch, const SoftMaxTiling&, const SoftMaxShapeInfo& shape = {}) {
  ASCEND_SIM_SOFTMAX(Kind::Whole, scratch, sum, max);
}

template <class T, ASCEND_SIM_SOFTMAX_OPTIONS, class S>
void SoftMax(const LocalTensor<T>& dst, const LocalTensor<S>& sum, const LocalTensor<S>& max, const LocalTensor<T>& src,
             const SoftMaxTiling&, const SoftMaxShapeInfo& shape = {}) {
  ASCEND_SIM_SOFTMAX(Kind::Whole, {}, sum, max);
}

template <class T, bool isReuseSource = false, bool isBasicBlock = false,
          const SoftmaxConfig& config = SOFTMAX_DEFAULT_CFG>
void SoftMax(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& scratch,
             const SoftMaxTiling&, const SoftMaxShapeInfo& shape = {}) {
  constexpr bool isDataFormatNZ = false;
  ASCEND_SIM_SOFTMAX(Kind::Whole, scratch);
}

template <class T, bool isReuseSource = false, bool isBasicBlock = false,
          const SoftmaxConfig& config = SOFTMAX_DEFAULT_CFG>
void SoftMax(const LocalTensor<T>& dst, const LocalTensor<T>& src, const SoftMaxTiling&,
             const SoftMaxShapeInfo& shape = {}) {
  constexpr bool isDataFormatNZ = false;
  ASCEND_SIM_SOFTMAX(Kind::Whole, {});
}

template <class T, ASCEND_SIM_SOFTMAX_OPTIONS, class S>
void SimpleSoftMax(const LocalTensor<T>& dst, const LocalTensor<S>& sum, const LocalTensor<S>& max,
                   const LocalTensor<T>& src, const LocalTensor<uint8_t>& scratch, const SoftMaxTiling&,
                   const SoftMaxShapeInfo& shape = {}) {
  ASCEND_SIM_SOFTMAX(Kind::FromStatistics, scratch, {}, {}, {}, sum, max);
}

template <class T, ASCEND_SIM_SOFTMAX_OPTIONS, class S>
void SimpleSoftMax(const LocalTensor<T>& dst, const LocalTensor<S>& sum, const LocalTensor<S>& max,
                   const LocalTensor<T>& src, const SoftMaxTiling&, const SoftMaxShapeInfo& shape = {}) {
  ASCEND_SIM_SOFTMAX(Kind::FromStatistics, {}, {}, {}, {}, sum, max);
}

template <class T, bool isUpdate = false, ASCEND_SIM_SOFTMAX_OPTIONS, class S>
void SoftmaxFlashV2(const LocalTensor<T>& dst, const LocalTensor<S>& sum, const LocalTensor<S>& max,
                    const LocalTensor<T>& src, const LocalTensor<T>& correction, const LocalTensor<S>& earlier_sum,
                    const LocalTensor<S>& earlier_max, const LocalTensor<uint8_t>& scratch, const SoftMaxTiling&,
                    const SoftMaxShapeInfo& shape = {}) {
  ASCEND_SIM_SOFTMAX(isUpdate ? Kind::FlashUpdate : Kind::FlashFirst, scratch, sum, max, correction, earlier_sum,
                     earlier_max);
}

template <class T, bool isUpdate = false, ASCEND_SIM_SOFTMAX_OPTIONS, class S>
void SoftmaxFlashV2(const LocalTensor<T>& dst, const LocalTensor<S>& sum, const LocalTensor<S>& max,
                    const LocalTensor<T>& src, const LocalTensor<T>& correction, const LocalTensor<S>& earlier_sum,
                    const LocalTensor<S>& earlier_max, const SoftMaxTiling&, const SoftMaxShapeInfo& shape = {}) {
  ASCEND_SIM_SOFTMAX(isUpdate ? Kind::FlashUpdate : Kind::FlashFirst, {}, sum, max, correction, earlier_sum,
                     earlier_max);
}

#undef ASCEND_SIM_SOFTMAX_OPTIONS
#undef ASCEND_SIM_SOFTMAX

template <class T, bool isReuseSource = false, bool isDataFormatNZ = false>
void SoftmaxGrad(const LocalTensor<T>& dst, const LocalTensor<T>& grad, const LocalTensor<T>& src,
                 const LocalTensor<uint8_t>& scratch, const SoftMaxTiling&, bool is_front = false,
                 const SoftMaxShapeInfo& shape = {}) {
  ascend_sim::vector::softmax_gradient(
      {is_front, false, isDataFormatNZ, shape, src.shapeInfo_, dst, grad, src, scratch});
}

template <class T, bool isReuseSource = false, bool isDataFormatNZ = false>
void SoftmaxGrad(const LocalTensor<T>& dst, const LocalTensor<T>& grad, const LocalTensor<T>& src, const SoftMaxTiling&,
                 bool is_front = false, const SoftMaxShapeInfo& shape = {}) {
  ascend_sim::vector::softmax_gradient({is_front, false, isDataFormatNZ, shape, src.shapeInfo_, dst, grad, src});
}

template <class T, bool isBasicBlock = false, bool isDataFormatNZ = false>
void SoftmaxGradFront(const LocalTensor<T>& dst, const LocalTensor<T>& grad, const LocalTensor<T>& src,
                      const LocalTensor<uint8_t>& scratch, const SoftMaxTiling&, const SoftMaxShapeInfo& shape = {}) {
  ascend_sim::vector::softmax_gradient(
      {true, isBasicBlock, isDataFormatNZ, shape, src.shapeInfo_, dst, grad, src, scratch});
}

template <class T, bool isBasicBlock = false, bool isDataFormatNZ = false>
void SoftmaxGradFront(const LocalTensor<T>& dst, const LocalTensor<T>& grad, const LocalTensor<T>& src,
                      const SoftMaxTiling&, const SoftMaxShapeInfo& shape = {}) {
  ascend_sim::vector::softmax_gradient({true, isBasicBlock, isDataFormatNZ, shape, src.shapeInfo_, dst, grad, src});
}

// Fills each row whose maximum has the bits `from`, and says whether there was one.
template <class T, class Maximum, bool isDataFormatNZ = false, uint8_t stepSizeMode = 0>
bool AdjustSoftMaxRes(const LocalTensor<T>& rows, const LocalTensor<Maximum>& maxima, uint32_t from, PrimT<T> to,
                      const SoftMaxShapeInfo& shape) {
  if (isDataFormatNZ) ascend_sim::unsupported("AdjustSoftMaxRes in the NZ format");
  return ascend_sim::vector::replace_rows(rows, maxima, stepSizeMode != 0, from, to, shape);
}

// A shape as rows of its last axis.
struct LastAxisShapeND {
  uint32_t m;
  uint32_t k;

  static LastAxisShapeND of(const uint32_t sizes[], uint32_t rank) {
    if (rank == 0) ascend_sim::stop(ascend_sim::Fault::BadParameter, "This tensor has no shape. Call SetShapeInfo.");
    LastAxisShapeND rows = {1, sizes[rank - 1]};
    for (uint32_t axis = 0; axis + 1 < rank; ++axis) rows.m *= sizes[axis];
    return rows;
  }
};

inline LastAxisShapeND GetLastAxisShapeND(const ShapeInfo& info) {
  return LastAxisShapeND::of(info.shape, info.shapeDim);
}

inline LastAxisShapeND GetLastAxisOriginShapeND(const ShapeInfo& info) {
  return LastAxisShapeND::of(info.originalShape, info.originalShapeDim);
}

// Gives only the shape. How the vendor splits the rows does not change the result.
constexpr SoftMaxTiling SoftMaxFlashV2TilingFunc(const SoftMaxShapeInfo& shape, uint32_t, uint32_t, uint32_t,
                                                 bool = false, bool = false, bool = false, bool = false) {
  return {shape.srcM, shape.srcK, shape.srcM * shape.srcK};
}

template <class... Arguments>
constexpr SoftMaxTiling SoftMaxFlashV2TilingFuncImpl(uint32_t rows, uint32_t width, Arguments... arguments) {
  return SoftMaxFlashV2TilingFunc({rows, width, rows, width}, arguments...);
}

}  // namespace AscendC
