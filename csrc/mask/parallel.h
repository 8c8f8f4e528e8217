// Shares independent tasks among a bounded number of threads.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace ascend::mask {

// Calls `task(index)` for each index below `tasks`. The caller is one of the threads.
template <class Task>
void parallel_for(int64_t tasks, int threads, const Task& task) {
  std::atomic<int64_t> next{0};
  std::exception_ptr failure;
  std::once_flag first_failure;
  const auto work = [&] {
    try {
      for (int64_t index; (index = next++) < tasks;) task(index);
    } catch (...) {
      next = tasks;
      std::call_once(first_failure, [&] { failure = std::current_exception(); });
    }
  };
  std::vector<std::thread> helpers;
  helpers.reserve(std::max(threads, 1));
  try {
    for (int64_t count = 1; count < std::min<int64_t>(threads, tasks); ++count) helpers.emplace_back(work);
  } catch (const std::system_error&) {
    // The threads that did start take over the work.
  }
  work();
  for (std::thread& helper : helpers) helper.join();
  if (failure) std::rethrow_exception(failure);
}

// Calls `task(begin, end)` on a few ranges for each thread. Each begins at a multiple of `unit`.
template <class Task>
void parallel_ranges(int64_t count, int64_t unit, int threads, const Task& task) {
  const int64_t step = (count / unit / (4 * threads) + 1) * unit;
  parallel_for((count + step - 1) / step, threads,
               [&](int64_t index) { task(index * step, std::min(count, (index + 1) * step)); });
}

}  // namespace ascend::mask
