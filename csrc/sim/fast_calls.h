// Functions that Python calls directly. pybind11's dispatch takes longer than the work on a small block.
#pragma once

#include <pybind11/pybind11.h>

namespace ascend::sim {

namespace py = pybind11;

// Takes the object that the function was made with, and the arguments.
using FastFunction = py::object (*)(PyObject* self, PyObject* const* arguments);

template <FastFunction function, Py_ssize_t kArguments>
PyObject* call_fast(PyObject* self, PyObject* const* arguments, Py_ssize_t count) {
  try {
    if (count != kArguments) throw std::logic_error("a call has the wrong number of arguments");
    return function(self, arguments).release().ptr();
  } catch (py::error_already_set& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

template <FastFunction function, Py_ssize_t kArguments>
py::object fast_function(const char* name, py::handle self = {}) {
  const auto entry = reinterpret_cast<void (*)()>(&call_fast<function, kArguments>);
  static PyMethodDef definition{name, reinterpret_cast<PyCFunction>(entry), METH_FASTCALL, nullptr};
  PyObject* made = PyCFunction_New(&definition, self.ptr());
  if (!made) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(made);
}

// The object in a capsule that has no name.
template <class T>
T& content_of(PyObject* capsule) {
  void* content = PyCapsule_GetPointer(capsule, nullptr);
  if (!content) throw py::error_already_set();
  return *static_cast<T*>(content);
}

}  // namespace ascend::sim
