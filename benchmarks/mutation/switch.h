// Says which of the mutants in a build is switched on. The machine does not watch this code.
#pragma once

#include <cstdlib>

__attribute__((no_sanitize("thread", "coverage"))) inline bool is_mutant(long name) {
  static const long chosen = std::strtol(std::getenv("ASCEND_MUTANT"), nullptr, 16);
  return name == chosen;
}
