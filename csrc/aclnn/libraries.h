// Finds CANN's functions at run time, so that nothing of CANN is needed to build.
#pragma once

#include <dlfcn.h>

#include <stdexcept>
#include <string>
#include <vector>

namespace ascend::aclnn {

class Libraries {
 public:
  explicit Libraries(std::vector<std::string> paths) : paths_(std::move(paths)) {}

  // The first hit wins. A library is opened when it is first needed, and stays open, as CANN requires.
  void* find(const std::string& symbol) {
    for (size_t index = 0; index < paths_.size(); ++index) {
      if (index == handles_.size()) handles_.push_back(dlopen(paths_[index].c_str(), RTLD_LAZY));
      if (void* address = handles_[index] ? dlsym(handles_[index], symbol.c_str()) : nullptr) return address;
    }
    return nullptr;
  }

  template <class Signature>
  Signature* function(const std::string& symbol) {
    void* address = find(symbol);
    if (!address) throw std::runtime_error("no CANN library has " + symbol);
    return reinterpret_cast<Signature*>(address);
  }

 private:
  std::vector<std::string> paths_;
  std::vector<void*> handles_;
};

}  // namespace ascend::aclnn
