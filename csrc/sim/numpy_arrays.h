// Makes and reads numpy arrays, for the Python bindings.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "lanes.h"

namespace ascend::sim {

namespace py = pybind11;

inline py::dtype register_type(Kind kind) {
  switch (kind) {
    case Kind::i8: return py::dtype::of<int8_t>();
    case Kind::i16: return py::dtype::of<int16_t>();
    case Kind::i32: return py::dtype::of<int32_t>();
    case Kind::i64: return py::dtype::of<int64_t>();
    case Kind::f64: return py::dtype::of<double>();
    default: return py::dtype::of<float>();
  }
}

// py::array's constructors copy shapes into vectors, which costs as much as a small load.
inline py::array new_array(py::dtype type, int rank, const int64_t* shape, const int64_t* strides, void* data = nullptr) {
  static_assert(sizeof(Py_intptr_t) == sizeof(int64_t));
  auto& numpy = py::detail::npy_api::get();
  PyObject* array = numpy.PyArray_NewFromDescr_(numpy.PyArray_Type_, type.release().ptr(), rank,
                                                reinterpret_cast<const Py_intptr_t*>(shape),
                                                reinterpret_cast<const Py_intptr_t*>(strides), data, 0, nullptr);
  if (!array) throw py::error_already_set();
  return py::reinterpret_steal<py::array>(array);
}

// The array may have size 1 on any axis, or no axes at all.
inline Operand broadcast(const py::array& array, int rank, const int64_t* shape, int64_t scale = 1) {
  Operand operand{static_cast<const char*>(array.data()), {}, static_cast<int>(array.itemsize()), scale};
  if (array.ndim() != 0 && array.ndim() != rank) throw std::logic_error("an operand has the wrong rank");
  for (int axis = 0; axis < array.ndim(); ++axis) {
    if (array.shape()[axis] == 1) continue;
    if (array.shape()[axis] != shape[axis]) throw std::logic_error("an operand has the wrong shape");
    operand.strides[axis] = array.strides()[axis];
  }
  return operand;
}

}  // namespace ascend::sim
