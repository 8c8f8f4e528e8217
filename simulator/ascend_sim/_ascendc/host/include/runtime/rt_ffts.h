// The part of CANN's low-level runtime that kernels with cross-core flags need.
#pragma once

#include "acl/acl.h"

typedef int32_t rtError_t;
constexpr rtError_t RT_ERROR_NONE = 0;

// Gives the address that a kernel passes to SetSyncBaseAddr. The simulator does not use it.
inline rtError_t rtGetC2cCtrlAddr(uint64_t* address, uint32_t* length) {
  *address = reinterpret_cast<uint64_t>(ascend_sim::acl::handle());
  *length = 1;
  return RT_ERROR_NONE;
}
