// Devices, streams and memory. All work is done by the time a call returns.
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "stand_in.h"

namespace stand_in {
namespace {

constexpr int32_t kNoContext = 107002, kDeviceError = 507015;
constexpr size_t kMemory = size_t{32} << 30;
thread_local int32_t current_device = -1;
thread_local std::string recent_message;
std::atomic<bool> has_failed{false};
std::atomic<int64_t> live_handles{0};

std::string variable(const char* name) { return std::getenv(name) ? std::getenv(name) : ""; }
std::string file(const std::string& name) { return variable("STAND_IN_FOLDER") + "/" + name; }

void leave_note(const std::string& name) {
  if (!variable("STAND_IN_FOLDER").empty()) std::ofstream{file(name)};
}

int32_t synchronise() {
  const bool stays_broken = fault_is("broken_card") && std::ifstream(file("broken")).good();
  return has_failed || stays_broken ? fail(kDeviceError, "an injected device error") : kOk;
}

template <class Value>
int32_t give(Value* place, Value value) {
  *place = value;
  return kOk;
}

int32_t new_object(void** place) { return give<void*>(place, new char); }
int32_t allocate(void** place, size_t size) { return posix_memalign(place, 512, size) ? 207001 : kOk; }

}  // namespace

bool fault_is(const char* name) { return variable("STAND_IN_FAULT") == name; }
int32_t fail(int32_t status, const std::string& message) {
  recent_message = message;
  return status;
}
void break_device() {
  has_failed = true;
  leave_note("broken");
}
Counted::Counted() { ++live_handles; }
Counted::~Counted() { --live_handles; }

// The suite looks for this, to mark its results.
ACL int32_t aclIsStandIn() { return 1; }
ACL int64_t aclStandInLiveHandles() { return live_handles; }

ACL const char* aclGetRecentErrMsg() { return recent_message.c_str(); }
ACL const char* aclrtGetSocName() {
  return std::getenv("STAND_IN_SOC") ? std::getenv("STAND_IN_SOC") : "Ascend950PR_9579";
}
ACL int32_t aclsysGetVersionStr(const char*, char* text) {
  std::strcpy(text, fault_is("old_cann") ? "8.5.0" : "9.0.0");
  return kOk;
}
ACL int32_t aclsysGetCANNVersion(int, char* version) { return aclsysGetVersionStr(nullptr, version); }
ACL int32_t aclrtGetSysParamOpt(int, int64_t* value) { return give<int64_t>(value, 0); }
ACL int32_t aclGetCompileoptSize(int) { return 8; }
ACL int32_t aclGetCompileopt(int, char* text, size_t) {
  std::strcpy(text, "disable");
  return kOk;
}

ACL int32_t aclrtGetDeviceCount(uint32_t* count) { return give(count, uint32_t{!fault_is("no_device")}); }
ACL int32_t aclrtGetDevice(int32_t* device) { return current_device < 0 ? kNoContext : give(device, current_device); }
ACL int32_t aclrtSetDevice(int32_t device) {
  leave_note("card" + variable("ASCEND_RT_VISIBLE_DEVICES"));
  return give(&current_device, device);
}
ACL int32_t aclrtGetCurrentContext(void** context) {
  return current_device < 0 ? kNoContext : give<void*>(context, &has_failed);
}
ACL int32_t aclrtGetPrimaryCtxState(int32_t, uint32_t*, int32_t* active) { return give(active, 1); }
ACL int32_t aclrtGetMemInfo(int, size_t* free, size_t* total) { return give(free, *total = kMemory); }

ACL int32_t aclrtCreateStream(void** stream) { return new_object(stream); }
ACL int32_t aclrtCreateStreamWithConfig(void** stream, uint32_t, uint32_t) { return new_object(stream); }
ACL int32_t aclrtCreateEventWithFlag(void** event, uint32_t) { return new_object(event); }
ACL int32_t aclrtCreateEventExWithFlag(void** event, uint32_t) { return new_object(event); }
ACL int32_t aclrtQueryEventStatus(void*, int* status) { return give(status, 1); }
ACL int32_t aclrtSynchronizeDevice() { return synchronise(); }
ACL int32_t aclrtSynchronizeDeviceWithTimeout(int32_t) { return synchronise(); }
ACL int32_t aclrtSynchronizeStream(void*) { return synchronise(); }
ACL int32_t aclrtSynchronizeStreamWithTimeout(void*, int32_t) { return synchronise(); }

ACL int32_t aclrtMalloc(void** place, size_t size, int) { return allocate(place, size); }
ACL int32_t aclrtMallocAlign32(void** place, size_t size, int) { return allocate(place, size); }
ACL int32_t aclrtMallocHost(void** place, size_t size) { return allocate(place, size); }
ACL int32_t aclrtFree(void* memory) {
  std::free(memory);
  return kOk;
}
ACL int32_t aclrtFreeHost(void* memory) { return aclrtFree(memory); }

ACL int32_t aclrtMemcpy(void* target, size_t room, const void* source, size_t size, int) {
  if (size > room) return fail(kInvalid, "the copy is larger than its target");
  std::memmove(target, source, size);
  return kOk;
}
ACL int32_t aclrtMemcpyAsync(void* target, size_t room, const void* source, size_t size, int kind, void*) {
  return aclrtMemcpy(target, room, source, size, kind);
}
ACL int32_t aclrtMemset(void* target, size_t, int32_t value, size_t size) {
  std::memset(target, value, size);
  return kOk;
}

}  // namespace stand_in
