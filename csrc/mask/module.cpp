// Python binding of the mask library. ascend_kernels words the errors; the checks here only keep memory safe.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <optional>

#include "operators.h"

namespace py = pybind11;
namespace mask = ascend::mask;

namespace {

using Cells = py::array_t<bool, 0>;
template <class Item>
using Dense = py::array_t<Item, py::array::c_style | py::array::forcecast>;

void require(bool condition, const char* message) {
  if (!condition) throw py::value_error(message);
}

mask::Source source(const Cells& cells) {
  require(cells.ndim() == 2, "a mask must have 2 axes");
  const auto* data = reinterpret_cast<const uint8_t*>(cells.data());
  return {data, cells.shape(0), cells.shape(1), cells.strides(0), cells.strides(1)};
}

mask::Target target(Cells& cells, int64_t rows, int64_t columns) {
  const mask::Source view = source(cells);
  require(view.rows == rows && view.columns == columns, "out has the wrong shape");
  return {reinterpret_cast<uint8_t*>(cells.mutable_data()), rows, columns, view.row_stride, view.column_stride};
}

// A copy, which no other thread can change once it is checked.
mask::Indices indices(const Dense<int64_t>& array, int64_t limit) {
  mask::Indices values(array.data(), array.data() + array.size());
  require(std::all_of(values.begin(), values.end(), [&](int64_t i) { return 0 <= i && i < limit; }), "bad index");
  return values;
}

mask::Source divisible(const Cells& cells, int64_t splits, bool is_square) {
  const mask::Source view = source(cells);
  require(splits > 0 && view.rows % splits == 0 && view.columns % splits == 0, "splits must divide both sides");
  require(!is_square || view.rows == view.columns, "the mask must be square");
  return view;
}

template <class Function, class... Arguments>
auto without_gil(int threads, Function function, const Arguments&... arguments) {
  require(threads > 0, "threads must be positive");
  py::gil_scoped_release release;
  return function(arguments..., threads);
}

}  // namespace

PYBIND11_MODULE(_mask, module) {
  module.def("coarsen", [](const Cells& cells, int64_t splits, Cells out, int threads) {
    without_gil(threads, mask::coarsen, divisible(cells, splits, false), target(out, splits, splits));
  });
  module.def("select",
             [](const Cells& cells, const Dense<int64_t>& rows, const Dense<int64_t>& columns, Cells out, int threads) {
               const mask::Source view = source(cells);
               without_gil(threads, mask::select, view, indices(rows, view.rows), indices(columns, view.columns),
                           target(out, rows.size(), columns.size()));
             });
  module.def("copy", [](const Cells& cells, Cells out, int threads) {
    const mask::Source view = source(cells);
    without_gil(threads, mask::copy, view, target(out, view.rows, view.columns));
  });
  module.def("score", [](const Cells& cells, const Dense<int64_t>& order, int64_t splits, int threads) {
    const mask::Source view = divisible(cells, splits, true);
    require(order.size() == view.rows, "order must name every token");
    const mask::Score score = without_gil(threads, mask::score_order, view, indices(order, view.rows), splits);
    return std::pair(score.tasks, score.device_tasks);
  });
  module.def("search", [](const Cells& cells, int64_t splits, const std::optional<Dense<float>>& points,
                          int64_t iterations, int threads) {
    const mask::Source view = divisible(cells, splits, true);
    mask::Features features;
    if (points) {
      require(points->ndim() == 2 && points->shape(0) == view.rows, "features must have a row for each token");
      features = {{points->data(), points->data() + points->size()}, points->shape(1)};
    }
    const mask::Found found = without_gil(threads, mask::search_order, view, splits, features, iterations);
    return std::pair(py::array_t<int64_t>(found.order.size(), found.order.data()), found.clusters);
  });
}
