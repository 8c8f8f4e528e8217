// A stand-in for CANN, for tests only: host memory behind the ACL calls. It is no NPU, and says so.
//
// STAND_IN_FAULT injects one fault: wrong_value, status, launch_status, crash, hang, device_error, broken_card,
// old_cann, no_device, no_kernel. STAND_IN_FOLDER names a folder for what must outlive a process.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#define ACL extern "C" __attribute__((visibility("default")))

namespace stand_in {

using Sizes = std::vector<int64_t>;
enum Status : int32_t {
  kOk = 0,
  kNull = 161001,
  kInvalid = 161002,
  kRuntime = 361001,
  kTiling = 561002,
  kNoKernel = 561003,
};
enum Dtype : int { kFloat = 0, kHalf = 1, kInt32 = 3, kInt16 = 6, kInt64 = 9, kDouble = 11, kBool = 12, kBfloat = 27 };

bool fault_is(const char* name);
int32_t fail(int32_t status, const std::string& message);
// The error shows at the next synchronisation, as a device's does.
void break_device();

// Every handle is one of these, so that leaks show.
struct Counted {
  Counted();
  Counted(const Counted&) : Counted() {}
  ~Counted();
};

struct View {
  Sizes sizes, strides;
  int dtype = kFloat;
  char* data = nullptr;

  int64_t count() const;
  int64_t item_size() const;
  char* address(int64_t index) const;
  std::vector<double> read() const;
  void write(const std::vector<double>& values) const;
};

struct Tensor : View, Counted {};

struct Scalar : Counted {
  double value;
};

struct Executor : Counted {
  std::function<void()> work;
  uint64_t workspace_size;
  bool is_repeatable = false;
};

int32_t plan(std::function<void()> work, uint64_t workspace_size, uint64_t* size, Executor** executor);
int32_t launch(void* workspace, uint64_t size, Executor* executor, void* stream);

#define SECOND_PHASE(name)                                                             \
  ACL int32_t name(void* workspace, uint64_t size, Executor* executor, void* stream) { \
    return launch(workspace, size, executor, stream);                                  \
  }

}  // namespace stand_in
