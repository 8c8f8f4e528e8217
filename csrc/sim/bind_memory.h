// Python binding of a launch's checked memory. Its only caller is the Triton executor.
#pragma once

#include <optional>
#include <utility>

#include "fast_calls.h"
#include "memory.h"
#include "numpy_arrays.h"

namespace ascend::sim {

class PythonObserver : public Observer {
 public:
  explicit PythonObserver(py::handle target) : target_(target) {}
  void report(Fault fault, int site, int64_t address, int other_site, int64_t other_program) override {
    target_.attr("report")(fault, site, address, other_site, other_program);
  }
  bool touches_masked_lanes(int site) override { return target_.attr("touches_masked_lanes")(site).cast<bool>(); }

 private:
  py::handle target_;
};

// The observer owns this object, so it is held without a reference: a cycle would keep shadows alive.
class PythonMemory : public Memory {
 public:
  explicit PythonMemory(py::handle observer) : Memory(std::make_unique<PythonObserver>(observer)), observer_(observer) {}

  // Sets the lanes from a site, a pointer and a mask, and gives the site.
  // The pointer is a base address followed by offset arrays, or a block pointer's base, sizes, strides and offsets.
  const Site& address(PyObject* const* arguments) {
    const Site& site = content_of<Site>(arguments[0]);
    const py::tuple pointer = py::reinterpret_borrow<py::object>(arguments[1]);
    const py::handle mask = arguments[2];
    held_.clear();
    lanes.reset(site.shape, wrapped(pointer[0]));
    if (pointer.size() > site.scales.size() + 1) {
      address_block(site, pointer);
    } else {
      for (size_t i = 0; i < site.scales.size(); ++i) lanes.offsets.push_back(operand(pointer[i + 1], site.scales[i]));
    }
    if (!mask.is_none()) lanes.masks.push_back(operand(mask));
    lanes.choose_inner_axis(memory_size(site.kind));
    return site;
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

// Takes a site, a pointer, a mask, and the value for masked-off lanes.
inline py::object load(PyObject* self, PyObject* const* arguments) {
  PythonMemory& memory = content_of<PythonMemory>(self);
  const Site& site = memory.address(arguments);
  const py::handle other = arguments[3];
  const Operand fill = other.is_none() ? Operand{} : memory.values(site, other);
  py::array result = memory.new_block(site, register_type(site.kind));
  memory.load(site, other.is_none() ? nullptr : &fill, static_cast<char*>(result.mutable_data()));
  memory.report_doubts(site);
  return std::move(result);
}

// Takes a site, a pointer, a mask and the values.
inline py::object store(PyObject* self, PyObject* const* arguments) {
  PythonMemory& memory = content_of<PythonMemory>(self);
  const Site& site = memory.address(arguments);
  const std::optional<Operand> tickets = memory.take_tickets();
  memory.store(site, memory.values(site, arguments[3]), tickets ? &*tickets : nullptr);
  return py::none();
}

// Takes a site, a pointer, a mask, the values, and the values that a compare-and-swap expects.
inline py::object update(PyObject* self, PyObject* const* arguments) {
  PythonMemory& memory = content_of<PythonMemory>(self);
  const Site& site = memory.address(arguments);
  const py::handle expected = arguments[4];
  const Operand compared = expected.is_none() ? Operand{} : memory.values(site, expected);
  py::array result = memory.new_block(site, register_type(site.kind));
  memory.update(site, memory.values(site, arguments[3]), expected.is_none() ? nullptr : &compared,
                static_cast<char*>(result.mutable_data()));
  memory.report_doubts(site);
  return std::move(result);
}

// Gives `load`, `store` and `update`. They keep the memory alive.
inline py::tuple access_functions(const py::object& memory) {
  const py::capsule self(&memory.cast<PythonMemory&>(), nullptr, [](PyObject* capsule) {
    Py_XDECREF(static_cast<PyObject*>(PyCapsule_GetContext(capsule)));
  });
  PyCapsule_SetContext(self.ptr(), memory.inc_ref().ptr());
  return py::make_tuple(fast_function<load, 4>("load", self), fast_function<store, 4>("store", self),
                        fast_function<update, 5>("update", self));
}

inline py::capsule new_site(int index, Kind kind, std::vector<int64_t> shape, std::vector<int64_t> scales,
                            std::vector<int> checked_axes, int update, bool writes, bool synchronising, bool acquires,
                            bool returns_data) {
  if (shape.size() > kMaxRank) throw std::length_error("a block has too many axes");
  Site* site = new Site{index,  kind,          shape,    scales,      checked_axes, static_cast<Update>(update),
                        writes, synchronising, acquires, returns_data};
  return py::capsule(site, [](void* content) { delete static_cast<Site*>(content); });
}

inline void bind_memory(py::module_& module) {
  module.attr("REGION_SHIFT") = kRegionShift;
  module.attr("MAX_RANK") = kMaxRank;
  py::enum_<Fault>(module, "Fault")
      .value("outside", Fault::outside).value("read_only", Fault::read_only).value("race", Fault::race)
      .value("write_protected", Fault::write_protected).value("lanes_collide", Fault::lanes_collide)
      .value("masked_lane_outside", Fault::masked_lane_outside).value("rewrite_overlap", Fault::rewrite_overlap);
  py::enum_<Doubt>(module, "Doubt")
      .value("unwritten", Doubt::unwritten).value("computed", Doubt::computed).value("raced", Doubt::raced)
      .value("outside", Doubt::outside).value("unordered", Doubt::unordered);
  py::enum_<Protection>(module, "Protection")
      .value("none", Protection::none).value("input", Protection::input)
      .value("read_only_pages", Protection::read_only_pages);

  module.def("new_site", &new_site);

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
      .def("access_functions", &access_functions);
}

}  // namespace ascend::sim
