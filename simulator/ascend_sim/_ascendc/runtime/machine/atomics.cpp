// Copies to GM that add to what is there, or keep the larger or the smaller value.
#include <cstring>

#include "state.h"

namespace ascend_sim::machine {
namespace {

// Wide is the type in which two elements are added.
template <class Element, class Wide>
void combine(AtomicKind kind, Bytes values, Bytes earlier, uint64_t size) {
  for (uint64_t offset = 0; offset + sizeof(Element) <= size; offset += sizeof(Element)) {
    Element operands[2];
    memcpy(&operands[0], values.data + offset, sizeof(Element));
    memcpy(&operands[1], earlier.data + offset, sizeof(Element));
    const Wide left = operands[0];
    const Wide right = operands[1];
    Wide result = left + right;
    // The sum is NaN if an operand is, and then so are the larger and the smaller.
    const bool has_nan = left != left || right != right;
    if (kind == AtomicKind::Max && !has_nan) result = std::max(left, right);
    if (kind == AtomicKind::Min && !has_nan) result = std::min(left, right);
    const Element element = static_cast<Element>(result);
    memcpy(values.data + offset, &element, sizeof(Element));

    uint8_t reasons = 0;
    for (uint64_t byte = offset; byte < offset + sizeof(Element); ++byte)
      reasons |= values.undefined[byte] | earlier.undefined[byte];
    memset(values.undefined + offset, reasons, sizeof(Element));
  }
}

}  // namespace

void combine_atomically(AtomicKind kind, Type type, Bytes values, Bytes earlier, uint64_t size) {
  switch (type) {
    case Type::Float:
      return combine<float, float>(kind, values, earlier, size);
    case Type::Half:
      return combine<half, float>(kind, values, earlier, size);
    case Type::BFloat16:
      return combine<bfloat16_t, float>(kind, values, earlier, size);
    case Type::Int8:
      return combine<int8_t, int64_t>(kind, values, earlier, size);
    case Type::Int16:
      return combine<int16_t, int64_t>(kind, values, earlier, size);
    case Type::Int32:
      return combine<int32_t, int64_t>(kind, values, earlier, size);
    default:
      stop(Fault::BadParameter, "Atomic copies do not support %s.", name_of(type));
  }
}

}  // namespace ascend_sim::machine

namespace ascend_sim {

// The control register has two fields, as the reference's page on SetCtrlSpr shows. One holds the operation. The other
// holds the type, or says that atomic copies are off. So a type alone switches them on, and an operation does not.

void set_atomic_kind(AtomicKind kind) {
  machine::Core& core = machine::running();
  if (kind == AtomicKind::None) return core.atomic_type.reset();
  core.atomic_kind = kind;
}

void set_atomic_type(Type type) { machine::running().atomic_type = type; }

}  // namespace ascend_sim
