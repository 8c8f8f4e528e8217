// The 16-bit floats of host code.
#pragma once

#include "ascendc/number_types.h"

namespace op {

using fp16_t = half;
using bfloat16 = bfloat16_t;

}  // namespace op
