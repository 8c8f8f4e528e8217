// Tensors, and everything that a vector core can do with them.
#pragma once

#include "cast.h"
#include "compare.h"
#include "constants.h"
#include "data_copy.h"
#include "debug.h"
#include "elementwise.h"
#include "high_level.h"
#include "masks.h"
#include "missing_vector_calls.h"
#include "rearrange.h"
#include "reduce.h"
#include "scalar.h"
#include "softmax.h"
#include "sort.h"
#include "tensor.h"
#include "traits.h"
