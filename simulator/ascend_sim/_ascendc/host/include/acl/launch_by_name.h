// ACLRT_LAUNCH_KERNEL. The build makes each header aclrtlaunch_NAME.h from ASCEND_SIM_DECLARE_LAUNCH.
#pragma once

#include "acl/acl.h"

#ifndef ACLRT_LAUNCH_KERNEL
#define ACLRT_LAUNCH_KERNEL(name) aclrtlaunch_##name
#endif

// The host does not see the kernel's parameters, so the arguments are converted at the launch.
// For a core, ASCEND_SIM_UNIT is not defined and the function is never called.
#ifdef __CCE_AICORE__
#define ASCEND_SIM_DECLARE_LAUNCH(name) \
  template <class... Arguments>         \
  uint32_t aclrtlaunch_##name(uint32_t blocks, aclrtStream stream, Arguments... arguments);
#else
#define ASCEND_SIM_DECLARE_LAUNCH(name)                                                             \
  template <class... Arguments>                                                                     \
  static uint32_t aclrtlaunch_##name(uint32_t blocks, aclrtStream stream, Arguments... arguments) { \
    ::ascend_sim::entry::stage(ASCEND_SIM_UNIT, #name, arguments...);                               \
    ::ascend_sim::entry::fire(blocks, stream);                                                      \
    return ACL_SUCCESS;                                                                             \
  }
#endif
