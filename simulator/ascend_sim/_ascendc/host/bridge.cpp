// Passes what host code asks of the device on to Python, and Python's exceptions back through the host code.
#include <dlfcn.h>
#include <pybind11/pybind11.h>

#include "acl/services.h"
#include "ascendc/entry.h"

namespace py = pybind11;

namespace {

// An instance of `Services` in hosting/services.py.
py::handle services;

struct StagedLaunch {
  std::string unit;
  std::string kernel;
  std::vector<std::pair<char, std::string>> arguments;  // The kind and the bytes of each.
};
thread_local StagedLaunch staged;

template <class... Arguments>
uint64_t ask(const char* service, const Arguments&... arguments) {
  const py::gil_scoped_acquire gil;
  return services.attr("serve")(service, arguments...).template cast<uint64_t>();
}

// The handle that stands for each of CANN's libraries of aclnn functions.
char aclnn_libraries;

bool is_aclnn_library(const char* path) {
  const char* slash = strrchr(path, '/');
  const std::string name = slash ? slash + 1 : path;
  return name == "libopapi.so" || name == "libcust_opapi.so" || name == "libnnopbase.so";
}

}  // namespace

extern "C" {

void ascend_sim_connect(PyObject* object) { services = py::handle(object).inc_ref(); }

void ascend_sim_stage(const char* unit, const char* kernel, const ascend_sim::entry::Type* types,
                      const void* const* values, size_t count) {
  staged = {unit, kernel, {}};
  for (size_t i = 0; i < count; ++i) {
    staged.arguments.emplace_back(types[i].kind, std::string(static_cast<const char*>(values[i]), types[i].size));
  }
}

void ascend_sim_fire(uint32_t blocks) {
  const StagedLaunch launch = std::exchange(staged, {});
  const py::gil_scoped_acquire gil;
  py::list arguments;
  for (const auto& [kind, bytes] : launch.arguments) {
    arguments.append(py::make_tuple(py::bytes(&kind, 1), py::bytes(bytes)));
  }
  ask("launch", launch.unit, launch.kernel, blocks, arguments);
}

void* ascend_sim_allocate(size_t bytes) { return reinterpret_cast<void*>(ask("allocate", bytes)); }
bool ascend_sim_free(void* address) { return ask("free", reinterpret_cast<uintptr_t>(address)); }
void ascend_sim_wait(const char* call) { ask("wait", call); }
void ascend_sim_copy(void* target, const void* source, size_t bytes, bool is_from_host) {
  ask("copy", reinterpret_cast<uintptr_t>(target), reinterpret_cast<uintptr_t>(source), bytes, is_from_host);
}
const int64_t* ascend_sim_aclnn_step(const char* step) {
  const py::gil_scoped_acquire gil;
  return reinterpret_cast<const int64_t*>(ask("aclnn_step", py::bytes(step)));
}
const char* ascend_sim_recent_error() { return reinterpret_cast<const char*>(ask("recent_error")); }

// A binding looks aclnn functions up by name. The linker sends an extension's dlopen and dlsym here.
void* __wrap_dlopen(const char* path, int mode) {
  return path && is_aclnn_library(path) ? &aclnn_libraries : dlopen(path, mode);
}
void* __wrap_dlsym(void* library, const char* name) {
  return library == &aclnn_libraries ? reinterpret_cast<void*>(ask("aclnn_function", name)) : dlsym(library, name);
}
int __wrap_dlclose(void* library) { return library == &aclnn_libraries ? 0 : dlclose(library); }

bool ascend_sim_is_capturing() { return ask("is_capturing"); }
bool ascend_sim_begin_capture() { return ask("begin_capture"); }
void* ascend_sim_end_capture() { return reinterpret_cast<void*>(ask("end_capture")); }
bool ascend_sim_replay(void* graph) { return ask("replay", reinterpret_cast<uintptr_t>(graph)); }
bool ascend_sim_destroy_graph(void* graph) { return ask("destroy_graph", reinterpret_cast<uintptr_t>(graph)); }
void ascend_sim_stand_in_for(const char* library) { ask("stand_in_for", library); }
uint32_t ascend_sim_cube_cores() { return ask("cube_cores"); }
const char* ascend_sim_soc_name() { return reinterpret_cast<const char*>(ask("soc_name")); }
uint64_t ascend_sim_missing(const char* symbol, const void* library) {
  return ask("missing", symbol, reinterpret_cast<uintptr_t>(library));
}
}
