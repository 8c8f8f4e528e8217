// Runs an operator's host code so that its crashes and its messages come back as data.
#pragma once

#include <functional>

#include "json.h"

namespace ascend_sim::host {

// Runs the work, and returns an `Answer` of operators/host_library.py. It is valid until the thread's next call.
const char* guarded(const std::function<Json()>& work);

// Ends the guarded work with a finding of this kind.
[[noreturn]] void fail(const char* kind, const std::string& message);

// Returns what host code gets as the address of a tensor on the device. A read of it crashes, as on a real host.
void* device_address();

}  // namespace ascend_sim::host
