// What the tilings of the high-level calls share.
//
// They are the simulator's own. Each gives a valid answer, which is not the vendor's, and the report says so.
#pragma once

#include <algorithm>
#include <cstdint>

#include "ascendc/library_tilings.h"
#include "tiling/platform/platform_ascendc.h"

extern "C" void ascend_sim_stand_in_for(const char* library);

namespace ascend_sim::host {

// `hand_over` fills in a plain struct, or the class of the same name that has setters.
#define ASCEND_SIM_SET(type, name) to.set_##name(from.name);
#define ASCEND_SIM_HAND_OVER(Struct)                                       \
  inline void hand_over(const ::Struct& from, ::Struct& to) { to = from; } \
  template <class WithSetters>                                             \
  void hand_over(const ::Struct& from, WithSetters& to) {                  \
    ASCEND_SIM_FIELDS_OF_##Struct(ASCEND_SIM_SET)                          \
  }

ASCEND_SIM_HAND_OVER(TCubeTiling)
ASCEND_SIM_HAND_OVER(SoftMaxTiling)
ASCEND_SIM_HAND_OVER(TopkTiling)

#undef ASCEND_SIM_HAND_OVER
#undef ASCEND_SIM_SET

constexpr int64_t pieces(int64_t size, int64_t piece) { return (size + piece - 1) / piece; }
constexpr int64_t padded(int64_t size, int64_t unit) { return pieces(size, unit) * unit; }

}  // namespace ascend_sim::host
