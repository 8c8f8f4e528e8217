// Python binding of guarded allocation and poison, which every front end shares.
#pragma once

#include "mapping.h"
#include "numpy_arrays.h"
#include "poison.h"

namespace ascend::sim {

// For each of `count` items from `offset` on, whether it was never written. Gives None if all were written.
inline py::object find_unwritten(const Unwritten& unwritten, uintptr_t data, int64_t offset, int64_t count, int item_size) {
  py::object result = py::none();
  bool* flags = nullptr;
  const int64_t bytes = count * item_size;
  unwritten.for_each(reinterpret_cast<const char*>(data), offset, bytes, [&](int64_t at) {
    if (!flags) {
      py::array_t<bool> array(count);
      flags = array.mutable_data();
      std::fill_n(flags, count, false);
      result = std::move(array);
    }
    const int64_t end = std::min(at + unwritten.element_size() - offset, bytes);
    for (int64_t i = std::max<int64_t>(at - offset, 0) / item_size; i * item_size < end; ++i) flags[i] = true;
  });
  return result;
}

inline void bind_allocation(py::module_& module) {
  module.attr("POISON") = kPoison;
  module.def("fill_poison", [](uintptr_t data, int64_t bytes) { fill_poison(reinterpret_cast<char*>(data), bytes); });
  py::class_<Unwritten, std::shared_ptr<Unwritten>>(module, "Unwritten")
      .def(py::init<int, bool>())
      .def_property_readonly("was_erased", &Unwritten::was_erased)
      .def("find", &find_unwritten)
      .def("note_store", [](Unwritten& unwritten, uintptr_t data, int64_t bytes) {
        unwritten.note_store(reinterpret_cast<const char*>(data), 0, bytes);
      });
  py::class_<Mapping>(module, "Mapping", py::buffer_protocol())
      .def(py::init<int64_t, bool>(), py::arg("size"), py::arg("poisoned") = true)
      .def_readonly_static("GUARD", &Mapping::kGuard)
      .def_readonly_static("LAZY_FROM", &Mapping::kLazyFrom)
      .def("make_read_only", &Mapping::make_read_only)
      .def_buffer([](Mapping& mapping) {
        return py::buffer_info(reinterpret_cast<uint8_t*>(mapping.start()), mapping.guarded_size());
      });
}

}  // namespace ascend::sim
