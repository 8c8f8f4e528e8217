// The device's random number generator. As on an NPU, its state is a seed and an offset.
#pragma once

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/EmptyTensor.h>

#include <array>
#include <cstring>
#include <random>

#include "memory.h"

namespace ascend::device {

class Generator final : public c10::GeneratorImpl {
 public:
  Generator() : GeneratorImpl(kNpu, c10::DispatchKeySet(c10::DispatchKey::PrivateUse1)) {}

  // Gives the CPU generator for one operator, and moves the offset on.
  at::Generator next_host_generator() {
    const std::lock_guard lock(mutex_);
    std::seed_seq mixer{state_.seed, state_.seed >> 32, state_.offset, state_.offset >> 32};
    std::array<uint32_t, 1> mixed;
    mixer.generate(mixed.begin(), mixed.end());
    state_.offset += kOffsetStep;
    return at::detail::createCPUGenerator(mixed[0]);
  }

  void set_current_seed(uint64_t seed) override { state_ = {seed, 0}; }
  uint64_t current_seed() const override { return state_.seed; }
  void set_offset(uint64_t offset) override { state_.offset = offset; }
  uint64_t get_offset() const override { return state_.offset; }

  uint64_t seed() override {
    set_current_seed(c10::detail::getNonDeterministicRandom());
    return state_.seed;
  }

  void set_state(const c10::TensorImpl& bytes) override {
    at::detail::check_rng_state(bytes);
    TORCH_CHECK(bytes.numel() == sizeof(State), "The state of an npu generator has ", sizeof(State), " bytes.");
    std::memcpy(&state_, bytes.data(), sizeof(State));
  }

  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    const auto bytes = at::detail::empty_cpu({int64_t{sizeof(State)}}, at::kByte);
    std::memcpy(bytes.data_ptr(), &state_, sizeof(State));
    return bytes.getIntrusivePtr();
  }

 private:
  struct State {
    uint64_t seed = c10::default_rng_seed_val;
    uint64_t offset = 0;
  };
  // Philox, which an NPU uses, gives four numbers at a time.
  static constexpr uint64_t kOffsetStep = 4;

  Generator* clone_impl() const override {
    auto* copy = new Generator;
    copy->state_ = state_;
    return copy;
  }

  State state_;
};

inline const at::Generator& default_generator() {
  static const auto* generator = new at::Generator(at::make_generator<Generator>());
  return *generator;
}

}  // namespace ascend::device
