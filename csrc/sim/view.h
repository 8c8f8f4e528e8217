// Which bytes belong to a strided tensor.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace ascend::sim {

class View {
 public:
  // Strides count elements and are not negative, as in torch.
  View(const std::vector<int64_t>& sizes, const std::vector<int64_t>& strides, int64_t element_size)
      : run_(element_size) {
    std::vector<Axis> axes;
    for (size_t i = 0; i < sizes.size(); ++i) {
      if (sizes[i] == 0) return;
      if (sizes[i] > 1 && strides[i] > 0) axes.push_back({sizes[i], strides[i] * element_size, 0});
    }
    std::sort(axes.begin(), axes.end(), [](const Axis& a, const Axis& b) { return a.stride < b.stride; });
    span_ = run_;
    for (Axis axis : axes) {
      axis.inner_span = span_;
      span_ += (axis.size - 1) * axis.stride;
      if (axes_.empty() && axis.stride <= run_) {
        run_ = span_;
      } else {
        axes_.push_back(axis);
      }
    }
  }

  bool spans(int64_t offset, int64_t bytes) const { return offset >= 0 && offset <= span_ - bytes; }

  // The first byte of [offset, offset + bytes) that is not the tensor's, counted from offset; `bytes` if none.
  int64_t owned_prefix(int64_t offset, int64_t bytes) const {
    if (offset < 0 || offset >= span_) return 0;
    if (axes_.empty()) return std::min(bytes, span_ - offset);
    int64_t owned = 0;
    while (owned < bytes) {
      const int64_t run = run_from(offset + owned, axes_.size());
      if (run == 0) return owned;
      owned += run;
    }
    return bytes;
  }

 private:
  struct Axis {
    int64_t size, stride, inner_span;
  };

  int64_t run_from(int64_t offset, size_t rank) const {
    if (rank == 0) return std::max<int64_t>(run_ - offset, 0);
    const Axis& axis = axes_[rank - 1];
    // Only overlapping views have more than one candidate index.
    for (int64_t index = std::min(offset / axis.stride, axis.size - 1);
         index >= 0 && offset - index * axis.stride < axis.inner_span; --index) {
      if (const int64_t run = run_from(offset - index * axis.stride, rank - 1)) return run;
    }
    return 0;
  }

  int64_t run_;  // bytes in each run without gaps
  int64_t span_ = 0;
  std::vector<Axis> axes_;
};

}  // namespace ascend::sim
