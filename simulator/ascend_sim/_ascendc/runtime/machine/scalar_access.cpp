// Accesses by the scalar unit: GetValue, SetValue and their like, and those that the kernel makes through a pointer.
#include <cstring>

#include "state.h"

namespace ascend_sim::machine {
namespace {

constexpr int64_t kStepsPerAccess = 30;

Address in_gm(const void* pointer) {
  const uint64_t address = reinterpret_cast<uint64_t>(pointer);
  return {Space::GM, address, address};
}

Access access_for(const ScalarAccess& scalar, const Address& address, Use use) {
  return scalar_access(state().sites.here(scalar.call), use, address.is_raw);
}

// Gives a read its value. `data` need not be the memory itself.
void deliver(const ScalarAccess& scalar, uint8_t* memory, const uint8_t* data) {
  if (scalar.value != nullptr) {
    memcpy(scalar.value, data, scalar.size);
  } else if (data != memory) {
    show_until_next_step(memory, data, scalar.size);
  }
}

void read_bytes(const ScalarAccess& scalar, Bytes bytes, Site site, const Address& address, const Region* region) {
  note_defined_data(bytes.data, scalar.size);
  const std::vector<uint8_t> garbage = check_scalar_read(bytes, scalar.size, site, address, region);
  deliver(scalar, bytes.data, garbage.empty() ? bytes.data : garbage.data());
}

void write_bytes(const ScalarAccess& scalar, Bytes bytes) {
  memset(bytes.undefined, 0, scalar.size);
  if (scalar.value != nullptr) memcpy(bytes.data, scalar.value, scalar.size);
}

void access_on_chip(const Address& address, const ScalarAccess& scalar) {
  if (address.space != Space::UB && address.space != Space::None) {
    stop(Fault::BadParameter, "%s %s %s, but the scalar unit reaches only GM and UB.", scalar.call,
         scalar.is_write ? "writes" : "reads", name_of(address.space));
  }
  const Access access = access_for(scalar, address, scalar.is_write ? Use::Write : Use::Read);
  OnChipMemory& memory = check_on_chip(address, {0, static_cast<int64_t>(scalar.size)}, access.site, scalar.is_write);
  state().histories.start_operand();
  state().histories.record({access, address.space, memory.cells}, address.at, scalar.size);
  const Bytes bytes = {memory.data + address.at, memory.undefined + address.at};
  if (scalar.is_write) return write_bytes(scalar, bytes);
  read_bytes(scalar, bytes, access.site, address, nullptr);
}

void record_in_gm(Region& region, uint64_t address, uint64_t size, const Access& access,
                  std::vector<Contest>* contests) {
  state().histories.start_operand();
  state().histories.record({access, Space::GM, region.cells, region.index, contests}, address - region.origin, size);
}

void read_in_gm(Region& region, const Address& address, const ScalarAccess& scalar, const Access& access) {
  if (!scalar.uses_cache) note_global_access(address.at, false);
  region.was_read_back |= region.description.written && reads_own_write(region, address.at);
  region.prepare(address.at, scalar.size);

  const std::optional<uint64_t> flag = poll_flag(region, address.at, scalar.size, access, scalar.uses_cache);
  record_in_gm(region, address.at, scalar.size, access, nullptr);
  if (scalar.uses_cache) read_through_cache(region, address.at, address.at + scalar.size, access.site);
  const Bytes bytes = region.bytes_at(address.at);
  if (flag) return deliver(scalar, bytes.data, reinterpret_cast<const uint8_t*>(&*flag));
  read_bytes(scalar, bytes, access.site, address, &region);
}

void write_in_gm(Region& region, uint64_t address, const ScalarAccess& scalar, const Access& access) {
  note_global_access(address, true);
  region.prepare_to_write(address, scalar.size);

  std::vector<Contest> contests;
  record_in_gm(region, address, scalar.size, access, &contests);
  if (scalar.uses_cache) {
    write_through_cache(region, address, address + scalar.size, access.site);
  } else {
    post_past_cache(region, address, scalar.size, access);
  }

  const std::vector<uint8_t> before = save_contested(contests, region);
  write_bytes(scalar, region.bytes_at(address));
  if (contests.empty()) return;
  if (scalar.value != nullptr) return settle_contests(contests, before, access, region);
  after_raw_access([=, &region] { settle_contests(contests, before, access, region); });
}

void access_in_gm(const Address& address, const ScalarAccess& scalar) {
  const Use kind_of_write = scalar.uses_cache ? Use::CachedWrite : Use::Write;
  const Access access = access_for(scalar, address, scalar.is_write ? kind_of_write : Use::Read);
  const uint64_t end = address.at + scalar.size;
  Region* region = state().global_memory.intended_by(address);
  if (region == nullptr || !region->contains(address.at) || !region->contains(end - 1)) {
    report_outside_region(region, address.at, end, access.site, scalar.is_write);
    // The kernel's own load or store would follow, and could damage the process.
    if (scalar.value == nullptr) end_launch();
    if (!scalar.is_write) memset(scalar.value, 0, scalar.size);
    return;
  }
  if (scalar.is_write) return write_in_gm(*region, address.at, scalar, access);
  read_in_gm(*region, address, scalar, access);
}

}  // namespace

Access scalar_access(Site site, Use use, bool is_raw) {
  now.steps_left -= kStepsPerAccess;
  return {running().index, running().issued[kS], site, 0, kS, use, is_raw};
}

void access_scalar(const Address& address, const ScalarAccess& scalar) {
  trace(address.at);
  if (address.space == Space::GM) return access_in_gm(address, scalar);
  access_on_chip(address, scalar);
}

}  // namespace ascend_sim::machine

namespace ascend_sim {
using namespace machine;

// Code for both kinds of core may use a tensor in UB. On a cube core, GetValue then gives 0 and SetValue does nothing.

void read_scalar(const Address& address, void* value, size_t size) {
  if (address.space == Space::UB && on_cube_core()) {
    memset(value, 0, size);
    return;
  }
  access_scalar(address, {"GetValue", false, value, size});
}

void write_scalar(const Address& address, const void* value, size_t size) {
  if (address.space == Space::UB && on_cube_core()) return;
  access_scalar(address, {"SetValue", true, const_cast<void*>(value), size});
}

void read_past_cache(const void* pointer, void* value, size_t size) {
  count_possible_poll();
  access_scalar(in_gm(pointer), {"ReadGmByPassDCache", false, value, size, false});
}

void write_past_cache(void* pointer, const void* value, size_t size) {
  access_scalar(in_gm(pointer), {"WriteGmByPassDCache", true, const_cast<void*>(value), size, false});
}

}  // namespace ascend_sim
