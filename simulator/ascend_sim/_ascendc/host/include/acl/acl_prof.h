// The marks that host code sets for the profiler. Nothing is profiled here, so they do nothing.
#pragma once

#include "acl_base.h"

struct aclprofEventAttributes;

inline uint64_t aclprofStr2Id(const char*) { return 0; }
inline aclError aclprofRangePushEx(aclprofEventAttributes*) { return ACL_SUCCESS; }
inline aclError aclprofRangePop() { return ACL_SUCCESS; }
