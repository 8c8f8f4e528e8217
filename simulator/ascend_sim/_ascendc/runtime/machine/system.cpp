// What a kernel can ask about its core and its launch, and what it prints.
#include <cstring>

#include "state.h"

namespace ascend_sim {
using namespace machine;

namespace {

constexpr size_t kMostPrinted = 1 << 20;

// Formats one value. `flags` is what stands between the percent sign and the letter, without length modifiers.
std::string format_value(const std::string& flags, char letter, const Printable& value) {
  if (letter == 's') return format(("%" + flags + "s").c_str(), value.text != nullptr ? value.text : "(not a string)");
  if (strchr("fFeEgG", letter)) return format(("%" + flags + letter).c_str(), value.real);
  if (letter == 'c') return std::string(1, static_cast<char>(value.integer));
  if (letter == 'p') return format("0x%llx", static_cast<long long>(value.integer));
  if (!strchr("diuoxX", letter)) letter = 'd';
  return format(("%" + flags + "ll" + letter).c_str(), static_cast<long long>(value.integer));
}

std::string format_values(const char* pattern, const Printable* values, size_t count) {
  std::string text;
  for (const Printable* const end = values + count; *pattern != 0; ++pattern) {
    if (*pattern != '%' || pattern[1] == '%' || values == end) {
      text += *pattern;
      if (pattern[0] == '%' && pattern[1] == '%') ++pattern;
      continue;
    }
    const std::string flags(pattern + 1, strspn(pattern + 1, "0123456789.+-# "));
    pattern += 1 + flags.size();
    pattern += strspn(pattern, "lhzj");
    if (*pattern == 0) break;
    text += format_value(flags, *pattern, *values++);
  }
  return text;
}

}  // namespace

bool on_cube_core() { return running().is_cube; }

void* core_storage(const void* key, void* (*make)(), void (*drop)(void*)) {
  for (auto& [owner, part] : running().storage) {
    if (owner == key) return part.get();
  }
  return running().storage.emplace_back(key, std::shared_ptr<void>(make(), drop)).second.get();
}

int64_t block_count() { return state().launch.blocks; }

int64_t block_of_core() { return running().block; }

int64_t sub_block_count() { return running().is_cube ? 1 : state().launch.vectors_per_block; }

int64_t sub_block_index() { return running().sub_block; }

int64_t block_index() { return block_of_core() * sub_block_count() + sub_block_index(); }

int64_t system_cycle() { return ++core_state<int64_t>(); }

uint8_t* system_workspace() { return static_cast<uint8_t*>(running().system_workspace); }

void set_system_workspace(uint8_t* workspace) { running().system_workspace = workspace; }

void print(const char* pattern, const Printable* values, size_t count) {
  if (state().printed.size() < kMostPrinted) state().printed += format_values(pattern, values, count);
}

void fail_assertion(const char* condition, const char* pattern, const Printable* values, size_t count) {
  std::string detail = format_values(pattern, values, count);
  while (!detail.empty() && detail.back() == '\n') detail.pop_back();
  stop(Fault::Assertion, "The assertion `%s` is false.%s%s", condition, detail.empty() ? "" : " ", detail.c_str());
}

}  // namespace ascend_sim
