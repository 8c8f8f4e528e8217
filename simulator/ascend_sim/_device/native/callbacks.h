// Calls from the backend into Python. They go through torch's dispatcher, which takes the GIL and carries exceptions.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <string>

namespace ascend::device {

// Calls the operator `ascend_sim::name`, which `callbacks.py` implements, and returns its results.
inline c10::Stack call_python(const std::string& name, c10::Stack arguments) {
  const auto callback = c10::Dispatcher::singleton().findSchemaOrThrow(("ascend_sim::" + name).c_str(), "");
  callback.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), &arguments);
  return arguments;
}

}  // namespace ascend::device
