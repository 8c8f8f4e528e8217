// The arguments of a C function whose signature is known only at run time, and the handles made for them.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <utility>

#include "libraries.h"

#if !defined(__linux__) || !(defined(__x86_64__) || defined(__aarch64__))
#error "Arguments::call relies on the calling conventions of Linux on x86-64 and aarch64"
#endif

namespace ascend::aclnn {

using Handle = std::unique_ptr<void, int32_t (*)(void*)>;

// Both conventions give floating-point arguments eight registers of their own, and every other argument the next
// register or 8-byte stack slot. So one prototype serves every function with at most eight of the former.
class Arguments {
 public:
  void add_word(uint64_t word) { next(words_, word_count_) = word; }
  void add_pointer(const void* pointer) { add_word(reinterpret_cast<uintptr_t>(pointer)); }
  void add_handle(Handle handle) { add_pointer(handles_.emplace_back(std::move(handle)).get()); }
  void add_text(const std::string& text) {
    add_pointer(texts_.emplace_back(std::make_unique<std::string>(text))->data());
  }

  // A float lies in the low half of its register.
  template <class Real>
  void add_real(Real value) {
    std::memcpy(&next(reals_, real_count_), &value, sizeof value);
  }

  int32_t call(void* function) const {
    return call(function, std::make_index_sequence<kReals>(), std::make_index_sequence<kWords>());
  }

 private:
  static constexpr size_t kReals = 8, kWords = 96;
  template <class Type, size_t>
  using Each = Type;

  template <size_t... kReal, size_t... kWord>
  int32_t call(void* function, std::index_sequence<kReal...>, std::index_sequence<kWord...>) const {
    using Prototype = int32_t(Each<double, kReal>..., Each<uint64_t, kWord>...);
    return reinterpret_cast<Prototype*>(function)(reals_[kReal]..., words_[kWord]...);
  }

  template <class Slots>
  static typename Slots::reference next(Slots& slots, size_t& count) {
    if (count == slots.size()) throw std::length_error("the operator has too many arguments");
    return slots[count++];
  }

  std::array<double, kReals> reals_{};
  std::array<uint64_t, kWords> words_{};
  size_t real_count_ = 0, word_count_ = 0;
  std::vector<Handle> handles_;
  std::vector<std::unique_ptr<std::string>> texts_;
};

}  // namespace ascend::aclnn
