// torch_npu's task queue. Here each task runs at once.
//
// This header does without torch's, so that a source of kernels which includes it stays quick to compile.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>

#include "acl/acl.h"

namespace at_npu::native {

class OpCommand {
 public:
  OpCommand& Name(const std::string& name) {
    name_ = name;
    return *this;
  }

  OpCommand& SetCustomHandler(std::function<int()> task) {
    task_ = std::move(task);
    return *this;
  }

  void Run() { RunOpApi(name_, task_); }

  static void RunOpApi(const std::string& name, const std::function<int()>& task, bool = false) {
    if (const int error = task()) throw std::runtime_error(name + " failed with error code " + std::to_string(error));
  }

  static void RunOpApiV2(const std::string& name, const std::function<int()>& task, bool = false) {
    RunOpApi(name, task);
  }

 private:
  std::string name_;
  std::function<int()> task_;
};

}  // namespace at_npu::native
