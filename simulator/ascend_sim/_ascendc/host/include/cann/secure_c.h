// The C functions that are told the size of their target.
#pragma once

#include <stdio.h>
#include <string.h>

#include <cerrno>

using errno_t = int;
#define EOK 0

inline errno_t memcpy_s(void* target, size_t capacity, const void* source, size_t bytes) {
  if (target == nullptr || source == nullptr) return EINVAL;
  if (capacity == 0 || bytes > capacity) return ERANGE;
  memcpy(target, source, bytes);
  return EOK;
}

inline errno_t memset_s(void* target, size_t capacity, int value, size_t bytes) {
  if (target == nullptr) return EINVAL;
  memset(target, value, bytes < capacity ? bytes : capacity);
  return capacity == 0 || bytes > capacity ? ERANGE : EOK;
}

// Returns -1 if the text is cut short.
template <class... Values>
int snprintf_s(char* target, size_t capacity, size_t most, const char* pattern, Values... values) {
  const size_t room = most < capacity ? most + 1 : capacity;
  const int length = snprintf(target, room, pattern, values...);
  return static_cast<size_t>(length) < room ? length : -1;
}
