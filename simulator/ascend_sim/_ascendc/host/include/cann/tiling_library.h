// The host's side of the high-level calls. A function that is only declared makes a call of it inconclusive.
#pragma once

#include "cann/operator.h"

namespace AscendC {

constexpr int32_t BLOCK_CUBE = 16;

}  // namespace AscendC
