// The handles and the executor of aclnn. Each step goes as JSON to operators/executors.py, which does the work.
#include <stdarg.h>

#include <atomic>

#include "acl/services.h"
#include "aclnn/executor.h"
#include "cann/reporting.h"
#include "operator/json.h"

using namespace ascend_sim::host;

namespace ascend_sim::aclnn {
namespace {

// Python answers with a status, and then with the numbers that the step gives.
struct Answer {
  aclnnStatus status;
  const int64_t* numbers;
};

Answer ask(const Json& step) {
  const int64_t* words = ascend_sim_aclnn_step(step.text.c_str());
  // Without an answer, Python has an error waiting for the end of the call.
  if (words == nullptr) return {ACLNN_ERR_INNER, nullptr};
  return {static_cast<aclnnStatus>(words[0]), words + 1};
}

uint64_t number_of(const void* address) { return reinterpret_cast<uintptr_t>(address); }

op::Shape shape_of(const int64_t* sizes, uint64_t rank) {
  op::Shape shape;
  for (uint64_t axis = 0; axis < rank; ++axis) shape.AppendDim(sizes[axis]);
  return shape;
}

bool is_contiguous(const aclTensor& tensor) {
  const op::Strides wanted = contiguous_strides(tensor.view_shape);
  for (size_t axis = 0; axis < wanted.size(); ++axis) {
    if (tensor.view_shape[axis] > 1 && tensor.strides[axis] != wanted[axis]) return tensor.IsEmpty();
  }
  return true;
}

Json described(const op::Shape& shape) { return json_list(std::vector(&shape[0], &shape[0] + shape.GetDimNum())); }

Json described(const aclTensor* tensor) {
  return json_object({
      {"type", tensor->type},
      {"format", tensor->storage_format},
      {"shape", described(tensor->view_shape)},
      {"original_shape", described(tensor->original_shape)},
      {"storage_shape", described(tensor->storage_shape)},
      {"strides", json_list(tensor->strides)},
      {"offset", tensor->offset},
      {"storage", number_of(tensor->storage)},
      {"buffer", tensor->buffer},
      {"host_values", tensor->host_values ? json_list(tensor->host_values->items) : Json{"null"}},
  });
}

template <class T>
Json described_values(const T* values, size_t count, bool is_list) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(values);
  return json_object({
      {"data", json_list(std::vector(bytes, bytes + count * sizeof(T)))},
      {"count", is_list ? static_cast<int64_t>(count) : -1},
  });
}

template <class T>
Json described_value(T value) {
  return described_values(&value, 1, false);
}

template <class List>
Json described_array(const void* pointer) {
  const List& list = *static_cast<const List*>(pointer);
  return described_values(list.GetData(), list.Size(), true);
}

// Gives a list of tensors, which is empty for a null pointer, or the bytes of a value.
Json described(const Argument& argument) {
  using Kind = Argument::Kind;
  if (argument.kind == Kind::Integer) return described_value(argument.integer);
  if (argument.kind == Kind::Bool) return described_value<bool>(argument.integer);
  if (argument.kind == Kind::Float) return described_value<float>(argument.real);
  if (argument.kind == Kind::Double) return described_value(argument.real);

  const void* pointer = argument.pointer;
  if (pointer == nullptr) return {"[]"};
  if (argument.kind == Kind::Integers) return described_array<aclIntArray>(pointer);
  if (argument.kind == Kind::Floats) return described_array<aclFloatArray>(pointer);
  if (argument.kind == Kind::Bools) return described_array<aclBoolArray>(pointer);
  if (argument.kind == Kind::Text) {
    const char* text = static_cast<const char*>(pointer);
    return described_values(text, std::strlen(text), false);
  }
  std::vector tensors = {static_cast<const aclTensor*>(pointer)};
  if (argument.kind == Kind::Tensors) tensors = static_cast<const aclTensorList*>(pointer)->items;
  tensors.erase(std::remove(tensors.begin(), tensors.end(), nullptr), tensors.end());
  return json_list(tensors, [](const aclTensor* tensor) { return described(tensor); });
}

Json described(Arguments arguments) {
  return json_list(arguments, [](const Argument& argument) { return described(argument); });
}

Answer ask_operator(const char* step, uint64_t project, const char* type, const Operands& operands,
                    const aclOpExecutor* executor) {
  return ask(json_object({
      {"step", step},
      {"executor", number_of(executor)},
      {"project", project},
      {"operator", type},
      {"inputs", described(operands.inputs)},
      {"outputs", described(operands.outputs)},
      {"attributes", described(operands.attributes)},
  }));
}

template <class T>
T* owned_by(aclOpExecutor& executor, T value) {
  return static_cast<T*>(executor.owned.emplace_back(std::make_shared<T>(std::move(value))).get());
}

const aclTensor* copy_of(const aclTensor* tensor, aclOpExecutor* executor) {
  const aclTensor* copy = executor->AllocTensor(tensor->view_shape, tensor->type, tensor->storage_format);
  return l0op::ViewCopy(tensor, copy, executor);
}

// Returns a view of a box in a tensor, or null if it does not fit. A size of -1 reaches to the end.
const aclTensor* part_of(const aclTensor& tensor, const std::vector<int64_t>& starts, const std::vector<int64_t>& sizes,
                         aclOpExecutor& executor) {
  if (starts.size() != tensor.strides.size() || sizes.size() != starts.size()) return nullptr;
  aclTensor* view = owned_by(executor, tensor);
  for (size_t axis = 0; axis < starts.size(); ++axis) {
    const int64_t room = tensor.view_shape[axis] - starts[axis];
    const int64_t size = sizes[axis] == -1 ? room : sizes[axis];
    if (starts[axis] < 0 || size < 0 || size > room) return nullptr;
    view->view_shape[axis] = size;
    view->offset += starts[axis] * tensor.strides[axis];
  }
  return view;
}

}  // namespace

aclnnStatus plan_generated(uint64_t project, const char* type, uint32_t version, Arguments arguments,
                           uint64_t* workspace_size, aclOpExecutor** executor) {
  if (workspace_size == nullptr || executor == nullptr) return ACLNN_ERR_PARAM_NULLPTR;
  auto created = std::make_unique<aclOpExecutor>();
  const Answer answer = ask(json_object({
      {"step", "Generated"},
      {"executor", number_of(created.get())},
      {"project", project},
      {"operator", type},
      {"version", version},
      {"arguments", described(arguments)},
  }));
  if (answer.status != ACLNN_SUCCESS) return answer.status;
  *workspace_size = created->workspace_size = answer.numbers[0];
  *executor = created.release();
  return ACLNN_SUCCESS;
}

aclnnStatus infer_shapes(uint64_t project, const char* type, const Operands& operands) {
  const Answer answer = ask_operator("Infer", project, type, operands, nullptr);
  if (answer.status != ACLNN_SUCCESS) return answer.status;
  // Each shape comes as its rank and its sizes.
  const int64_t* next = answer.numbers;
  const auto take_shape = [&](const aclTensor* output) {
    if (output == nullptr) return;
    if (output->buffer) const_cast<aclTensor*>(output)->set_all_shapes(shape_of(next + 1, next[0]));
    next += 1 + next[0];
  };
  for (const Argument& output : operands.outputs) {
    if (output.kind == Argument::Kind::Tensor) take_shape(static_cast<const aclTensor*>(output.pointer));
    if (output.kind != Argument::Kind::Tensors || output.pointer == nullptr) continue;
    for (const aclTensor* member : static_cast<const aclTensorList*>(output.pointer)->items) take_shape(member);
  }
  return ACLNN_SUCCESS;
}

aclnnStatus add_launch(uint64_t project, const char* type, const Operands& operands, aclOpExecutor* executor) {
  const Answer answer = ask_operator("Launch", project, type, operands, executor);
  if (answer.status != ACLNN_SUCCESS) return answer.status;
  executor->workspace_size = std::max<uint64_t>(executor->workspace_size, answer.numbers[0]);
  return ACLNN_SUCCESS;
}

aclnnStatus run(void* workspace, uint64_t workspace_size, aclOpExecutor* executor) {
  if (executor == nullptr) return ACLNN_ERR_PARAM_NULLPTR;
  const std::unique_ptr<aclOpExecutor> consumed(executor);
  const Answer answer = ask(json_object({
      {"step", "Run"},
      {"executor", number_of(executor)},
      {"given_bytes", workspace ? workspace_size : 0},
      {"needed_bytes", executor->workspace_size},
  }));
  return answer.status;
}

}  // namespace ascend_sim::aclnn

using namespace ascend_sim::aclnn;

aclOpExecutor::~aclOpExecutor() { ask(json_object({{"step", "Drop"}, {"executor", number_of(this)}})); }

aclTensor* aclOpExecutor::AllocTensor(const op::Shape& shape, op::DataType type, op::Format format) {
  static std::atomic<uint64_t> buffers = 0;
  aclTensor* tensor = owned_by(*this, aclTensor{type, format, format, format});
  tensor->set_all_shapes(shape);
  tensor->buffer = ++buffers;
  return tensor;
}

aclTensor* aclOpExecutor::CreateView(const aclTensor* tensor, const op::Shape& shape, int64_t offset) {
  aclTensor* view = owned_by(*this, *tensor);
  view->set_all_shapes(shape);
  view->offset = offset;
  return view;
}

const aclTensor* aclOpExecutor::ConvertToTensor(const aclIntArray* values, op::DataType type) {
  aclTensor* tensor = AllocTensor({static_cast<int64_t>(values->Size())}, type);
  tensor->host_values = std::make_shared<aclIntArray>(*values);
  return tensor;
}

aclTensorList* aclOpExecutor::AllocTensorList(const aclTensor* const* tensors, uint64_t count) {
  return owned_by(*this, aclTensorList{{{tensors, tensors + count}}});
}

aclIntArray* aclOpExecutor::AllocIntArray(const int64_t* values, uint64_t count) {
  return owned_by(*this, aclIntArray{{{values, values + count}}});
}

namespace l0op {

const aclTensor* ViewCopy(const aclTensor* source, const aclTensor* target, aclOpExecutor* executor) {
  if (source == nullptr || target == nullptr) return nullptr;
  const Answer answer = ask(json_object({
      {"step", "Copy"},
      {"executor", number_of(executor)},
      {"source", described(source)},
      {"target", described(target)},
  }));
  return answer.status == ACLNN_SUCCESS ? target : nullptr;
}

const aclTensor* Contiguous(const aclTensor* tensor, aclOpExecutor* executor) {
  if (tensor == nullptr) return nullptr;
  if (is_contiguous(*tensor)) return executor->CreateView(tensor, tensor->view_shape, tensor->offset);
  return copy_of(tensor, executor);
}

const aclTensor* Reshape(const aclTensor* tensor, const op::Shape& shape, aclOpExecutor* executor) {
  if (tensor == nullptr || !is_contiguous(*tensor)) return nullptr;
  op::Shape sizes = shape;
  for (size_t axis = 0; axis < sizes.GetDimNum(); ++axis) {
    if (sizes[axis] == -1 && sizes.GetShapeSize() != 0) sizes[axis] = tensor->Size() / -sizes.GetShapeSize();
  }
  return sizes.GetShapeSize() == tensor->Size() ? executor->CreateView(tensor, sizes, tensor->offset) : nullptr;
}

const aclTensor* Reshape(const aclTensor* tensor, const aclIntArray* shape, aclOpExecutor* executor) {
  return shape ? Reshape(tensor, shape_of(shape->GetData(), shape->Size()), executor) : nullptr;
}

const aclTensor* Transpose(const aclTensor* tensor, const aclIntArray* order, aclOpExecutor* executor) {
  if (tensor == nullptr || order == nullptr || order->Size() != tensor->strides.size()) return nullptr;
  const int64_t rank = order->Size();
  aclTensor* view = owned_by(*executor, *tensor);
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t source = (*order)[axis] < 0 ? (*order)[axis] + rank : (*order)[axis];
    if (source < 0 || source >= rank) return nullptr;
    view->view_shape[axis] = tensor->view_shape[source];
    view->strides[axis] = tensor->strides[source];
  }
  return copy_of(view, executor);
}

const aclTensor* Slice(const aclTensor* tensor, const aclIntArray* starts, const aclIntArray* sizes,
                       aclOpExecutor* executor) {
  if (tensor == nullptr || starts == nullptr || sizes == nullptr) return nullptr;
  const aclTensor* part = part_of(*tensor, starts->items, sizes->items, *executor);
  return part ? copy_of(part, executor) : nullptr;
}

const aclTensor* Pad(const aclTensor* tensor, const aclTensor* widths, aclOpExecutor* executor) {
  if (tensor == nullptr || widths == nullptr || widths->host_values == nullptr) return nullptr;
  const aclIntArray& zeros = *widths->host_values;
  if (zeros.Size() != 2 * tensor->strides.size()) return nullptr;
  op::Shape shape = tensor->view_shape;
  std::vector<int64_t> starts;
  for (size_t axis = 0; axis < shape.GetDimNum(); ++axis) {
    starts.push_back(zeros[2 * axis]);
    shape[axis] += zeros[2 * axis] + zeros[2 * axis + 1];
  }
  const aclTensor* padded = executor->AllocTensor(shape, tensor->type, tensor->storage_format);
  const aclTensor* inside = part_of(*padded, starts, op::ToShapeVector(tensor->view_shape), *executor);
  if (inside == nullptr) return nullptr;
  ask(json_object({{"step", "Clear"}, {"executor", number_of(executor)}, {"target", described(padded)}}));
  return ViewCopy(tensor, inside, executor) ? padded : nullptr;
}

}  // namespace l0op

namespace ascend_sim::host {

void report(const char*, int, const char* pattern, ...) {
  va_list values;
  va_start(values, pattern);
  const std::string text = formatted(pattern, values);
  va_end(values);
  ask(json_object({{"step", "Report"}, {"text", text}}));
}

// A line of the log is no part of the error that the caller gets.
void log(const char*, ...) {}

}  // namespace ascend_sim::host

extern "C" {

aclTensor* aclCreateTensor(const int64_t* sizes, uint64_t rank, aclDataType type, const int64_t* strides,
                           int64_t offset, aclFormat format, const int64_t* storage_sizes, uint64_t storage_rank,
                           void* storage) {
  if (rank > op::MAX_DIM_NUM || storage_rank > op::MAX_DIM_NUM) return nullptr;
  const auto as_format = static_cast<op::Format>(format);
  auto* tensor = new aclTensor{static_cast<op::DataType>(type), as_format, as_format, as_format};
  tensor->SetViewShape(shape_of(sizes, rank));
  if (strides) tensor->strides.assign(strides, strides + rank);
  tensor->original_shape = tensor->storage_shape = shape_of(storage_sizes, storage_rank);
  tensor->offset = offset;
  tensor->storage = storage;
  return tensor;
}

aclTensorList* aclCreateTensorList(const aclTensor* const* tensors, uint64_t count) {
  return new aclTensorList{{{tensors, tensors + count}}};
}

aclnnStatus aclDestroyTensor(const aclTensor* tensor) {
  delete tensor;
  return ACLNN_SUCCESS;
}

aclnnStatus aclDestroyTensorList(const aclTensorList* list) {
  for (uint64_t index = 0; list && index < list->Size(); ++index) delete (*list)[index];
  delete list;
  return ACLNN_SUCCESS;
}

#define ASCEND_SIM_ARRAY_CALLS(Name, Item)                                                                             \
  acl##Name* aclCreate##Name(const Item* values, uint64_t count) { return new acl##Name{{{values, values + count}}}; } \
  aclnnStatus aclDestroy##Name(const acl##Name* array) {                                                               \
    delete array;                                                                                                      \
    return ACLNN_SUCCESS;                                                                                              \
  }
ASCEND_SIM_ARRAY_CALLS(IntArray, int64_t)
ASCEND_SIM_ARRAY_CALLS(FloatArray, float)
ASCEND_SIM_ARRAY_CALLS(BoolArray, bool)

const char* aclGetRecentErrMsg() { return ascend_sim_recent_error(); }
}
