// Python binding of the simulator's memory core. Its only caller is the code that the executor generates.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>
#include <utility>

#include "mapping.h"
#include "memory.h"

namespace py = pybind11;
using namespace ascend::sim;

namespace {

py::dtype register_type(Kind kind) {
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
py::array new_array(py::dtype type, int rank, const int64_t* shape, const int64_t* strides, void* data = nullptr) {
  static_assert(sizeof(Py_intptr_t) == sizeof(int64_t));
  auto& numpy = py::detail::npy_api::get();
  PyObject* array = numpy.PyArray_NewFromDescr_(numpy.PyArray_Type_, type.release().ptr(), rank,
                                                reinterpret_cast<const Py_intptr_t*>(shape),
                                                reinterpret_cast<const Py_intptr_t*>(strides), data, 0, nullptr);
  if (!array) throw py::error_already_set();
  return py::reinterpret_steal<py::array>(array);
}

// The array may have size 1 on any axis, or no axes at all.
Operand broadcast(const py::array& array, int rank, const int64_t* shape, int64_t scale = 1) {
  Operand operand{static_cast<const char*>(array.data()), {}, static_cast<int>(array.itemsize()), scale};
  if (array.ndim() != 0 && array.ndim() != rank) throw std::logic_error("an operand has the wrong rank");
  for (int axis = 0; axis < array.ndim(); ++axis) {
    if (array.shape()[axis] == 1) continue;
    if (array.shape()[axis] != shape[axis]) throw std::logic_error("an operand has the wrong shape");
    operand.strides[axis] = array.strides()[axis];
  }
  return operand;
}

class PythonObserver : public Observer {
 public:
  explicit PythonObserver(py::handle target) : target_(target) {}
  void report(Fault fault, int site, int64_t address, int other_site, int64_t other_program) override {
    target_.attr("report")(fault, site, address, other_site, other_program);
  }
  bool touches_hidden_lanes(int site) override { return target_.attr("touches_hidden_lanes")(site).cast<bool>(); }

 private:
  py::handle target_;
};

// The observer owns this object, so it is held without a reference: a cycle would keep shadows alive.
class PythonMemory : public Memory {
 public:
  explicit PythonMemory(py::handle observer) : Memory(std::make_unique<PythonObserver>(observer)), observer_(observer) {}

  // `pointer` is a base address followed by offset arrays, or a block pointer's base, sizes, strides and offsets.
  void address(const Site& site, const py::tuple& pointer, py::handle mask) {
    held_.clear();
    lanes.reset(site.shape, wrapped(pointer[0]));
    if (pointer.size() > site.scales.size() + 1) {
      address_block(site, pointer);
    } else {
      for (size_t i = 0; i < site.scales.size(); ++i) lanes.offsets.push_back(operand(pointer[i + 1], site.scales[i]));
    }
    if (!mask.is_none()) lanes.masks.push_back(operand(mask));
    lanes.choose_inner_axis(memory_size(site.kind));
  }

  Operand values(const Site& site, py::handle source) {
    const Operand result = operand(source);
    if (result.item_size != register_size(site.kind)) throw std::logic_error("an operand has the wrong type");
    return result;
  }

  py::array new_block(const Site& site, py::dtype type) const {
    const Extents strides = lanes.walking_strides(type.itemsize());
    return new_array(std::move(type), site.shape.size(), lanes.shape.data(), strides.data());
  }

  void report_doubts(const Site& site) {
    if (!std::exchange(has_doubts, false)) return;
    for (int why = 0; why < kDoubts; ++why) {
      const DoubtfulLanes doubtful = std::exchange(doubts[why], {});
      if (doubtful.lanes.empty()) continue;
      py::array flags = new_block(site, py::dtype::of<bool>());
      char* data = static_cast<char*>(flags.mutable_data());
      std::memset(data, 0, flags.size());
      for (int64_t lane : doubtful.lanes) data[lane] = 1;
      observer_.attr("read_doubtful")(static_cast<Doubt>(why), site.index, flags, doubtful.first_address);
    }
  }

  void set_tickets(py::array_t<int32_t> tickets) { tickets_ = std::move(tickets); }

  // The tickets that were set for this store, if any.
  std::optional<Operand> take_tickets() {
    if (!tickets_) return std::nullopt;
    return operand(std::exchange(tickets_, py::object()));
  }

 private:
  static int64_t wrapped(py::handle integer) {
    const uint64_t value = PyLong_AsUnsignedLongLongMask(integer.ptr());
    if (value == ~uint64_t{0} && PyErr_Occurred()) throw py::error_already_set();
    return value;
  }

  Operand operand(py::handle source, int64_t scale = 1) {
    held_.emplace_back(py::reinterpret_borrow<py::object>(source));
    return broadcast(held_.back(), lanes.rank, lanes.shape.data(), scale);
  }

  void address_block(const Site& site, const py::tuple& pointer) {
    const int rank = site.shape.size();
    const auto along = [](const void* data, int axis, int64_t extent, int item_size) {
      Operand result{static_cast<const char*>(data), {}, item_size, 1};
      result.strides[axis] = extent > 1 ? item_size : 0;
      return result;
    };
    for (int axis = 0; axis < rank; ++axis) {
      const int64_t extent = site.shape[axis], size = wrapped(pointer[1 + axis]);
      const uint64_t step = static_cast<uint64_t>(wrapped(pointer[1 + rank + axis])) * memory_size(site.kind);
      const int64_t start = wrapped(pointer[1 + 2 * rank + axis]);
      block_offsets_[axis].resize(extent);
      for (int64_t i = 0; i < extent; ++i) block_offsets_[axis][i] = (start + i) * step;
      lanes.offsets.push_back(along(block_offsets_[axis].data(), axis, extent, 8));
      const bool checked = std::count(site.checked_axes.begin(), site.checked_axes.end(), axis);
      if (!checked || (start >= 0 && start + extent <= size)) continue;
      block_masks_[axis].resize(extent);
      for (int64_t i = 0; i < extent; ++i) block_masks_[axis][i] = start + i >= 0 && start + i < size;
      lanes.masks.push_back(along(block_masks_[axis].data(), axis, extent, 1));
    }
  }

  py::handle observer_;
  py::object tickets_;
  std::vector<py::array> held_;
  std::array<std::vector<uint64_t>, kMaxRank> block_offsets_;
  std::array<std::vector<char>, kMaxRank> block_masks_;
};

py::array load(PythonMemory& memory, const Site& site, const py::tuple& pointer, py::handle mask, py::handle other) {
  memory.address(site, pointer, mask);
  const Operand fill = other.is_none() ? Operand{} : memory.values(site, other);
  py::array result = memory.new_block(site, register_type(site.kind));
  memory.load(site, other.is_none() ? nullptr : &fill, static_cast<char*>(result.mutable_data()));
  memory.report_doubts(site);
  return result;
}

void store(PythonMemory& memory, const Site& site, const py::tuple& pointer, py::handle mask, py::handle value) {
  memory.address(site, pointer, mask);
  const std::optional<Operand> tickets = memory.take_tickets();
  memory.store(site, memory.values(site, value), tickets ? &*tickets : nullptr);
}

py::array update(PythonMemory& memory, const Site& site, const py::tuple& pointer, py::handle mask, py::handle value,
                 py::handle expected) {
  memory.address(site, pointer, mask);
  const Operand compared = expected.is_none() ? Operand{} : memory.values(site, expected);
  py::array result = memory.new_block(site, register_type(site.kind));
  memory.update(site, memory.values(site, value), expected.is_none() ? nullptr : &compared,
                static_cast<char*>(result.mutable_data()));
  memory.report_doubts(site);
  return result;
}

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
py::array reinterpret_half(Kind kind, const py::object& source, bool to_bits) {
  const py::array from = py::array::ensure(source, py::array::c_style);
  if (!from || from.itemsize() != (to_bits ? 4 : 2)) throw std::logic_error("an operand has the wrong type");
  py::array to = new_array(register_type(to_bits ? Kind::i16 : kind), from.ndim(), from.shape(), nullptr);
  (to_bits ? to_memory : to_registers)(kind, static_cast<const char*>(from.data()),
                                       static_cast<char*>(to.mutable_data()), from.size());
  return to;
}

// numpy.broadcast_to, without its five microseconds of Python.
py::array expand(const py::object& source, const py::tuple& shape) {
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

// For each of `count` items from `offset` on, whether it was never written. Gives None if all were written.
py::object find_unwritten(const Unwritten& unwritten, uintptr_t data, int64_t offset, int64_t count, int item_size) {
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

void bind_allocation(py::module_& module) {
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
      .def(py::init<int64_t>())
      .def_readonly_static("GUARD", &Mapping::kGuard)
      .def_readonly_static("LAZY_FROM", &Mapping::kLazyFrom)
      .def("make_read_only", &Mapping::make_read_only)
      .def_buffer([](Mapping& mapping) {
        return py::buffer_info(reinterpret_cast<uint8_t*>(mapping.start()), mapping.guarded_size());
      });
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  module.attr("REGION_SHIFT") = kRegionShift;
  module.attr("MAX_RANK") = kMaxRank;
  py::enum_<Kind>(module, "Kind")
      .value("i8", Kind::i8).value("i16", Kind::i16).value("i32", Kind::i32).value("i64", Kind::i64)
      .value("f16", Kind::f16).value("bf16", Kind::bf16).value("f32", Kind::f32).value("f64", Kind::f64);
  py::enum_<Fault>(module, "Fault")
      .value("outside", Fault::outside).value("read_only", Fault::read_only).value("race", Fault::race)
      .value("write_protected", Fault::write_protected).value("lanes_collide", Fault::lanes_collide)
      .value("hidden_lane_outside", Fault::hidden_lane_outside).value("rewrite_overlap", Fault::rewrite_overlap);
  py::enum_<Doubt>(module, "Doubt")
      .value("unwritten", Doubt::unwritten).value("computed", Doubt::computed).value("raced", Doubt::raced)
      .value("outside", Doubt::outside).value("unordered", Doubt::unordered);
  py::enum_<Protection>(module, "Protection")
      .value("none", Protection::none).value("input", Protection::input)
      .value("read_only_pages", Protection::read_only_pages);
  bind_allocation(module);

  py::class_<Site>(module, "Site")
      .def(py::init([](int index, Kind kind, std::vector<int64_t> shape, std::vector<int64_t> scales,
                       std::vector<int> checked_axes, int update, bool writes, bool synchronising, bool acquires,
                       bool returns_data) {
        if (shape.size() > kMaxRank) throw std::length_error("a block has too many axes");
        return Site{index, kind, shape, scales, checked_axes, static_cast<Update>(update),
                    writes, synchronising, acquires, returns_data};
      }));

  py::class_<PythonMemory>(module, "Memory")
      .def(py::init<py::handle>())
      .def("add_storage",
           [](PythonMemory& memory, uintptr_t data, int cell_size, bool may_race, Protection protection,
              std::shared_ptr<Unwritten> unwritten) {
             return memory.add_storage(reinterpret_cast<char*>(data), cell_size, may_race, protection, unwritten);
           })
      .def("add_region",
           [](PythonMemory& memory, int storage, int64_t offset, const std::vector<int64_t>& sizes,
              const std::vector<int64_t>& strides, int element_size) {
             return memory.add_region(storage, offset, View(sizes, strides, element_size));
           })
      .def("add_unread_slot",
           [](PythonMemory& memory, int storage, int64_t offset, const std::vector<int64_t>& sizes,
              const std::vector<int64_t>& strides, int element_size) {
             memory.add_unread_slot(storage, offset, View(sizes, strides, element_size));
           })
      .def("set_tickets", &PythonMemory::set_tickets)
      .def("first_ticket_left", &Memory::first_ticket_left)
      .def("enter", &Memory::enter)
      .def("pass_barrier", &Memory::pass_barrier)
      .def("changes", &Memory::changes)
      .def("load", &load)
      .def("store", &store)
      .def("update", &update);

  module.def("round_f16", &round_half<Kind::f16>);
  module.def("round_bf16", &round_half<Kind::bf16>);
  module.def("reinterpret_half", &reinterpret_half);
  module.def("expand", &expand);
}
