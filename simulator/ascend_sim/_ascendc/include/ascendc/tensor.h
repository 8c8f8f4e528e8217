// LocalTensor and GlobalTensor. Each is a place in memory, and remembers the buffer that it was derived from.
#pragma once

#include <utility>

#include "language.h"
#include "layout.h"
#include "number_types.h"

namespace AscendC {

constexpr int32_t K_MAX_DIM = 8;

enum class DataFormat : uint8_t { ND, NZ, NCHW, NC1HWC0, NHWC };
enum class CacheMode : uint8_t { CACHE_MODE_DISABLE = 0, CACHE_MODE_NORMAL = 1, CACHE_MODE_PERSISTENT = 4 };
enum CacheRwMode { READ = 1, WRITE = 2, RW = 3 };

// A shape that a kernel may attach to a tensor. Only some high-level calls read it.
struct ShapeInfo {
  uint8_t shapeDim = 0;
  uint8_t originalShapeDim = 0;
  uint32_t shape[K_MAX_DIM];
  uint32_t originalShape[K_MAX_DIM];
  DataFormat dataFormat = DataFormat::ND;

  ShapeInfo() {}
  ShapeInfo(uint8_t rank, const uint32_t sizes[], DataFormat format = DataFormat::ND)
      : ShapeInfo(rank, sizes, rank, sizes, format) {}
  ShapeInfo(uint8_t rank, const uint32_t sizes[], uint8_t original_rank, const uint32_t original_sizes[],
            DataFormat format)
      : shapeDim(rank), originalShapeDim(original_rank), dataFormat(format) {
    if (rank > K_MAX_DIM || original_rank > K_MAX_DIM) {
      ascend_sim::stop(ascend_sim::Fault::BadParameter, "A ShapeInfo has at most %d dimensions.", K_MAX_DIM);
    }
    __builtin_memcpy(shape, sizes, rank * sizeof(uint32_t));
    __builtin_memcpy(originalShape, original_sizes, original_rank * sizeof(uint32_t));
  }
};

inline int GetShapeSize(const ShapeInfo& info) {
  int size = 1;
  for (int axis = 0; axis < info.shapeDim; ++axis) size *= info.shape[axis];
  return size;
}

// LocalTensor<TensorTrait<T>> works as LocalTensor<T>.
template <class T, TPosition position = TPosition::GM, class LayoutType = Layout<Shape<>, Stride<>>>
struct TensorTrait {
  using LiteType = T;
  using LiteLayoutType = LayoutType;
  static constexpr TPosition tPos = position;

  constexpr TensorTrait(const LayoutType& layout = {}) : layout_(layout) {}

  LayoutType& GetLayout() { return layout_; }
  const LayoutType& GetLayout() const { return layout_; }
  void SetLayout(const LayoutType& layout) { layout_ = layout; }

 private:
  LayoutType layout_;
};

template <class T, TPosition position, class LayoutType>
constexpr auto MakeTensorTrait(const LayoutType& layout) {
  return TensorTrait<T, position, LayoutType>(layout);
}

template <class T>
struct is_tensorTrait : std::false_type {};

template <class T, TPosition position, class LayoutType>
struct is_tensorTrait<TensorTrait<T, position, LayoutType>> : std::true_type {};

template <class T>
struct ElementOf {
  using type = T;
};

template <class T, TPosition position, class LayoutType>
struct ElementOf<TensorTrait<T, position, LayoutType>> {
  using type = T;
};

template <class T>
using PrimT = typename ElementOf<T>::type;

using TBufHandle = uint8_t*;
using TTagType = int32_t;

// Where a LocalTensor is. Kernels set the first four fields by hand to make a tensor from a number.
struct TBuffAddr {
  uint32_t dataLen = 0;     // In bytes.
  uint32_t bufferAddr = 0;  // The offset into the tensor's memory.
  TBufHandle bufferHandle = nullptr;
  uint8_t logicPos = static_cast<uint8_t>(TPosition::MAX);
  uint32_t buffer_begin = 0;
  uint32_t buffer_end = 0;  // 0 means the end of the memory.
  TTagType user_tag = 0;
};

template <class T>
class LocalTensor {
 public:
  using PrimType = PrimT<T>;

  TBuffAddr address_;
  ShapeInfo shapeInfo_;

  LocalTensor() {}
  explicit LocalTensor(const TBuffAddr& place) : address_(place) {}

  LocalTensor(TPosition position, uint32_t start, uint32_t size) {
    address_.logicPos = static_cast<uint8_t>(position);
    address_.bufferAddr = start;
    SetSize(size);
    address_.buffer_begin = start;
    address_.buffer_end = size == 0 ? 0 : start + (address_.dataLen + 31) / 32 * 32;
    ascend_sim::place_by_hand(address());
  }

  // A TensorTrait gives the position and the size.
  template <class Trait = T, class LayoutType = typename Trait::LiteLayoutType>
  explicit LocalTensor(uint32_t start) : LocalTensor(T::tPos, start, ascend_sim::elements_spanned_by(LayoutType{})) {}

  // Makes a tensor that reaches to the end of its buffer. This is for the machine, and is not Ascend C.
  LocalTensor(const ascend_sim::Address& place, TPosition position) {
    address_.logicPos = static_cast<uint8_t>(position);
    address_.bufferAddr = place.at;
    address_.dataLen = place.end > place.at ? place.end - place.at : 0;
    address_.buffer_begin = place.begin;
    address_.buffer_end = place.end;
  }

  // Runs an operation on whole tensors, as in `dst = src0 + src1`.
  template <class Operation, class = decltype(std::declval<Operation>().assign_to(std::declval<LocalTensor>()))>
  void operator=(const Operation& operation) const {
    operation.assign_to(*this);
  }

  LocalTensor operator[](uint32_t offset) const {
    LocalTensor rest = *this;
    const uint32_t skipped = bytes(offset);
    rest.address_.bufferAddr += skipped;
    rest.address_.dataLen -= __builtin_elementwise_min(skipped, address_.dataLen);
    return rest;
  }

  template <class Other>
  LocalTensor<Other> ReinterpretCast() const {
    return LocalTensor<Other>(address_);
  }

  PrimType GetValue(uint32_t index) const {
    PrimType value;
    ascend_sim::read_scalar(address(index), &value, sizeof(value));
    if constexpr (kBits == 4) value = value.storage >> (index % 2 * 4);
    return value;
  }

  template <class Value>
  void SetValue(uint32_t index, Value value) const {
    if constexpr (kBits == 4) ascend_sim::unsupported("SetValue of int4b_t");
    const PrimType element = static_cast<PrimType>(value);
    ascend_sim::write_scalar(address(index), &element, sizeof(element));
  }

  PrimType& operator()(uint32_t index) const {
    return *static_cast<PrimType*>(ascend_sim::reference_to(address(index)));
  }

  uint64_t GetPhyAddr(uint32_t offset = 0) const {
    return reinterpret_cast<uint64_t>(ascend_sim::pointer_to(address(offset)));
  }

  int32_t GetPosition() const { return address_.logicPos; }
  uint32_t GetSize() const { return uint64_t{address_.dataLen} * 8 / kBits; }
  void SetSize(uint32_t size) { address_.dataLen = bytes(size); }
  uint32_t GetLength() const { return address_.dataLen; }
  void SetBufferLen(uint32_t length) { address_.dataLen = length; }
  TBufHandle GetBufferHandle() const { return address_.bufferHandle; }
  void SetUserTag(TTagType tag) { address_.user_tag = tag; }
  TTagType GetUserTag() const { return address_.user_tag; }
  void SetShapeInfo(const ShapeInfo& info) { shapeInfo_ = info; }
  ShapeInfo GetShapeInfo() const { return shapeInfo_; }
  void SetAddr(const TBuffAddr& place) { address_ = place; }

  template <class Other>
  void SetAddrWithOffset(const LocalTensor<Other>& source, uint32_t offset) {
    address_ = source[offset].address_;
  }

  // Moves the tensor to a byte offset. It then belongs to no buffer.
  void InitBuffer(uint32_t start, uint32_t size) {
    *this = LocalTensor(static_cast<TPosition>(address_.logicPos), start, 0);
    SetSize(size);
  }

  // Returns the address of an element, for the machine.
  ascend_sim::Address address(uint32_t index = 0) const {
    const ascend_sim::Space space = ascend_sim::space_of(static_cast<TPosition>(address_.logicPos));
    return {space, address_.bufferAddr + bytes(index), address_.buffer_begin, address_.buffer_end};
  }

 private:
  static constexpr uint32_t kBits = SizeOfBits<PrimType>::value;

  // The result wraps around, as an address does on the chip. So a negative offset steps back.
  static uint32_t bytes(uint32_t count) { return kBits == 4 ? count / 2 : count * (kBits / 8); }
};

template <class T>
class GlobalTensor {
 public:
  using PrimType = PrimT<T>;

  PrimType* address_ = nullptr;
  uint64_t bufferSize_ = 0;
  int64_t bytes_skipped_ = 0;  // Since SetGlobalBuffer.
  ShapeInfo shapeInfo_;

  GlobalTensor() {}

  void SetGlobalBuffer(PrimType* buffer, uint64_t size = 0) {
    address_ = buffer;
    bufferSize_ = size;
    bytes_skipped_ = 0;
  }

  GlobalTensor operator[](uint64_t offset) const {
    GlobalTensor rest = *this;
    rest.address_ = GetPhyAddr(offset);
    rest.bytes_skipped_ += bytes(offset);
    rest.bufferSize_ -= __builtin_elementwise_min(offset, bufferSize_);
    return rest;
  }

  template <class Other>
  GlobalTensor<Other> ReinterpretCast() const {
    GlobalTensor<Other> other;
    other.SetGlobalBuffer(reinterpret_cast<PrimT<Other>*>(address_),
                          bufferSize_ * kBits / SizeOfBits<PrimT<Other>>::value);
    other.bytes_skipped_ = bytes_skipped_;
    return other;
  }

  PrimType GetValue(uint64_t index) const {
    std::remove_const_t<PrimType> value;
    ascend_sim::read_scalar(address(index), &value, sizeof(value));
    if constexpr (kBits == 4) value = value.storage >> (index % 2 * 4);
    return value;
  }

  void SetValue(uint64_t index, PrimType value) const {
    if constexpr (kBits == 4) ascend_sim::unsupported("SetValue of int4b_t");
    ascend_sim::write_scalar(address(index), &value, sizeof(value));
  }

  PrimType& operator()(uint64_t index) const {
    return *static_cast<PrimType*>(ascend_sim::reference_to(address(index)));
  }

  const PrimType* GetPhyAddr() const { return address_; }
  PrimType* GetPhyAddr(uint64_t offset) const {
    return reinterpret_cast<PrimType*>(reinterpret_cast<uint64_t>(address_) + bytes(offset));
  }

  uint64_t GetSize() const { return bufferSize_; }
  void SetShapeInfo(const ShapeInfo& info) { shapeInfo_ = info; }
  ShapeInfo GetShapeInfo() const { return shapeInfo_; }

  // The L2 cache changes only the speed.
  template <CacheRwMode = CacheRwMode::RW>
  void SetL2CacheHint(CacheMode) {}

  // Returns the address of an element, for the machine.
  ascend_sim::Address address(uint64_t index = 0) const {
    const uint64_t start = reinterpret_cast<uint64_t>(address_);
    return {ascend_sim::Space::GM, start + bytes(index), start - bytes_skipped_, 0};
  }

 private:
  static constexpr uint32_t kBits = SizeOfBits<PrimType>::value;

  static uint64_t bytes(uint64_t count) { return kBits == 4 ? count / 2 : count * (kBits / 8); }
};

}  // namespace AscendC

namespace ascend_sim {

// A tensor without its template parameter, as calls hand it to the runtime.
struct Operand {
  Address address;
  Type type = Type::Other;
  uint32_t bits = 8;  // Of one element.

  Operand() = default;
  Operand(Address address, Type type, uint32_t bits) : address(address), type(type), bits(bits) {}

  template <class Tensor, class Element = typename Tensor::PrimType>
  Operand(const Tensor& tensor)
      : address(tensor.address()), type(kTypeOf<Element>), bits(AscendC::SizeOfBits<Element>::value) {}
};

}  // namespace ascend_sim
