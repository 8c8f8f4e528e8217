// All that an operator's definition, inference and tiling need. Most of CANN's headers for them stand for this one.
#pragma once

#include "cann/definition.h"
#include "cann/secure_c.h"
#include "cann/tiling_data.h"
