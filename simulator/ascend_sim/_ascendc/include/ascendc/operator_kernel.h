// What CANN's build gives the kernel of an operator: the names of types, the tiling key and the tiling data.
//
// The build first preprocesses a kernel with ASCEND_SIM_SURVEY, to list its keys and its structs.
// It then compiles one variant for each key that is launched, with TILING_KEY_VAR set to that key.
#pragma once

#include "kernel_operator.h"

// These are macros, because kernels compare them with ORIG_DTYPE_X and FORMAT_X in `#if`.
#define DT_FLOAT 0
#define DT_FLOAT16 1
#define DT_INT8 2
#define DT_INT32 3
#define DT_UINT8 4
#define DT_INT16 6
#define DT_UINT16 7
#define DT_UINT32 8
#define DT_INT64 9
#define DT_UINT64 10
#define DT_DOUBLE 11
#define DT_BOOL 12
#define DT_COMPLEX64 16
#define DT_COMPLEX128 17
#define DT_BF16 27
#define DT_UNDEFINED 28
#define DT_INT4 29
#define DT_HIFLOAT8 34
#define DT_FLOAT8_E5M2 35
#define DT_FLOAT8_E4M3FN 36
#define DT_FLOAT8_E8M0 37
#define DT_FLOAT4_E2M1 40
#define DT_FLOAT4_E1M2 41

#define FORMAT_NCHW 0
#define FORMAT_NHWC 1
#define FORMAT_ND 2
#define FORMAT_NC1HWC0 3
#define FORMAT_FRACTAL_Z 4
#define FORMAT_NDHWC 27
#define FORMAT_FRACTAL_NZ 29
#define FORMAT_NCDHW 30
#define FORMAT_NCL 47

#undef TILING_KEY_IS
#undef KERNEL_TASK_TYPE
#undef KERNEL_TASK_TYPE_DEFAULT

#define TILING_KEY_IS(key) (TILING_KEY_VAR == (key))
#define TILING_KEY_LIST(first, second) (TILING_KEY_IS(first) || TILING_KEY_IS(second))

// In the survey these stay in the text, where operators/survey.py reads them.
#ifndef ASCEND_SIM_SURVEY
#define KERNEL_TASK_TYPE(key, type)
#define KERNEL_TASK_TYPE_DEFAULT(type)
#define REGISTER_TILING_DEFAULT(type)
#define REGISTER_TILING_FOR_TILINGKEY(condition, type)
#define REGISTER_NONE_TILING
#endif

#define __tiling_data_ptr__

#define GET_TILING_DATA_WITH_STRUCT(type, name, tiling) \
  type name;                                            \
  __builtin_memcpy(&name, tiling, sizeof(name));

#define GET_TILING_DATA(name, tiling) GET_TILING_DATA_WITH_STRUCT(ASCEND_SIM_TILING_STRUCT, name, tiling)

#define GET_TILING_DATA_MEMBER(type, member, name, tiling) \
  GET_TILING_DATA_WITH_STRUCT(decltype(type::member), name, &reinterpret_cast<const type*>(tiling)->member)

#define GET_TILING_DATA_PTR_WITH_STRUCT(type, name, tiling) const type* name = reinterpret_cast<const type*>(tiling);

#define COPY_TILING_WITH_STRUCT(type, source, name)       \
  GET_TILING_DATA_WITH_STRUCT(type, name##_copy, &source) \
  const type* name = &name##_copy;

#define COPY_TILING_WITH_ARRAY(type, count, source, name)     \
  type name##_copy[count];                                    \
  __builtin_memcpy(name##_copy, source, sizeof(name##_copy)); \
  const auto* name = &name##_copy;
