// Pointers that a kernel gets from its tensors, and the loads and stores that it makes through pointers.
//
// The machine hears of such a load or store just before it happens, and sees only the address.
#include <link.h>

#include <cstring>
#include <set>

#include "state.h"

namespace ascend_sim::machine {
namespace {

// The buffers on the chip that a core has taken a pointer into. No pointer should lead anywhere else.
struct BuffersWithPointers {
  std::set<std::pair<uint64_t, uint64_t>> in[kSpaceCount];  // As the `begin` and `end` of an Address.
};

// The latest results of `tensor(index)`. One expression can hold several before it uses them.
struct References {
  static constexpr int kCount = 4;
  uint64_t pointers[kCount] = {};
  Address addresses[kCount];
  uint64_t made = 0;
};

// Gives an address the buffer that its pointer most likely came from.
Address in_likely_buffer(Address address) {
  const auto& buffers = core_state<BuffersWithPointers>().in[static_cast<int>(address.space)];
  for (const auto& [begin, end] : buffers) {
    if (end == 0) return {address.space, address.at, 0, 0, true};
    // Of those that start before the address, the one that reaches furthest gives the fewest findings.
    if (address.end != 0 && (begin > address.at || end <= address.end)) continue;
    address.begin = begin;
    address.end = end;
  }
  return address;
}

// Finds the space of the running core that a pointer leads into.
std::optional<Address> find_on_chip(uint64_t pointer) {
  for (int space = 0; space < kSpaceCount; ++space) {
    const OnChipMemory* memory = running().memories[space];
    if (memory == nullptr || !memory->is_in_window(pointer)) continue;
    return in_likely_buffer({static_cast<Space>(space), static_cast<uint32_t>(pointer), 0, 0, true});
  }
  return std::nullopt;
}

// Says whether an address is in a constant or a global variable of some library.
bool is_static(uint64_t address) {
  static std::vector<Extent> segments;
  const auto holds = [&](Extent segment) {
    return int64_t(address) >= segment.begin && int64_t(address) < segment.end;
  };
  if (std::any_of(segments.begin(), segments.end(), holds)) return true;

  const auto add_segment = [](dl_phdr_info* library, size_t, void* wanted) {
    for (int index = 0; index < library->dlpi_phnum; ++index) {
      const auto& header = library->dlpi_phdr[index];
      const uint64_t begin = library->dlpi_addr + header.p_vaddr;
      if (header.p_type != PT_LOAD || *static_cast<uint64_t*>(wanted) - begin >= header.p_memsz) continue;
      segments.push_back({int64_t(begin), int64_t(begin + header.p_memsz)});
      return 1;
    }
    return 0;
  };
  return dl_iterate_phdr(add_segment, &address) != 0;
}

// Keeps the first value of a global variable, which the next core must find there.
void note_write_of_variable(uint64_t pointer, uint64_t size) {
  auto* variable = reinterpret_cast<uint8_t*>(pointer);
  for (uint64_t byte = 0; byte < size; ++byte) state().first_values.try_emplace(variable + byte, variable[byte]);
}

}  // namespace

void access_through_pointer(uint64_t pointer, uint64_t size, bool is_write) {
  if (size == 0) return;
  if (running().has_made_references) {
    const References& references = core_state<References>();
    for (int index = 0; index < References::kCount; ++index) {
      if (pointer != 0 && references.pointers[index] == pointer)
        return access_scalar(references.addresses[index], {"A tensor's operator()", is_write, nullptr, size});
    }
  }

  const ScalarAccess scalar = {"A raw pointer", is_write, nullptr, size};
  const Address global = {Space::GM, pointer, pointer, 0, true};
  if (state().global_memory.find_known(pointer) != nullptr) return access_scalar(global, scalar);
  if (const std::optional<Address> on_chip = find_on_chip(pointer)) return access_scalar(*on_chip, scalar);
  if (!is_static(pointer)) return access_scalar(global, scalar);
  if (is_write) note_write_of_variable(pointer, size);
}

void after_raw_access(std::function<void()> work) {
  state().after_raw_access.push_back(std::move(work));
  now.watches_steps = true;
}

void show_until_next_step(uint8_t* memory, const uint8_t* bytes, uint64_t size) {
  const std::vector<uint8_t> true_bytes(memory, memory + size);
  memcpy(memory, bytes, size);
  after_raw_access([=] { memcpy(memory, true_bytes.data(), size); });
}

void finish_raw_access() {
  now.watches_steps = state().trial.has_value();
  for (const auto& work : std::exchange(state().after_raw_access, {})) work();
}

}  // namespace ascend_sim::machine

namespace ascend_sim {
using namespace machine;

namespace {

void* host_pointer(const Address& address) {
  if (address.space == Space::GM) return reinterpret_cast<void*>(address.at);
  if (address.space == Space::None) return nullptr;
  return memory_of(address.space).data + static_cast<uint32_t>(address.at);
}

}  // namespace

void* pointer_to(const Address& address) {
  core_state<BuffersWithPointers>().in[static_cast<int>(address.space)].insert({address.begin, address.end});
  return host_pointer(address);
}

void* reference_to(const Address& address) {
  if (address.space == Space::None) stop(Fault::BadParameter, "This LocalTensor was never given a buffer.");
  // The kernel may also take the address of the element.
  void* pointer = address.space == Space::GM ? host_pointer(address) : pointer_to(address);
  running().has_made_references = true;
  References& references = core_state<References>();
  const int index = references.made++ % References::kCount;
  references.pointers[index] = reinterpret_cast<uint64_t>(pointer);
  references.addresses[index] = address;
  return pointer;
}

Address address_of(const volatile void* pointer, Space expected) {
  const uint64_t value = reinterpret_cast<uint64_t>(pointer);
  if (const std::optional<Address> on_chip = find_on_chip(value)) return *on_chip;
  if (expected == Space::GM) return {Space::GM, value, value, 0, true};
  return {expected, static_cast<uint32_t>(value), 0, 0, true};
}

}  // namespace ascend_sim
