// ACL's runtime for the simulator. There is one device, and its work is done when a call returns.
#pragma once

// The real header is C, so projects may include it inside `extern "C"`.
extern "C++" {

#include <stdlib.h>
#include <string.h>

#include <mutex>
#include <set>
#include <vector>

#include "acl/acl_base.h"
#include "acl/acl_graph.h"
#include "acl/acl_virtual_memory.h"
#include "acl/services.h"

// The device ----------------------------------------------------------------------------------------------------------

enum aclDeviceInfo {
  ACL_DEVICE_INFO_UNDEFINED = -1,
  ACL_DEVICE_INFO_AI_CORE_NUM = 0,
  ACL_DEVICE_INFO_VECTOR_CORE_NUM = 1,
};

enum aclrtDevAttr {
  ACL_DEV_ATTR_AICORE_CORE_NUM = 101,
  ACL_DEV_ATTR_CUBE_CORE_NUM = 102,
  ACL_DEV_ATTR_VECTOR_CORE_NUM = 201,
};

namespace ascend_sim::acl {

template <class T, class Value>
aclError give(T* result, Value value) {
  if (result == nullptr) return ACL_ERROR_INVALID_PARAM;
  *result = value;
  return ACL_SUCCESS;
}

inline aclError wait(const char* call) {
  ascend_sim_wait(call);
  return ACL_SUCCESS;
}

// A stream, an event or a context. It must only differ from null.
inline void* handle() {
  static char object;
  return &object;
}

}  // namespace ascend_sim::acl

inline aclError aclInit(const char*) { return ACL_SUCCESS; }
inline aclError aclFinalize() { return ACL_SUCCESS; }
inline aclError aclrtSetDevice(int32_t) { return ACL_SUCCESS; }
inline aclError aclrtResetDevice(int32_t) { return ACL_SUCCESS; }
inline aclError aclrtGetDevice(int32_t* device) { return ascend_sim::acl::give(device, 0); }
inline aclError aclrtGetDeviceCount(uint32_t* count) { return ascend_sim::acl::give(count, 1); }
inline const char* aclrtGetSocName() { return ascend_sim_soc_name(); }
inline const char* aclGetRecentErrMsg() { return ascend_sim_recent_error(); }

// The fault of a kernel is raised in Python, so no error is left to ask for.
enum aclrtLastErrLevel { ACL_RT_THREAD_LEVEL };
inline aclError aclrtGetLastError(aclrtLastErrLevel) { return ACL_SUCCESS; }

inline aclError aclGetDeviceCapability(uint32_t, aclDeviceInfo info, int64_t* value) {
  return ascend_sim::acl::give(value, ascend_sim_cube_cores() * (info == ACL_DEVICE_INFO_VECTOR_CORE_NUM ? 2 : 1));
}

inline aclError aclrtGetDeviceInfo(uint32_t, aclrtDevAttr attribute, int64_t* value) {
  return ascend_sim::acl::give(value, ascend_sim_cube_cores() * (attribute == ACL_DEV_ATTR_VECTOR_CORE_NUM ? 2 : 1));
}

// A kernel only passes this address on to the hardware.
inline aclError aclrtGetHardwareSyncAddr(void** address) {
  return ascend_sim::acl::give(address, ascend_sim::acl::handle());
}

// Contexts, streams and events ----------------------------------------------------------------------------------------

constexpr uint32_t ACL_EVENT_SYNC = 1;

inline aclError aclrtCreateContext(aclrtContext* context, int32_t) {
  return ascend_sim::acl::give(context, ascend_sim::acl::handle());
}
inline aclError aclrtGetCurrentContext(aclrtContext* context) { return aclrtCreateContext(context, 0); }
inline aclError aclrtSetCurrentContext(aclrtContext) { return ACL_SUCCESS; }
inline aclError aclrtDestroyContext(aclrtContext) { return ACL_SUCCESS; }

inline aclError aclrtCreateStream(aclrtStream* stream) {
  return ascend_sim::acl::give(stream, ascend_sim::acl::handle());
}
inline aclError aclrtDestroyStream(aclrtStream) { return ACL_SUCCESS; }
inline aclError aclrtSynchronizeStream(aclrtStream) { return ascend_sim::acl::wait(__func__); }
inline aclError aclrtSynchronizeStreamWithTimeout(aclrtStream, int32_t) { return ascend_sim::acl::wait(__func__); }
inline aclError aclrtSynchronizeDevice() { return ascend_sim::acl::wait(__func__); }

inline aclError aclrtCreateEvent(aclrtEvent* event) { return ascend_sim::acl::give(event, ascend_sim::acl::handle()); }
inline aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t) { return aclrtCreateEvent(event); }
inline aclError aclrtDestroyEvent(aclrtEvent) { return ACL_SUCCESS; }
inline aclError aclrtRecordEvent(aclrtEvent, aclrtStream) { return ACL_SUCCESS; }
inline aclError aclrtSynchronizeEvent(aclrtEvent) { return ascend_sim::acl::wait(__func__); }
inline aclError aclrtStreamWaitEvent(aclrtStream, aclrtEvent) { return ACL_SUCCESS; }

inline aclError aclrtLaunchHostFunc(aclrtStream, void (*function)(void*), void* argument) {
  function(argument);
  return ACL_SUCCESS;
}

// Memory --------------------------------------------------------------------------------------------------------------

enum aclrtMemMallocPolicy { ACL_MEM_MALLOC_HUGE_FIRST, ACL_MEM_MALLOC_HUGE_ONLY, ACL_MEM_MALLOC_NORMAL_ONLY };

enum aclrtMemcpyKind {
  ACL_MEMCPY_HOST_TO_HOST,
  ACL_MEMCPY_HOST_TO_DEVICE,
  ACL_MEMCPY_DEVICE_TO_HOST,
  ACL_MEMCPY_DEVICE_TO_DEVICE,
  ACL_MEMCPY_DEFAULT,
};

inline aclError aclrtMalloc(void** address, size_t bytes, aclrtMemMallocPolicy) {
  return bytes ? ascend_sim::acl::give(address, ascend_sim_allocate(bytes)) : ACL_ERROR_INVALID_PARAM;
}

inline aclError aclrtFree(void* address) { return ascend_sim_free(address) ? ACL_SUCCESS : ACL_ERROR_INVALID_PARAM; }

namespace ascend_sim::acl {

// ACL refuses to free what it did not allocate, and programs that try it go on.
struct HostBlocks {
  std::mutex mutex;
  std::set<void*> addresses;
};
inline HostBlocks host_blocks;

}  // namespace ascend_sim::acl

inline aclError aclrtMallocHost(void** address, size_t bytes) {
  if (bytes == 0 || address == nullptr) return ACL_ERROR_INVALID_PARAM;
  const std::lock_guard lock(ascend_sim::acl::host_blocks.mutex);
  *address = calloc(bytes, 1);
  ascend_sim::acl::host_blocks.addresses.insert(*address);
  return ACL_SUCCESS;
}

inline aclError aclrtFreeHost(void* address) {
  const std::lock_guard lock(ascend_sim::acl::host_blocks.mutex);
  if (ascend_sim::acl::host_blocks.addresses.erase(address) == 0) return ACL_ERROR_INVALID_PARAM;
  free(address);
  return ACL_SUCCESS;
}

inline aclError aclrtMemcpyAsync(void* target, size_t capacity, const void* source, size_t bytes, aclrtMemcpyKind kind,
                                 aclrtStream) {
  if (bytes == 0) return ACL_SUCCESS;
  if (target == nullptr || source == nullptr || bytes > capacity) return ACL_ERROR_INVALID_PARAM;
  ascend_sim_copy(target, source, bytes, kind == ACL_MEMCPY_HOST_TO_DEVICE);
  return ACL_SUCCESS;
}

inline aclError aclrtMemcpy(void* target, size_t capacity, const void* source, size_t bytes, aclrtMemcpyKind) {
  if (bytes == 0) return ACL_SUCCESS;
  if (target == nullptr || source == nullptr || bytes > capacity) return ACL_ERROR_INVALID_PARAM;
  memmove(target, source, bytes);
  return ACL_SUCCESS;
}

inline aclError aclrtMemcpy2d(void* target, size_t target_pitch, const void* source, size_t source_pitch, size_t width,
                              size_t height, aclrtMemcpyKind) {
  if (width > target_pitch || width > source_pitch) return ACL_ERROR_INVALID_PARAM;
  for (size_t row = 0; row < height; ++row) {
    memmove(static_cast<char*>(target) + row * target_pitch, static_cast<const char*>(source) + row * source_pitch, width);
  }
  return ACL_SUCCESS;
}

inline aclError aclrtMemcpy2dAsync(void* target, size_t target_pitch, const void* source, size_t source_pitch,
                                   size_t width, size_t height, aclrtMemcpyKind kind, aclrtStream) {
  if (width > target_pitch || width > source_pitch) return ACL_ERROR_INVALID_PARAM;
  for (size_t row = 0; row < height; ++row) {
    ascend_sim_copy(static_cast<char*>(target) + row * target_pitch,
                    static_cast<const char*>(source) + row * source_pitch, width, kind == ACL_MEMCPY_HOST_TO_DEVICE);
  }
  return ACL_SUCCESS;
}

inline aclError aclrtMemset(void* target, size_t capacity, int32_t value, size_t bytes) {
  if (target == nullptr || bytes > capacity) return ACL_ERROR_INVALID_PARAM;
  memset(target, value, bytes);
  return ACL_SUCCESS;
}

inline aclError aclrtMemsetAsync(void* target, size_t capacity, int32_t value, size_t bytes, aclrtStream) {
  if (target == nullptr || bytes > capacity) return ACL_ERROR_INVALID_PARAM;
  // A graph that is being captured keeps a copy, and makes it again at each replay.
  const std::vector<char> filled(bytes, static_cast<char>(value));
  if (bytes != 0) ascend_sim_copy(target, filled.data(), bytes, true);
  return ACL_SUCCESS;
}

}  // extern "C++"
