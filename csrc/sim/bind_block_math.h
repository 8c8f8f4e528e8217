// Python binding of the arithmetic on blocks. Operands are numbers, or arrays that broadcast as in numpy.
#pragma once

#include "block_math.h"
#include "fast_calls.h"
#include "numpy_arrays.h"

namespace ascend::sim {

// The lanes of a block, counted as rows and columns in the order in which they are walked.
struct Walk {
  int rank = 0;
  std::array<int64_t, 2> shape{1, 1};  // a block of one axis is one row
  int inner = 1;  // the axis along which the result's lanes are adjacent
  bool is_one_row = false;  // no operand has gaps or repeats between its rows

  int64_t rows() const { return is_one_row ? 1 : shape[1 - inner]; }
  int64_t width() const { return is_one_row ? shape[0] * shape[1] : shape[inner]; }
};

// A bool of numpy is a byte.
template <class T>
py::dtype type_of() {
  static const py::handle type = py::dtype::of<std::conditional_t<sizeof(T) == 1, bool, T>>().release();
  return py::reinterpret_borrow<py::dtype>(type);
}

template <class T>
class Block {
 public:
  explicit Block(py::handle source) {
    static const py::handle scalar_type = py::object(type_of<T>().attr("type")).release();
    if (py::type::handle_of(source).is(scalar_type)) {
      number_ = read_as<T>(source.ptr() + 1);  // a numpy scalar has its value right after its head
    } else if (std::is_integral_v<T> && PyLong_Check(source.ptr())) {
      number_ = static_cast<T>(PyLong_AsUnsignedLongLongMask(source.ptr()));
    } else {
      view(py::reinterpret_borrow<py::object>(source));
    }
  }
  Block(const Block&) = delete;

  int rank = 0;
  std::array<int64_t, 2> shape{1, 1};
  std::array<int64_t, 2> steps{0, 0};  // in lanes; 0 where the block repeats

  bool is_transposed() const { return steps[0] == 1 && steps[1] > 1; }

  bool can_be_one_row(const Walk& walk) const {
    const int64_t inner_step = steps[walk.inner];
    return (inner_step == 0 || inner_step == 1) && steps[1 - walk.inner] == inner_step * walk.shape[walk.inner];
  }

  Rows<T> rows(const Walk& walk) {
    const int inner = walk.inner;
    if (steps[inner] != 0 && steps[inner] != 1) make_adjacent(inner);
    return {data_, steps[1 - inner], steps[inner] == 0};
  }

  // Copies the lanes, so that none repeats and those along the axis are adjacent.
  void make_adjacent(int inner) {
    const int outer = 1 - inner;
    std::vector<T> copy(shape[0] * shape[1]);
    for (int64_t row = 0; row < shape[outer]; ++row)
      for (int64_t i = 0; i < shape[inner]; ++i)
        copy[row * shape[inner] + i] = data_[row * steps[outer] + i * steps[inner]];
    copy_ = std::move(copy);
    data_ = copy_.data();
    steps[inner] = 1;
    steps[outer] = shape[outer] > 1 ? shape[inner] : 0;
  }

 private:
  void view(py::array array) {
    if (!array.dtype().is(type_of<T>())) array = array.attr("astype")(type_of<T>());
    rank = array.ndim();
    if (rank > 2 || array.size() == 0) throw std::logic_error("an operand has the wrong shape");
    for (int axis = 0; axis < rank; ++axis) {
      const int64_t size = array.shape()[axis];
      shape[2 - rank + axis] = size;
      steps[2 - rank + axis] = size > 1 ? array.strides()[axis] / static_cast<int64_t>(sizeof(T)) : 0;
    }
    data_ = static_cast<const T*>(array.data());
    held_ = std::move(array);
  }

  T number_{};
  const T* data_ = &number_;
  py::object held_;
  std::vector<T> copy_;
};

template <class... Blocks>
Walk walk_over(const Blocks&... blocks) {
  Walk walk;
  walk.rank = std::max({blocks.rank...});
  for (int axis : {0, 1}) {
    const int64_t size = walk.shape[axis] = std::max({blocks.shape[axis]...});
    const bool all_fit = ((blocks.shape[axis] == 1 || blocks.shape[axis] == size) && ...);
    if (!all_fit) throw std::logic_error("operands have different shapes");
  }
  if (walk.shape[1] == 1 || (blocks.is_transposed() || ...)) walk.inner = 0;
  walk.is_one_row = (blocks.can_be_one_row(walk) && ...);
  return walk;
}

template <class T>
py::array new_block_for(const Walk& walk) {
  const int64_t* shape = walk.shape.data() + 2 - walk.rank;
  const int64_t transposed[] = {sizeof(T), walk.shape[0] * static_cast<int64_t>(sizeof(T))};
  return new_array(type_of<T>(), walk.rank, shape, walk.rank == 2 && walk.inner == 0 ? transposed : nullptr);
}

template <class Function, class T>
py::object combine_blocks(PyObject*, PyObject* const* arguments) {
  using Result = std::conditional_t<std::is_same_v<decltype(Function::of(T{}, T{})), bool>, uint8_t, T>;
  Block<T> a(arguments[0]), b(arguments[1]);
  const Walk walk = walk_over(a, b);
  py::array result = new_block_for<Result>(walk);
  combine<Function>(a.rows(walk), b.rows(walk), walk.rows(), walk.width(), static_cast<Result*>(result.mutable_data()));
  return std::move(result);
}

template <class T>
py::object choose_from_blocks(PyObject*, PyObject* const* arguments) {
  Block<uint8_t> condition(arguments[0]);
  Block<T> yes(arguments[1]), no(arguments[2]);
  const Walk walk = walk_over(condition, yes, no);
  py::array result = new_block_for<T>(walk);
  T* lanes = static_cast<T*>(result.mutable_data());
  choose(condition.rows(walk), yes.rows(walk), no.rows(walk), walk.rows(), walk.width(), lanes);
  return std::move(result);
}

// Takes a block and an axis. A block of one axis gives a numpy scalar.
template <class Function>
py::object reduce_block(PyObject*, PyObject* const* arguments) {
  Block<float> block(arguments[0]);
  const int axis = py::handle(arguments[1]).cast<int>() + 2 - block.rank;
  if (block.rank == 0 || axis < 2 - block.rank || axis > 1) throw std::logic_error("a block has no such axis");
  Walk walk;
  walk.shape = block.shape;
  walk.inner = block.is_transposed() ? 0 : 1;
  if (block.steps[walk.inner] != 1) block.make_adjacent(walk.inner);
  const auto reduce = axis == walk.inner ? reduce_rows<Function> : reduce_columns<Function>;
  py::array result = new_array(type_of<float>(), block.rank - 1, &block.shape[1 - axis], nullptr);
  float* lanes = static_cast<float*>(result.mutable_data());
  reduce(block.rows(walk), walk.rows(), walk.width(), lanes);
  if (block.rank == 2) return std::move(result);
  return result[py::tuple()];
}

template <class Function, class... Types>
void add_lane_function(py::dict& table, const char* name) {
  ((table[py::make_tuple(name, type_of<Types>())] = fast_function<combine_blocks<Function, Types>, 2>(name)), ...);
}

template <class... Types>
void add_where(py::dict& table) {
  ((table[py::make_tuple("where", type_of<Types>())] = fast_function<choose_from_blocks<Types>, 3>("where")), ...);
}

template <class Function>
void add_reduction(py::dict& table, const char* name) {
  table[py::make_tuple(name, type_of<float>())] = fast_function<reduce_block<Function>, 2>(name);
}

// The tables are keyed by numpy's name for the function, and by the type of the operands.
inline void bind_block_math(py::module_& module) {
  py::dict functions, reductions;
  add_lane_function<Add, float, int32_t, int64_t>(functions, "add");
  add_lane_function<Subtract, float, int32_t, int64_t>(functions, "subtract");
  add_lane_function<Multiply, float, int32_t, int64_t>(functions, "multiply");
  add_lane_function<Divide, float>(functions, "divide");
  add_lane_function<MaximumOrNan, float>(functions, "maximum");
  add_lane_function<MaximumOfNumbers, float>(functions, "fmax");
  add_lane_function<And, uint8_t>(functions, "bitwise_and");
  add_lane_function<Or, uint8_t>(functions, "bitwise_or");
  add_lane_function<Less, int32_t, int64_t>(functions, "less");
  add_lane_function<LessOrEqual, int32_t, int64_t>(functions, "less_equal");
  add_lane_function<Greater, int32_t, int64_t>(functions, "greater");
  add_lane_function<GreaterOrEqual, int32_t, int64_t>(functions, "greater_equal");
  add_lane_function<Equal, float, int32_t, int64_t>(functions, "equal");
  add_where<float, int32_t, int64_t>(functions);
  add_reduction<Add>(reductions, "add");
  add_reduction<MaximumOrNan>(reductions, "maximum");
  add_reduction<MaximumOfNumbers>(reductions, "fmax");
  module.attr("LANE_FUNCTIONS") = functions;
  module.attr("REDUCTIONS") = reductions;
}

}  // namespace ascend::sim
