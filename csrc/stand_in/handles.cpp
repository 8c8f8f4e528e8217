// aclnn's handles, and the two operators that moving strided tensors needs.
#include <algorithm>
#include <cstring>
#include <numeric>

#include "stand_in.h"

namespace stand_in {
namespace {

struct IntArray : Counted {
  Sizes values;
};

struct TensorList : Counted {
  std::vector<Tensor*> members;
};

template <class Item>
Item load(const void* address) {
  Item item;
  std::memcpy(&item, address, sizeof item);
  return item;
}

template <class Item>
void store(void* address, Item item) {
  std::memcpy(address, &item, sizeof item);
}

double value_at(const void* address, int dtype) {
  if (dtype == kBfloat) {
    const uint32_t bits = uint32_t{load<uint16_t>(address)} << 16;
    return load<float>(&bits);
  }
  if (dtype == kHalf) return load<_Float16>(address);
  if (dtype == kInt64) return load<int64_t>(address);
  if (dtype == kInt32) return load<int32_t>(address);
  if (dtype == kInt16) return load<int16_t>(address);
  if (dtype == kFloat) return load<float>(address);
  if (dtype == kDouble) return load<double>(address);
  return load<bool>(address);
}

}  // namespace

int64_t View::count() const { return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies<>()); }
int64_t View::item_size() const {
  if (dtype == kInt64 || dtype == kDouble) return 8;
  if (dtype == kFloat || dtype == kInt32) return 4;
  if (dtype == kHalf || dtype == kBfloat || dtype == kInt16) return 2;
  return 1;
}

char* View::address(int64_t index) const {
  int64_t offset = 0;
  for (size_t axis = sizes.size(); axis-- > 0; index /= sizes[axis]) offset += index % sizes[axis] * strides[axis];
  return data + offset * item_size();
}

std::vector<double> View::read() const {
  std::vector<double> values(count());
  for (size_t index = 0; index < values.size(); ++index) values[index] = value_at(address(index), dtype);
  return values;
}

void View::write(const std::vector<double>& values) const {
  for (size_t index = 0; index < values.size(); ++index) {
    const float value = float(values[index]);
    const uint32_t bits = load<uint32_t>(&value);
    if (dtype == kBfloat) store(address(index), uint16_t((bits + 0x7FFF + (bits >> 16 & 1)) >> 16));
    if (dtype == kHalf) store(address(index), _Float16(value));
    if (dtype == kFloat) store(address(index), value);
  }
}

int32_t plan(std::function<void()> work, uint64_t workspace_size, uint64_t* size, Executor** executor) {
  *executor = new Executor{{}, std::move(work), *size = workspace_size};
  return kOk;
}

int32_t launch(void* workspace, uint64_t size, Executor* executor, void* stream) {
  const Executor own = *executor;
  if (!own.is_repeatable) delete executor;
  if (!stream || size < own.workspace_size || (size && !workspace))
    return fail(kInvalid, "no stream, or too small a workspace");
  if (own.workspace_size && fault_is("launch_status")) return fail(kRuntime, "an injected error in the launch");
  if (size) std::memset(workspace, 0xFF, size);
  own.work();
  return kOk;
}

ACL Tensor* aclCreateTensor(const int64_t* sizes, uint64_t rank, int dtype, const int64_t* strides, int64_t offset, int,
                            const int64_t* storage, uint64_t storage_rank, char* data) {
  View view{{sizes, sizes + rank}, {strides, strides + rank}, dtype, data};
  view.data += offset * view.item_size();
  const int64_t room = View{{storage, storage + storage_rank}, {}}.count() * view.item_size();
  if (reinterpret_cast<uintptr_t>(data) % 32 || (view.count() && view.address(view.count() - 1) >= data + room)) {
    fail(kInvalid, "the storage is misaligned, or the view leaves it");
    return nullptr;
  }
  return new Tensor{view, {}};
}
ACL Scalar* aclCreateScalar(void* value, int dtype) { return new Scalar{{}, value_at(value, dtype)}; }
ACL IntArray* aclCreateIntArray(const int64_t* values, uint64_t count) {
  return new IntArray{{}, {values, values + count}};
}
ACL TensorList* aclCreateTensorList(Tensor** members, uint64_t count) {
  return new TensorList{{}, {members, members + count}};
}
ACL int32_t aclDestroyTensor(Tensor* tensor) {
  delete tensor;
  return kOk;
}
ACL int32_t aclDestroyScalar(Scalar* scalar) {
  delete scalar;
  return kOk;
}
ACL int32_t aclDestroyIntArray(IntArray* array) {
  delete array;
  return kOk;
}
ACL int32_t aclDestroyTensorList(TensorList* list) {
  for (Tensor* member : list->members) delete member;
  delete list;
  return kOk;
}
ACL int32_t aclSetAclOpExecutorRepeatable(Executor* executor) {
  executor->is_repeatable = true;
  return kOk;
}
ACL int32_t aclDestroyAclOpExecutor(Executor* executor) {
  if (!executor->is_repeatable) return kInvalid;
  delete executor;
  return kOk;
}

ACL int32_t aclnnInplaceCopyGetWorkspaceSize(Tensor* target, Tensor* source, uint64_t* size, Executor** executor) {
  if (target->sizes != source->sizes || target->dtype != source->dtype)
    return fail(kInvalid, "the stand-in copies only like tensors");
  const auto work = [to = View(*target), from = View(*source)] {
    for (int64_t index = 0, count = to.count(); index < count; ++index)
      std::memcpy(to.address(index), from.address(index), to.item_size());
  };
  return plan(work, 0, size, executor);
}
SECOND_PHASE(aclnnInplaceCopy)

ACL int32_t aclnnInplaceFillScalarGetWorkspaceSize(Tensor* target, Scalar* scalar, uint64_t* size,
                                                   Executor** executor) {
  if (target->dtype != kInt32 || target->strides != Sizes{1})
    return fail(kInvalid, "the stand-in fills only rows of int32");
  const auto work = [to = View(*target), value = int32_t(scalar->value)] {
    std::fill_n(reinterpret_cast<int32_t*>(to.data), to.count(), value);
  };
  return plan(work, 0, size, executor);
}
SECOND_PHASE(aclnnInplaceFillScalar)

// Writes back one argument of every kind, with more of them than there are registers.
ACL int32_t aclnnEchoGetWorkspaceSize(float single, TensorList* list, IntArray* array, Scalar* scalar, bool flag,
                                      double wide, int8_t tiny, const char* text, int32_t number, int64_t large,
                                      Tensor* absent, float last, Tensor* out, uint64_t* size, Executor** executor) {
  std::vector<double> values{single,
                             list->members.back()->read().back(),
                             double(array->values.back()),
                             scalar->value,
                             double(flag),
                             wide,
                             double(tiny),
                             double(std::strlen(text)),
                             double(number),
                             double(large),
                             double(!absent),
                             last};
  if (out->count() != int64_t(values.size())) return fail(kInvalid, "out has the wrong size");
  return plan([to = View(*out), values] { to.write(values); }, 64, size, executor);
}
SECOND_PHASE(aclnnEcho)

// Writes back the number of an aclDataType.
ACL int32_t aclnnEchoTypeGetWorkspaceSize(Dtype dtype, Tensor* out, uint64_t* size, Executor** executor) {
  return plan([to = View(*out), dtype] { to.write({double(dtype)}); }, 0, size, executor);
}
SECOND_PHASE(aclnnEchoType)

}  // namespace stand_in
