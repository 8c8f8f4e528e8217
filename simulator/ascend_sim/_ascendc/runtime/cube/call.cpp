#include "call.h"

#include <algorithm>
#include <string>
#include <vector>

namespace ascend_sim::cube {
namespace {

// Returns what the cube's calls demand of an address in a space, in bytes.
uint32_t alignment_in(Space space) {
  switch (space) {
    case Space::GM:
      return 1;
    case Space::L0A:
    case Space::L0B:
      return kFractal;
    case Space::L0C:
    case Space::BT:
      return 64;
    case Space::FB:
      return 128;
    default:
      return kBlock;
  }
}

// Says whether each axis steps over everything that the shorter ones cover. Most shapes do, and then no runs overlap.
bool axes_nest(const Shape& shape) {
  Shape::Axis axes[] = {shape.inner, shape.middle, shape.outer};
  std::sort(std::begin(axes), std::end(axes), [](auto first, auto second) { return first.stride < second.stride; });
  int64_t covered = shape.run;
  for (const Shape::Axis& axis : axes) {
    if (axis.count > 1 && axis.stride < covered) return false;
    covered += (axis.count - 1) * axis.stride;
  }
  return true;
}

bool runs_overlap(const Shape& shape) {
  if (axes_nest(shape)) return false;
  const uint64_t runs = shape.inner.count * shape.middle.count * shape.outer.count;
  if (runs > size_of(Space::L1)) return true;  // No buffer holds that many.
  std::vector<int64_t> starts;
  for (uint64_t outer = 0; outer < shape.outer.count; ++outer) {
    for (uint64_t middle = 0; middle < shape.middle.count; ++middle) {
      for (uint64_t inner = 0; inner < shape.inner.count; ++inner) {
        starts.push_back(outer * shape.outer.stride + middle * shape.middle.stride + inner * shape.inner.stride);
      }
    }
  }
  std::sort(starts.begin(), starts.end());
  const auto too_close = [&](int64_t first, int64_t second) {
    return second - first < static_cast<int64_t>(shape.run);
  };
  return std::adjacent_find(starts.begin(), starts.end(), too_close) != starts.end();
}

}  // namespace

void Call::require_range(const char* field, uint64_t value, uint64_t lowest, uint64_t highest) const {
  if (lowest <= value && value <= highest) return;
  stop(Fault::BadParameter, "%s has %s = %lu. It must be from %lu to %lu.", name, field, value, lowest, highest);
}

void Call::require_multiple(const char* field, uint64_t value, uint64_t unit) const {
  if (value % unit == 0) return;
  stop(Fault::BadParameter, "%s has %s = %lu. It must be a multiple of %lu.", name, field, value, unit);
}

void Call::require_unit_flag(uint32_t value) const {
  if (value == 0 || value == 2 || value == 3) return;
  stop(Fault::BadParameter, "%s has unitFlag = %u. It must be 0, 2 or 3.", name, value);
}

void Call::require_place(const char* role, const Operand& operand, std::initializer_list<Space> spaces) const {
  const Space actual = operand.address.space;
  if (std::find(spaces.begin(), spaces.end(), actual) != spaces.end()) {
    return require_aligned(role, operand.address, alignment_in(actual));
  }
  if (actual == Space::None)
    stop(Fault::BadParameter, "The %s of %s is a tensor that was never given any memory.", role, name);
  std::string allowed;
  for (Space space : spaces) allowed += (allowed.empty() ? "" : " or ") + std::string(name_of(space));
  stop(Fault::BadParameter, "The %s of %s is in %s. It must be in %s.", role, name, name_of(actual), allowed.c_str());
}

void Call::require_aligned(const char* role, const Address& address, uint32_t alignment) const {
  const uint64_t excess = address.at % alignment;
  if (excess == 0) return;
  report(Fault::MisalignedAccess,
         "The %s of %s must start at a multiple of %u bytes in %s. It starts %lu bytes after one.", role, name,
         alignment, name_of(address.space), excess);
}

void Call::require_disjoint(const Shape& destination) const {
  if (!runs_overlap(destination)) return;
  stop(Fault::BadParameter,
       "%s writes some bytes twice, and a device may keep either value. Its destination strides are too small.", name);
}

}  // namespace ascend_sim::cube
