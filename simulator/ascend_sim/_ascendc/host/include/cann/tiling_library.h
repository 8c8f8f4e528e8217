// The host's side of the high-level calls, with the tiling classes that an operator can nest in its own.
#pragma once

#include "cann/operator.h"
#include "tiling/libraries.h"

namespace AscendC {

constexpr int32_t BLOCK_CUBE = 16;

}  // namespace AscendC

namespace optiling {

#define ASCEND_SIM_TILING_CLASS(Name) \
  BEGIN_TILING_DATA_DEF(Name)         \
  ASCEND_SIM_FIELDS_OF_##Name(TILING_DATA_FIELD_DEF) END_TILING_DATA_DEF

ASCEND_SIM_TILING_CLASS(TCubeTiling)
ASCEND_SIM_TILING_CLASS(SoftMaxTiling)
ASCEND_SIM_TILING_CLASS(TopkTiling)
#undef ASCEND_SIM_TILING_CLASS

}  // namespace optiling
