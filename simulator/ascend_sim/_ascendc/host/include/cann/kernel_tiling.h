// The header that a plain tiling struct includes, on the host as well as in the kernel.
#pragma once

#ifdef __CCE_AICORE__
#include "ascendc/matmul.h"
#else
#include <cstdint>

namespace AscendC::tiling {}
#endif
