// The host's side of the high-level calls. CANN's tiling_api.h stands for this header.
#pragma once

#include "tiling/matmul.h"
#include "tiling/vector_calls.h"
