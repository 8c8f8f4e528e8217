#include "acl/acl.h"
#include "aclrtlaunch_add_step.h"

struct Tiling {
  int32_t index;
};

__global__ __aicpu__ uint32_t prepare(void* tiling) {
  static_cast<Tiling*>(tiling)->index -= 1;
  return 0;
}

// Returns `value` plus a step, from element `number` (counted from 1) of a buffer that has one element.
extern "C" int32_t add_step_on_device(int32_t value, int32_t number) {
  constexpr size_t kWorkspaceBytes = (16 << 20) + sizeof value;
  void* data;
  void* workspace;
  aclrtMalloc(&data, sizeof value, ACL_MEM_MALLOC_HUGE_FIRST);
  aclrtMalloc(&workspace, kWorkspaceBytes, ACL_MEM_MALLOC_HUGE_FIRST);
  aclrtMemcpy(data, sizeof value, &value, sizeof value, ACL_MEMCPY_HOST_TO_DEVICE);
  Tiling tiling{number};
  prepare<<<1, nullptr, nullptr>>>(&tiling, sizeof tiling);
  ACLRT_LAUNCH_KERNEL(add_step)(1, nullptr, data, &tiling, int64_t{2}, workspace);
  aclrtMemcpy(&value, sizeof value, static_cast<char*>(workspace) + (16 << 20), sizeof value, ACL_MEMCPY_DEVICE_TO_HOST);
  aclrtFree(data);
  aclrtFree(workspace);
  return value;
}
