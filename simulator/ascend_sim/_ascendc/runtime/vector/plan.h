// Which elements a vector instruction works on. This follows from its arguments and from the mask register.
#pragma once

#include "ascendc/masks.h"
#include "checks.h"

namespace ascend_sim::vector {

// A lane is the place of one element in a repeat.
constexpr uint32_t kMostLanes = 128;

// The lanes that take part in one repeat.
struct Lanes {
  using Bits = unsigned __int128;

  Bits bits = 0;
  uint32_t span = 0;      // One more than the last lane that takes part.
  bool has_gaps = false;  // Whether a lane before that one is left out.

  Lanes() = default;
  explicit Lanes(Bits chosen);
  static Lanes first(uint32_t count);

  bool has(uint32_t lane) const { return bits >> lane & 1; }
};

struct Plan {
  const char* call;
  uint32_t width;  // The lanes of a whole repeat.
  bool is_contiguous;
  uint64_t repeats = 0;
  Lanes usual;
  Lanes last;  // A count can leave the last repeat with fewer lanes.

  // Also sets the mask register, as the call does. `bits` is the size of the call's largest element.
  Plan(const char* call, const Request& request, uint32_t bits, int64_t most_repeats = kMostRepeats);

  // Plans whole repeats, for a call that ignores the mask.
  Plan(const char* call, int64_t repeats, uint32_t bits, bool is_contiguous);

  const Lanes& lanes(uint64_t repeat) const { return repeat + 1 == repeats ? last : usual; }

  // Returns how many elements there are up to the last one that takes part.
  uint64_t extent() const { return repeats == 0 ? 0 : (repeats - 1) * width + last.span; }

 private:
  void cover(uint64_t count);
};

struct MaskRegister {
  bool counts = false;  // In counter mode, `low` is the number of elements.
  uint64_t low = ~uint64_t{0};
  uint64_t high = ~uint64_t{0};
};

MaskRegister& mask_register();

// Stores the mask of a request in the register, if the request says so.
void set_mask(const char* call, const Request& request, uint32_t width);

}  // namespace ascend_sim::vector
