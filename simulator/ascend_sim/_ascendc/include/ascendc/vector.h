// Tensors, and everything that a vector core can do with them.
#pragma once

#include "constants.h"
#include "data_copy.h"
#include "tensor.h"
#include "traits.h"
