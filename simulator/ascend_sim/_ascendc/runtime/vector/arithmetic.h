// What each elementwise operation computes, on the lanes of one repeat.
#pragma once

#include "ascendc/elementwise.h"
#include "stream.h"

namespace ascend_sim::vector {

// `a` and `b` are the sources; a scalar fills `b`. `result` starts as the destination, if the operation reads that.
void compute(Operation operation, float* result, const float* a, const float* b, uint32_t lanes);
void compute(Operation operation, int64_t* result, const int64_t* a, const int64_t* b, uint32_t lanes, Type type);

// And, Or and Not. These follow which bits are defined, so that they can combine the results of comparisons.
void compute_bits(Operation operation, Register& result, const Register& a, const Register& b, uint32_t size);

// Returns the scale that SetDeqScale has set for conversions from int32_t to half.
float dequantization_scale(const char* call);

}  // namespace ascend_sim::vector
