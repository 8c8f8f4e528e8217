// Forms of other chips and of older releases. Code for the A2 mentions them in functions that it does not call.
#pragma once

#include "cube_fixpipe.h"
#include "cube_load.h"

namespace AscendC {

// Libraries use this form of Fixpipe in the code that they compile for a vector core, which skips it.
template <class T = int32_t>
struct FixpipeParams {
  struct Layout {
    bool nz2ndEn = false;
    uint32_t ndNum = 1;
    uint32_t srcNdStride = 0;
    uint32_t dstNdStride = 0;
    uint32_t originalNSize = 0;
  };
  struct Scaling {
    QuantMode_t quantPre = NoQuant;
    uint64_t deqScalar = 0;
  };

  uint32_t cburstNum = 1;
  uint32_t burstLen = 1;
  uint32_t srcStride = 0;
  uint32_t dstStride = 0;
  Layout nz2ndParams;
  Scaling quantParams;
  bool reluEn = false;
  uint32_t unitFlag = 0;

  FixpipeParams() {}
  FixpipeParams(uint32_t bursts, uint32_t length, uint32_t source_stride, uint32_t stride)
      : cburstNum(bursts), burstLen(length), srcStride(source_stride), dstStride(stride) {}
};

template <class Destination, class T>
void Fixpipe(const Destination&, const LocalTensor<T>&, const FixpipeParams<T>&) {
  if (ascend_sim::on_cube_core()) ascend_sim::unsupported("Fixpipe with FixpipeParams");
}

template <class Destination, class T, class Scales>
void Fixpipe(const Destination& dst, const LocalTensor<T>& src, const Scales&, const FixpipeParams<T>& params) {
  Fixpipe(dst, src, params);
}

struct LoadData2DParamsV2 {
  uint32_t mStartPosition = 0;
  uint32_t kStartPosition = 0;
  uint32_t mStep = 0;
  uint32_t kStep = 0;
  int32_t srcStride = 0;
  uint32_t dstStride = 0;
  bool ifTranspose = false;
  uint32_t sid = 0;
};

// The parameters are deduced, so that a list in braces still means LoadData2DParams.
template <class T, class Source, class Params, std::enable_if_t<std::is_same_v<Params, LoadData2DParamsV2>, int> = 0>
void LoadData(const LocalTensor<T>&, const Source&, const Params&) {
  if (ascend_sim::on_cube_core()) ascend_sim::unsupported("LoadData with LoadData2DParamsV2, which is for later chips");
}

template <class T>
void SetFixPipeConfigImpl(const LocalTensor<T>& scales, bool clear_unit_flags = false) {
  SetFixPipeConfig(scales, clear_unit_flags);
}

}  // namespace AscendC
