// Python binding of the mask library. ascend_kernels words the errors; the checks here only keep memory safe.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include "coarsen.h"

namespace py = pybind11;

PYBIND11_MODULE(_mask, module) {
  module.def(
      "coarsen",
      [](const py::array_t<bool>& mask, py::array_t<bool, py::array::c_style> grid) {
        if (mask.ndim() != 2 || grid.ndim() != 2) throw py::value_error("mask and grid must have 2 axes");
        const int64_t splits = grid.shape(0);
        if (splits < 1 || grid.shape(1) != splits || mask.shape(0) % splits || mask.shape(1) % splits)
          throw py::value_error("grid must be square, with a side that divides both sides of mask");
        const ascend::mask::MaskView view{reinterpret_cast<const uint8_t*>(mask.data()), mask.shape(0), mask.shape(1),
                                          mask.strides(0), mask.strides(1)};
        uint8_t* cells = reinterpret_cast<uint8_t*>(grid.mutable_data());
        py::gil_scoped_release release;
        ascend::mask::coarsen(view, splits, cells);
      },
      py::arg("mask").noconvert(), py::arg("grid").noconvert());
}
