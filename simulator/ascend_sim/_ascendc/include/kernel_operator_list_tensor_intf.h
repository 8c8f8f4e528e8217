// A list of tensors, as the host packs it for an operator with a dynamic number of inputs.
//
// The list is made of words of 8 bytes. The first is the byte offset of the tensors' pointers, which come last.
// Before those, each tensor has one word with its rank and its index, and then one word for each dimension.
#pragma once

#include "kernel_operator.h"

namespace AscendC {

template <class T>
class TensorDesc {
 public:
  void SetShapeAddr(uint64_t* shape) { shape_ = shape; }
  uint64_t GetDim() const { return rank_; }
  uint64_t GetIndex() const { return index_; }
  uint64_t GetShape(uint32_t axis) const { return shape_[axis]; }
  T* GetDataPtr() const { return data_; }

  GlobalTensor<T> GetDataObj() const {
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(data_);
    return tensor;
  }

 private:
  friend class ListTensorDesc;

  uint32_t rank_ = 0;
  uint32_t index_ = 0;
  uint64_t* shape_ = nullptr;
  T* data_ = nullptr;
};

class ListTensorDesc {
 public:
  ListTensorDesc() {}
  ListTensorDesc(void* list, uint32_t = 0, uint32_t = 0) { Init(list); }

  void Init(void* list, uint32_t = 0, uint32_t = 0) {
    words_.SetGlobalBuffer(static_cast<uint64_t*>(list));
    first_pointer_ = words_.GetValue(0) / sizeof(uint64_t);
  }

  uint32_t GetSize() const {
    uint32_t count = 0;
    for (uint64_t word = 1; word < first_pointer_; word = next_description(word)) ++count;
    return count;
  }

  template <class T>
  T* GetDataPtr(uint32_t index) const {
    return reinterpret_cast<T*>(words_.GetValue(first_pointer_ + index));
  }

  template <class T>
  void GetDesc(TensorDesc<T>& description, uint32_t index) const {
    description.data_ = GetDataPtr<T>(index);
    uint64_t word = 1;
    for (uint32_t earlier = 0; earlier < index; ++earlier) word = next_description(word);
    const uint64_t rank_and_index = words_.GetValue(word);
    description.rank_ = static_cast<uint32_t>(rank_and_index);
    description.index_ = rank_and_index >> 32;
    for (uint32_t axis = 0; axis < description.rank_; ++axis)
      description.shape_[axis] = words_.GetValue(word + 1 + axis);
  }

 private:
  uint64_t next_description(uint64_t word) const {
    const uint32_t rank = static_cast<uint32_t>(words_.GetValue(word));
    if (rank == 0) ascend_sim::unsupported("ListTensorDesc with a tensor of no dimensions");
    return word + 1 + rank;
  }

  GlobalTensor<uint64_t> words_;
  uint64_t first_pointer_ = 0;
};

}  // namespace AscendC
