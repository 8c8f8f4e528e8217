// Python binding of the element types, and of the conversions of whole blocks.
#pragma once

#include "elements.h"
#include "numpy_arrays.h"

namespace ascend::sim {

template <Kind kind>
py::object round_half(py::handle source) {
  py::array values = py::reinterpret_borrow<py::object>(source);
  const bool dense = values.flags() & (py::array::c_style | py::array::f_style);
  if (!dense || values.dtype().num() != py::dtype::of<float>().num())
    values = py::array_t<float, py::array::c_style | py::array::forcecast>(values);
  py::array result = new_array(py::dtype::of<float>(), values.ndim(), values.shape(), values.strides());
  round_to_half(kind, static_cast<const uint32_t*>(values.data()), static_cast<uint32_t*>(result.mutable_data()),
                values.size());
  return std::move(result);
}

// The bits that registers have in memory, or the reverse.
inline py::array reinterpret_half(Kind kind, const py::object& source, bool to_bits) {
  const py::array from = py::array::ensure(source, py::array::c_style);
  if (!from || from.itemsize() != (to_bits ? 4 : 2)) throw std::logic_error("an operand has the wrong type");
  py::array to = new_array(register_type(to_bits ? Kind::i16 : kind), from.ndim(), from.shape(), nullptr);
  (to_bits ? to_memory : to_registers)(kind, static_cast<const char*>(from.data()),
                                       static_cast<char*>(to.mutable_data()), from.size());
  return to;
}

// numpy.broadcast_to, without its five microseconds of Python.
inline py::array expand(const py::object& source, const py::tuple& shape) {
  py::array array = source;
  if (shape.size() > kMaxRank) throw std::length_error("a block has too many axes");
  Extents sizes;
  for (size_t axis = 0; axis < shape.size(); ++axis) sizes[axis] = shape[axis].cast<int64_t>();
  const Operand operand = broadcast(array, shape.size(), sizes.data());
  py::array view = new_array(array.dtype(), shape.size(), sizes.data(), operand.strides.data(),
                             const_cast<char*>(operand.data));
  py::detail::npy_api::get().PyArray_SetBaseObject_(view.ptr(), array.release().ptr());
  return view;
}

inline void bind_elements(py::module_& module) {
  py::enum_<Kind>(module, "Kind")
      .value("i8", Kind::i8).value("i16", Kind::i16).value("i32", Kind::i32).value("i64", Kind::i64)
      .value("f16", Kind::f16).value("bf16", Kind::bf16).value("f32", Kind::f32).value("f64", Kind::f64);
  module.def("round_f16", &round_half<Kind::f16>);
  module.def("round_bf16", &round_half<Kind::bf16>);
  module.def("reinterpret_half", &reinterpret_half);
  module.def("expand", &expand);
}

}  // namespace ascend::sim
