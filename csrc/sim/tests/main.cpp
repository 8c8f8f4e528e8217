// Runs all of the simulator's C++ tests.
#include <cstdio>
#include <random>

#include "check.h"

namespace {

constexpr long kMostFailuresShown = 20;
long checks = 0;
long failures = 0;
std::mt19937_64 generator;

}  // namespace

void expect(bool holds, const char* text, const char* file, int line) {
  ++checks;
  if (holds) return;
  ++failures;
  if (failures <= kMostFailuresShown) std::printf("%s:%d: failed: %s\n", file, line, text);
}

int64_t below(int64_t limit) { return generator() % limit; }

int main() {
  test_addressing();
  test_elements();
  test_memory();
  std::printf("%ld checks, %ld failed\n", checks, failures);
  return failures ? 1 : 0;
}
