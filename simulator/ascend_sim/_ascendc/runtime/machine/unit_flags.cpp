// Unit flags order Mmad and Fixpipe for each fractal of L0C, with no SetFlag.
// An Mmad waits until a fractal is empty, and a Fixpipe until it is full. With the value 3 it then hands it over.
#include "shapes.h"
#include "state.h"

namespace ascend_sim::machine {

void apply_unit_flag(const Access& access, const Address& address, const Shape& shape, bool hands_over) {
  constexpr uint64_t kFractal = 1024;
  Core& core = running();
  const bool is_mmad = access.lane == kM;
  check_on_chip(address, extent_of(shape), access.site, is_mmad);
  core.unit_flags.resize(size_of(Space::L0C) / kFractal);

  std::vector<bool> is_used(core.unit_flags.size());
  const Shape runs = simplified(shape);
  for_each_run(runs, [&](int64_t offset) {
    const uint64_t begin = address.at + offset;
    for (uint64_t fractal = begin / kFractal; fractal * kFractal < begin + runs.run; ++fractal) is_used[fractal] = true;
  });

  bool waits_forever = false;
  for (size_t fractal = 0; fractal < is_used.size(); ++fractal) {
    if (!is_used[fractal]) continue;
    waits_forever |= core.unit_flags[fractal].is_full == is_mmad;
    core.known[access.lane].join(core.unit_flags[fractal].handed_over);
  }
  if (waits_forever && is_mmad) {
    report(Fault::Deadlock,
           "This Mmad waits for the unit flag of a part of L0C that no Fixpipe with unitFlag 3 has emptied.");
  } else if (waits_forever) {
    report(Fault::Deadlock,
           "This Fixpipe waits for the unit flag of a part of L0C that no Mmad with unitFlag 3 has filled.");
  }

  if (!hands_over) return;
  const Clock done = core.completion_of(access.lane);
  for (size_t fractal = 0; fractal < is_used.size(); ++fractal) {
    if (is_used[fractal]) core.unit_flags[fractal] = {is_mmad, done};
  }
}

}  // namespace ascend_sim::machine

void ascend_sim::clear_unit_flags() {
  for (machine::UnitFlag& flag : machine::running().unit_flags) flag.is_full = false;
}
