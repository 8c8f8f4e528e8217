// A binding that finds an operator by its name, as those of torch do.
#include <dlfcn.h>

#include <string>

#include "acl/acl.h"
#include "aclnn/acl_meta.h"

template <class Result, class... Arguments>
static Result Call(const std::string& name, Arguments... arguments) {
  void* function = dlsym(dlopen("libopapi.so", RTLD_LAZY), name.c_str());
  return function ? reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...) : Result();
}

static aclTensor* Tensor(void* data, int64_t count) {
  const int64_t stride = 1;
  return Call<aclTensor*>("aclCreateTensor", &count, uint64_t{1}, ACL_INT32, &stride, int64_t{0}, ACL_FORMAT_ND, &count,
                          uint64_t{1}, data);
}

// Calls an entry with the parameters of aclnnShift, and a workspace that lacks some bytes.
extern "C" int shift(const char* entry, void* x, void* y, int count, int step, int lacking) {
  uint64_t size = 0;
  aclOpExecutor* executor = nullptr;
  const std::string name = entry;
  const int status = Call<int>(name + "GetWorkspaceSize", Tensor(x, count), int64_t{step}, int64_t{1}, Tensor(y, count),
                               &size, &executor);
  if (status != 0 || executor == nullptr) return status;
  void* workspace = nullptr;
  aclrtMalloc(&workspace, size, ACL_MEM_MALLOC_HUGE_FIRST);
  const int result = Call<int>(name, workspace, size - lacking, executor, nullptr);
  aclrtFree(workspace);
  return result;
}

extern "C" const char* recent_error() { return aclGetRecentErrMsg(); }
