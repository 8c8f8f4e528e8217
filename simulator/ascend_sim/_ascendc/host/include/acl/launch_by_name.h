// ACLRT_LAUNCH_KERNEL. Each generated header aclrtlaunch_NAME.h includes this one.
#pragma once

#include "acl/acl.h"

#ifndef ACLRT_LAUNCH_KERNEL
#define ACLRT_LAUNCH_KERNEL(name) aclrtlaunch_##name
#endif
