// Comes first in each source that uses torch. The build compiles the text up to the marker only once.
#pragma once

#include <torch/extension.h>

// When a source is compiled for a core, it must not register its operators a second time.
#ifdef __CCE_AICORE__
#undef TORCH_LIBRARY
#undef TORCH_LIBRARY_FRAGMENT
#undef TORCH_LIBRARY_IMPL
#define TORCH_LIBRARY(name, library) static void C10_ANONYMOUS_VARIABLE(never_called)(torch::Library & library)
#define TORCH_LIBRARY_FRAGMENT(name, library) TORCH_LIBRARY(name, library)
#define TORCH_LIBRARY_IMPL(name, key, library) TORCH_LIBRARY(name, library)
#endif

struct ascend_sim_end_of_torch;
