// What an operator's tiling and inference are called with.
#pragma once

#include <optional>

#include "cann/tensors.h"
#include "tiling/platform/platform_ascendc.h"

namespace ascend_sim::host {

// The line that calls a function which has `Line line = Line()` as its last parameter.
struct Line {
  explicit Line(const char* file = __builtin_FILE(), int number = __builtin_LINE()) : file(file), number(number) {}

  const char* file;
  int number;
};

// The tensors of a call's inputs, or of its outputs. A parameter has none if it is absent, and several if it is a list.
struct Tensors {
  // An absent tensor may keep its place, with no value. See `Call` in operators/calls.py.
  std::vector<std::optional<gert::Tensor>> all;
  // For each parameter of the definition: its first place in `all`, and how many tensors it has.
  std::vector<size_t> starts, counts;

  gert::Tensor* at(size_t place) { return place < all.size() && all[place] ? &*all[place] : nullptr; }

  gert::Tensor* declared(size_t parameter, size_t member = 0) {
    return parameter < counts.size() && member < counts[parameter] ? at(starts[parameter] + member) : nullptr;
  }
};

}  // namespace ascend_sim::host

namespace gert {

// The value of an attribute that is a list.
class ContinuousVector {
 public:
  ContinuousVector(const void* data, size_t size) : data_(data), size_(size) {}
  size_t GetSize() const { return size_; }
  size_t GetCapacity() const { return size_; }
  const void* GetData() const { return data_; }

 private:
  const void* data_;
  size_t size_;
};

template <class T>
class TypedContinuousVector : public ContinuousVector {
 public:
  const T* GetData() const { return static_cast<const T*>(ContinuousVector::GetData()); }
};

class RuntimeAttrs {
 public:
  template <class T>
  const T* GetAttrPointer(size_t index) const {
    return index < values.size() ? static_cast<const T*>(values[index]) : nullptr;
  }

  size_t GetAttrNum() const { return values.size(); }
  const int64_t* GetInt(size_t index) const { return GetAttrPointer<int64_t>(index); }
  const float* GetFloat(size_t index) const { return GetAttrPointer<float>(index); }
  const bool* GetBool(size_t index) const { return GetAttrPointer<bool>(index); }
  const char* GetStr(size_t index) const { return GetAttrPointer<char>(index); }
  auto GetListInt(size_t index) const { return GetAttrPointer<TypedContinuousVector<int64_t>>(index); }
  auto GetListFloat(size_t index) const { return GetAttrPointer<TypedContinuousVector<float>>(index); }

  std::vector<const void*> values;
};

class AnchorInstanceInfo {
 public:
  explicit AnchorInstanceInfo(size_t start, size_t count) : start_(start), count_(count) {}
  size_t GetInstanceStart() const { return start_; }
  size_t GetInstanceNum() const { return count_; }

 private:
  size_t start_;
  size_t count_;
};

// One call of an operator.
class ComputeNodeInfo {
 public:
  const char* GetNodeType() const { return type; }
  const char* GetNodeName() const { return type; }
  size_t GetInputsNum() const { return inputs.all.size(); }
  size_t GetOutputsNum() const { return outputs.all.size(); }
  size_t GetIrInputsNum() const { return inputs.counts.size(); }
  size_t GetIrOutputsNum() const { return outputs.counts.size(); }
  const RuntimeAttrs* GetAttrs() const { return &attributes; }
  const AnchorInstanceInfo* GetInputInstanceInfo(size_t index) const {
    return index < instances.size() ? &instances[index] : nullptr;
  }

  const char* type;
  ascend_sim::host::Tensors inputs;
  ascend_sim::host::Tensors outputs;
  std::vector<AnchorInstanceInfo> instances;  // of the inputs
  RuntimeAttrs attributes;
};

// GetInputX counts tensors. GetRequiredInputX, GetOptionalInputX and GetDynamicInputX count parameters.
#define ASCEND_SIM_INPUT_GETTERS(Result, Name, part_of)                                                \
  Result GetInput##Name(size_t position) const { return part_of(node_->inputs.at(position)); }         \
  Result GetRequiredInput##Name(size_t index) const { return part_of(node_->inputs.declared(index)); } \
  Result GetOptionalInput##Name(size_t index) const { return part_of(node_->inputs.declared(index)); } \
  Result GetDynamicInput##Name(size_t index, size_t member) const {                                    \
    return part_of(node_->inputs.declared(index, member));                                             \
  }

class ExtendedKernelContext {
 public:
  explicit ExtendedKernelContext(ComputeNodeInfo* node) : node_(node) {}

  const char* GetNodeType() const { return node_->GetNodeType(); }
  const char* GetNodeName() const { return node_->GetNodeName(); }
  const ComputeNodeInfo* GetComputeNodeInfo() const { return node_; }
  size_t GetComputeNodeInputNum() const { return node_->GetInputsNum(); }
  size_t GetComputeNodeOutputNum() const { return node_->GetOutputsNum(); }
  const AnchorInstanceInfo* GetIrInputInstanceInfo(size_t index) const { return node_->GetInputInstanceInfo(index); }
  const RuntimeAttrs* GetAttrs() const { return node_->GetAttrs(); }

  ASCEND_SIM_INPUT_GETTERS(const CompileTimeTensorDesc*, Desc, )
  ASCEND_SIM_INPUT_GETTERS(const Tensor*, Tensor, )
  const CompileTimeTensorDesc* GetOutputDesc(size_t position) const { return node_->outputs.at(position); }

 protected:
  ComputeNodeInfo* node_;
};

class InferShapeContext : public ExtendedKernelContext {
 public:
  using ExtendedKernelContext::ExtendedKernelContext;

  ASCEND_SIM_INPUT_GETTERS(const Shape*, Shape, shape_of)
  Shape* GetOutputShape(size_t position) { return shape_of(node_->outputs.at(position)); }

 private:
  static Shape* shape_of(Tensor* tensor) { return tensor ? &tensor->MutableOriginShape() : nullptr; }
};

class InferDataTypeContext : public ExtendedKernelContext {
 public:
  using ExtendedKernelContext::ExtendedKernelContext;

  ASCEND_SIM_INPUT_GETTERS(ge::DataType, DataType, type_of)
  ge::DataType GetOutputDataType(size_t position) const { return type_of(node_->outputs.at(position)); }

  ge::graphStatus SetOutputDataType(size_t position, ge::DataType type) {
    Tensor* output = node_->outputs.at(position);
    if (output == nullptr) return ge::GRAPH_FAILED;
    output->SetDataType(type);
    return ge::GRAPH_SUCCESS;
  }

 private:
  static ge::DataType type_of(const Tensor* tensor) { return tensor ? tensor->GetDataType() : ge::DT_UNDEFINED; }
};

// The bytes that the kernel gets as its last argument.
class TilingData {
 public:
  TilingData(void* data, size_t capacity) : data_(static_cast<char*>(data)), capacity_(capacity) {}

  void* GetData() { return data_; }
  const void* GetData() const { return data_; }
  size_t GetCapacity() const { return capacity_; }
  size_t GetDataSize() const { return size_; }

  void SetDataSize(size_t size, ascend_sim::host::Line line = ascend_sim::host::Line()) {
    size_ = size;
    size_line = line;
  }

  template <class T>
  ge::graphStatus Append(const T* values, size_t count) {
    if (size_ + count * sizeof(T) > capacity_) return ge::GRAPH_FAILED;
    std::memcpy(data_ + size_, values, count * sizeof(T));
    size_ += count * sizeof(T);
    return ge::GRAPH_SUCCESS;
  }

  template <class T>
  ge::graphStatus Append(const T& value) {
    return Append(&value, 1);
  }

  ascend_sim::host::Line size_line{"", 0};

 private:
  char* data_;
  size_t capacity_;
  size_t size_ = 0;
};

// What the tiling and the function that prepares it have in common.
class ContextWithPlatform : public ExtendedKernelContext {
 public:
  ContextWithPlatform(ComputeNodeInfo* node, void* compile_info)
      : ExtendedKernelContext(node), compile_info_(compile_info) {}

  fe::PlatFormInfos* GetPlatformInfo() const { return &platform_; }

 protected:
  void* compile_info_;
  mutable fe::PlatFormInfos platform_;
};

class TilingParseContext : public ContextWithPlatform {
 public:
  using ContextWithPlatform::ContextWithPlatform;

  const char* GetCompiledJson() const { return "{}"; }
  template <class T>
  T* GetCompiledInfo() {
    return static_cast<T*>(compile_info_);
  }
};

class TilingContext : public ContextWithPlatform {
 public:
  static constexpr size_t kMostWorkspaces = 16;

  TilingContext(ComputeNodeInfo* node, void* compile_info, TilingData data)
      : ContextWithPlatform(node, compile_info), data_(data) {}

  ASCEND_SIM_INPUT_GETTERS(const StorageShape*, Shape, shape_of)
  const StorageShape* GetOutputShape(size_t position) const { return shape_of(node_->outputs.at(position)); }
  int32_t GetDeterministic() const { return 0; }

  template <class T = void>
  const T* GetCompileInfo() const {
    return static_cast<const T*>(compile_info_);
  }

  TilingData* GetRawTilingData() { return &data_; }

  // No constructor runs, so a field holds garbage until it is set.
  template <class T>
  T* GetTilingData(ascend_sim::host::Line line = ascend_sim::host::Line()) {
    if (sizeof(T) > data_.GetCapacity()) return nullptr;
    data_.SetDataSize(sizeof(T), line);
    return static_cast<T*>(data_.GetData());
  }

  size_t GetWorkspaceNum() const { return workspace_count_; }
  size_t* GetWorkspaceSizes(size_t count) {
    if (count > kMostWorkspaces) return nullptr;
    workspace_count_ = count;
    return workspace_sizes_;
  }

  uint64_t GetTilingKey() const { return key_; }
  uint32_t GetBlockDim() const { return blocks_; }
  uint32_t GetSimdNumBlocks() const { return blocks_; }
  uint32_t GetScheduleMode() const { return schedule_mode_; }
  bool NeedAtomic() const { return needs_atomic_; }

  ge::graphStatus SetTilingKey(uint64_t key, ascend_sim::host::Line line = ascend_sim::host::Line()) {
    key_line = line;
    return set(key_, key);
  }

  ge::graphStatus SetBlockDim(uint32_t blocks) { return set(blocks_, blocks); }
  ge::graphStatus SetSimdNumBlocks(uint32_t blocks) { return set(blocks_, blocks); }
  ge::graphStatus SetScheduleMode(uint32_t mode) { return set(schedule_mode_, mode); }
  ge::graphStatus SetNeedAtomic(bool is_needed) { return set(needs_atomic_, is_needed); }

  ascend_sim::host::Line key_line{"", 0};

 private:
  static const StorageShape* shape_of(const Tensor* tensor) { return tensor ? &tensor->GetShape() : nullptr; }

  template <class T>
  static ge::graphStatus set(T& setting, T value) {
    setting = value;
    return ge::GRAPH_SUCCESS;
  }

  TilingData data_;
  uint64_t key_ = 0;
  uint32_t blocks_ = 0;
  uint32_t schedule_mode_ = 0;
  bool needs_atomic_ = false;
  size_t workspace_count_ = 0;
  size_t workspace_sizes_[kMostWorkspaces] = {};
};

#undef ASCEND_SIM_INPUT_GETTERS

}  // namespace gert
