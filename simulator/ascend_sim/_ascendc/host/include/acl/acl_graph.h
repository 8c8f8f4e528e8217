// ACL's graphs, which it calls model running instances. A capture takes in the work of all of its thread's streams.
#pragma once

#include "acl/acl_base.h"
#include "acl/services.h"

using aclmdlRI = void*;

enum aclmdlRICaptureMode {
  ACL_MODEL_RI_CAPTURE_MODE_GLOBAL,
  ACL_MODEL_RI_CAPTURE_MODE_THREAD_LOCAL,
  ACL_MODEL_RI_CAPTURE_MODE_RELAXED,
};

enum aclmdlRICaptureStatus {
  ACL_MODEL_RI_CAPTURE_STATUS_NONE,
  ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE,
  ACL_MODEL_RI_CAPTURE_STATUS_INVALIDATED,
};

// A graph gets its handle here only when its capture ends, so this gives none.
inline aclError aclmdlRICaptureGetInfo(aclrtStream, aclmdlRICaptureStatus* status, aclmdlRI* graph) {
  if (status) *status = ascend_sim_is_capturing() ? ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE : ACL_MODEL_RI_CAPTURE_STATUS_NONE;
  if (graph) *graph = nullptr;
  return ACL_SUCCESS;
}

inline aclError aclmdlRICaptureBegin(aclrtStream, aclmdlRICaptureMode) {
  return ascend_sim_begin_capture() ? ACL_SUCCESS : ACL_ERROR_INVALID_PARAM;
}

inline aclError aclmdlRICaptureEnd(aclrtStream, aclmdlRI* graph) {
  if (graph == nullptr) return ACL_ERROR_INVALID_PARAM;
  *graph = ascend_sim_end_capture();
  return *graph != nullptr ? ACL_SUCCESS : ACL_ERROR_INVALID_PARAM;
}

inline aclError aclmdlRIExecuteAsync(aclmdlRI graph, aclrtStream) {
  return ascend_sim_replay(graph) ? ACL_SUCCESS : ACL_ERROR_INVALID_PARAM;
}

inline aclError aclmdlRIDestroy(aclmdlRI graph) {
  return ascend_sim_destroy_graph(graph) ? ACL_SUCCESS : ACL_ERROR_INVALID_PARAM;
}

// This changes no result, and here it writes no file.
inline aclError aclmdlRIDebugJsonPrint(aclmdlRI, const char*, uint32_t) { return ACL_SUCCESS; }
