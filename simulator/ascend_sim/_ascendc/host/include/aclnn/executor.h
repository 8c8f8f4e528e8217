// The tensors and the executor with which a handwritten aclnn entry lists its steps.
#pragma once

#include "aclnn/arguments.h"
#include "cann/tensors.h"

namespace op {

using DataType = ge::DataType;
using Format = ge::Format;
using Shape = gert::Shape;
constexpr size_t MAX_DIM_NUM = Shape::kMaxDimNum;
template <class T, size_t = 0>
using FVector = std::vector<T>;
using Strides = FVector<int64_t>;
using ShapeVector = FVector<int64_t>;

inline ShapeVector ToShapeVector(const Shape& shape) { return {&shape[0], &shape[0] + shape.GetDimNum()}; }

}  // namespace op

namespace ascend_sim::aclnn {

template <class T>
struct Array {
  uint64_t Size() const { return items.size(); }
  const T* GetData() const { return items.data(); }
  const T& operator[](uint64_t index) const { return items[index]; }

  std::vector<T> items;
};

inline op::Strides contiguous_strides(const op::Shape& shape) {
  op::Strides strides(shape.GetDimNum(), 1);
  for (size_t axis = strides.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

}  // namespace ascend_sim::aclnn

struct aclIntArray : ascend_sim::aclnn::Array<int64_t> {};
struct aclFloatArray : ascend_sim::aclnn::Array<float> {};
struct aclBoolArray : ascend_sim::aclnn::Array<uint8_t> {};
struct aclTensorList : ascend_sim::aclnn::Array<const aclTensor*> {};

// A view of memory. A tiling sees its original shape and its storage shape, which start as those of the storage.
struct aclTensor {
  op::DataType GetDataType() const { return type; }
  const op::Shape& GetViewShape() const { return view_shape; }
  const op::Shape& GetOriginalShape() const { return original_shape; }
  const op::Shape& GetStorageShape() const { return storage_shape; }
  const op::Strides& GetViewStrides() const { return strides; }
  int64_t GetViewOffset() const { return offset; }
  op::Format GetViewFormat() const { return view_format; }
  op::Format GetOriginalFormat() const { return original_format; }
  op::Format GetStorageFormat() const { return storage_format; }
  int64_t Size() const { return view_shape.GetShapeSize(); }
  bool IsEmpty() const { return Size() == 0; }

  void SetDataType(op::DataType value) { type = value; }
  void SetOriginalShape(const op::Shape& shape) const { original_shape = shape; }
  void SetStorageShape(const op::Shape& shape) const { storage_shape = shape; }
  void SetViewFormat(op::Format format) { view_format = format; }
  void SetOriginalFormat(op::Format format) { original_format = format; }
  void SetStorageFormat(op::Format format) { storage_format = format; }

  void SetViewShape(const op::Shape& shape) {
    view_shape = shape;
    strides = ascend_sim::aclnn::contiguous_strides(shape);
  }

  void set_all_shapes(const op::Shape& shape) {
    SetViewShape(shape);
    original_shape = storage_shape = shape;
  }

  op::DataType type;
  op::Format view_format, original_format, storage_format;
  op::Shape view_shape;
  mutable op::Shape original_shape, storage_shape;
  op::Strides strides;
  int64_t offset = 0;
  // The memory is the caller's, or else the executor's buffer with this number, or else values on the host.
  void* storage = nullptr;
  uint64_t buffer = 0;
  std::shared_ptr<aclIntArray> host_values;
};

// Owns the tensors between the steps of one call. The steps themselves are kept by operators/executors.py.
struct aclOpExecutor {
  ~aclOpExecutor();

  aclTensor* AllocTensor(const op::Shape& shape, op::DataType type, op::Format format = op::Format::FORMAT_ND);
  aclTensor* AllocTensor(op::DataType type, op::Format format, op::Format) { return AllocTensor({}, type, format); }
  aclTensor* CreateView(const aclTensor* tensor, const op::Shape& shape, int64_t offset);
  const aclTensor* ConvertToTensor(const aclIntArray* values, op::DataType type);
  aclTensorList* AllocTensorList(const aclTensor* const* tensors, uint64_t count);
  aclIntArray* AllocIntArray(const int64_t* values, uint64_t count);
  uint64_t GetWorkspaceSize() const { return workspace_size; }

  uint64_t workspace_size = 0;
  std::vector<std::shared_ptr<void>> owned;
};

namespace l0op {

const aclTensor* Contiguous(const aclTensor* tensor, aclOpExecutor* executor);
const aclTensor* ViewCopy(const aclTensor* source, const aclTensor* target, aclOpExecutor* executor);
const aclTensor* Reshape(const aclTensor* tensor, const op::Shape& shape, aclOpExecutor* executor);
const aclTensor* Reshape(const aclTensor* tensor, const aclIntArray* shape, aclOpExecutor* executor);
const aclTensor* Transpose(const aclTensor* tensor, const aclIntArray* order, aclOpExecutor* executor);
const aclTensor* Slice(const aclTensor* tensor, const aclIntArray* starts, const aclIntArray* sizes,
                       aclOpExecutor* executor);
// `widths` has two numbers for each axis: the zeros before it, and those after it.
const aclTensor* Pad(const aclTensor* tensor, const aclTensor* widths, aclOpExecutor* executor);

}  // namespace l0op

namespace ascend_sim::aclnn {

struct Operands {
  Arguments inputs, outputs, attributes = {};
};

// Sets the shapes of the outputs.
aclnnStatus infer_shapes(uint64_t project, const char* type, const Operands& operands);
aclnnStatus add_launch(uint64_t project, const char* type, const Operands& operands, aclOpExecutor* executor);

}  // namespace ascend_sim::aclnn
