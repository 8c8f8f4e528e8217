#include "acl/acl.h"

__aicore__ int32_t doubled(int32_t value);  // It is in doubled.cpp.

__global__ __vector__ void double_in_place(__gm__ int32_t* data) { *data = doubled(*data); }

static bool is_capturing() {
  aclmdlRICaptureStatus status;
  aclmdlRICaptureGetInfo(nullptr, &status, nullptr);
  return status == ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE;
}

// Captures one launch, and replays it. Returns the result, or -1 if ACL answers wrongly.
extern "C" int32_t double_by_graph(int32_t value, int32_t replays) {
  void* data;
  aclrtMalloc(&data, sizeof value, ACL_MEM_MALLOC_HUGE_FIRST);
  aclrtMemcpy(data, sizeof value, &value, sizeof value, ACL_MEMCPY_HOST_TO_DEVICE);

  aclmdlRI graph;
  if (aclmdlRICaptureEnd(nullptr, &graph) == ACL_SUCCESS) return -1;
  if (is_capturing()) return -1;
  aclmdlRICaptureBegin(nullptr, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL);
  if (!is_capturing()) return -1;
  double_in_place<<<1, nullptr, nullptr>>>(static_cast<int32_t*>(data));
  aclmdlRICaptureEnd(nullptr, &graph);
  for (int32_t replay = 0; replay < replays; ++replay) aclmdlRIExecuteAsync(graph, nullptr);
  aclmdlRIDestroy(graph);
  if (aclmdlRIExecuteAsync(graph, nullptr) == ACL_SUCCESS) return -1;

  aclrtMemcpy(&value, sizeof value, data, sizeof value, ACL_MEMCPY_DEVICE_TO_HOST);
  aclrtFree(data);
  return value;
}
