// An extension of one's own, with the usual limits: contiguous input, and an output that the caller allocates.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

namespace py = pybind11;
using Cells = py::array_t<bool, py::array::c_style>;

void coarsen(const Cells& mask, Cells grid) {
  if (mask.ndim() != 2 || grid.ndim() != 2) throw py::value_error("mask and grid must have 2 axes");
  const py::ssize_t rows = mask.shape(0), columns = mask.shape(1), splits = grid.shape(0);
  if (splits == 0 || rows % splits || columns % splits) throw py::value_error("the grid must divide the mask");
  const bool* cell = mask.data();
  bool* blocks = grid.mutable_data();
  for (py::ssize_t block = 0; block < splits * splits; ++block) blocks[block] = true;
  for (py::ssize_t row = 0; row < rows; ++row)
    for (py::ssize_t column = 0; column < columns; ++column)
      blocks[row * splits / rows * splits + column * splits / columns] &= *cell++;
}

PYBIND11_MODULE(my_masks, module) {
  module.def("coarsen", coarsen, py::arg("mask").noconvert(), py::arg("grid").noconvert());
}
