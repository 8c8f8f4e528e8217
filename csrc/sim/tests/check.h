// What the simulator's C++ tests share. `tox -e sanitize` runs them under AddressSanitizer and UBSan.
#pragma once

#include <cstdint>

#define EXPECT(condition) expect(condition, #condition, __FILE__, __LINE__)
void expect(bool holds, const char* text, const char* file, int line);

// A random number from 0 to limit - 1. The sequence is the same in every run.
int64_t below(int64_t limit);

void test_addressing();
void test_elements();
void test_memory();
