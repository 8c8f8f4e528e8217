// Runs aclnn's two phases. ascend_kernels.aclnn checks the arguments and describes the tensors.
#include <pybind11/functional.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "arguments.h"

namespace py = pybind11;
using namespace ascend::aclnn;

namespace {

using Sizes = std::vector<int64_t>;
// Sizes, strides, offset, dtype, format, the storage's elements and its address.
using Tensor = std::tuple<Sizes, Sizes, int64_t, int, int, int64_t, uintptr_t>;
constexpr int kInt64 = 9, kDouble = 11, kBool = 12;

std::string recent_message(Libraries& cann) {
  const char* text = cann.find("aclGetRecentErrMsg") ? cann.function<const char*()>("aclGetRecentErrMsg")() : nullptr;
  return text ? text : "the runtime gave no message";
}

template <class... Values>
Handle create(Libraries& cann, const std::string& type, Values... values) {
  const auto destroy = cann.function<int32_t(void*)>("aclDestroy" + type);
  Handle handle(cann.function<void*(Values...)>("aclCreate" + type)(values...), destroy);
  if (!handle) throw std::runtime_error("aclCreate" + type + " failed: " + recent_message(cann));
  return handle;
}

Handle tensor(Libraries& cann, const Tensor& described) {
  const auto& [sizes, strides, offset, dtype, format, elements, address] = described;
  if (sizes.size() != strides.size()) throw py::value_error("a tensor needs a stride for each size");
  return create(cann, "Tensor", sizes.data(), uint64_t{sizes.size()}, dtype, strides.data(), offset, format, &elements,
                uint64_t{1}, reinterpret_cast<void*>(address));
}

Handle tensor_list(Libraries& cann, const std::vector<Tensor>& described) {
  std::vector<Handle> members;
  std::vector<void*> pointers;
  for (const Tensor& each : described) pointers.push_back(members.emplace_back(tensor(cann, each)).get());
  Handle list = create(cann, "TensorList", pointers.data(), uint64_t{pointers.size()});
  // Destroying the list destroys them.
  for (Handle& member : members) member.release();
  return list;
}

template <class Value>
Handle scalar(Libraries& cann, py::handle given, int dtype) {
  Value value = given.cast<Value>();
  return create(cann, "Scalar", static_cast<void*>(&value), dtype);
}

void add(Libraries& cann, Arguments& arguments, const std::string& kind, py::handle value) {
  if (value.is_none()) return arguments.add_word(0);
  if (kind == "integer") return arguments.add_word(value.cast<uint64_t>());
  if (kind == "float") return arguments.add_real(value.cast<float>());
  if (kind == "double") return arguments.add_real(value.cast<double>());
  if (kind == "char*") return arguments.add_text(value.cast<std::string>());
  if (kind == "aclTensor*") return arguments.add_handle(tensor(cann, value.cast<Tensor>()));
  if (kind == "aclTensorList*") return arguments.add_handle(tensor_list(cann, value.cast<std::vector<Tensor>>()));
  if (kind == "aclIntArray*") {
    const Sizes items = value.cast<Sizes>();
    return arguments.add_handle(create(cann, "IntArray", items.data(), uint64_t{items.size()}));
  }
  if (kind != "aclScalar*") throw py::value_error("unknown kind of argument: " + kind);
  arguments.add_handle(py::isinstance<py::bool_>(value)  ? scalar<bool>(cann, value, kBool)
                       : py::isinstance<py::int_>(value) ? scalar<int64_t>(cann, value, kInt64)
                                                         : scalar<double>(cann, value, kDouble));
}

// Only a launch consumes an executor. One that is not launched must be made repeatable before it can be destroyed.
void discard(Libraries& cann, void* executor) {
  if (cann.find("aclSetAclOpExecutorRepeatable") && cann.find("aclDestroyAclOpExecutor") &&
      cann.function<int32_t(void*)>("aclSetAclOpExecutorRepeatable")(executor) == 0)
    cann.function<int32_t(void*)>("aclDestroyAclOpExecutor")(executor);
}

template <class Call>
int32_t without_gil(const Call& call) {
  const py::gil_scoped_release release;
  return call();
}

// `prepare` is given the workspace's size, and gives its address and the stream. A failure comes back as the function
// that failed, its status and the runtime's message.
std::optional<std::tuple<std::string, int32_t, py::bytes>> call(
    Libraries& cann, const std::string& name, const std::vector<std::pair<std::string, py::object>>& values,
    const std::function<std::pair<uintptr_t, uintptr_t>(uint64_t)>& prepare) {
  const std::string planner = name + "GetWorkspaceSize";
  void* plan = reinterpret_cast<void*>(cann.function<void()>(planner));
  const auto launch = cann.function<int32_t(uintptr_t, uint64_t, void*, uintptr_t)>(name);
  Arguments arguments;
  for (const auto& [kind, value] : values) add(cann, arguments, kind, value);
  uint64_t size = 0;
  void* executor = nullptr;
  arguments.add_pointer(&size);
  arguments.add_pointer(&executor);
  if (int32_t status = without_gil([&] { return arguments.call(plan); }))
    return {{planner, status, recent_message(cann)}};
  std::pair<uintptr_t, uintptr_t> place;
  try {
    place = prepare(size);
  } catch (...) {
    discard(cann, executor);
    throw;
  }
  if (int32_t status = without_gil([&] { return launch(place.first, size, executor, place.second); }))
    return {{name, status, recent_message(cann)}};
  return std::nullopt;
}

}  // namespace

PYBIND11_MODULE(_aclnn, module) {
  py::class_<Libraries>(module, "Libraries")
      .def(py::init<std::vector<std::string>>())
      .def("has", [](Libraries& cann, const std::string& symbol) { return cann.find(symbol) != nullptr; })
      .def("call", call);
}
