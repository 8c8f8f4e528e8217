#include "checks.h"

#include <cinttypes>
#include <cstring>

namespace ascend_sim::vector {

void require_type(const char* call, Type type, Types allowed) {
  if (allowed & types({type})) return;
  char names[200] = "";
  for (int other = 0; other < static_cast<int>(Type::Other); ++other) {
    if (!(allowed >> other & 1)) continue;
    if (names[0]) std::strcat(names, ", ");
    std::strcat(names, name_of(static_cast<Type>(other)));
  }
  stop(Fault::BadParameter, "On the A2 and A3, %s does not take %s. It takes %s.", call, name_of(type), names);
}

void require_in_range(const char* call, const char* parameter, int64_t value, int64_t lowest, int64_t highest) {
  if (lowest <= value && value <= highest) return;
  stop(Fault::BadParameter, "The %s of %s is %" PRId64 ". It must be from %" PRId64 " to %" PRId64 ".", parameter, call,
       value, lowest, highest);
}

void require_aligned(const char* call, const char* role, const Address& address, uint32_t alignment) {
  if (address.at % alignment == 0) return;
  stop(Fault::MisalignedAccess,
       "The %s of %s starts at byte %" PRIu64 " of %s. It must start at a multiple of %u bytes.", role, call,
       address.at, name_of(address.space), alignment);
}

void require_in_ub(const char* call, const char* role, const Address& address, uint32_t alignment) {
  if (address.space == Space::None)
    stop(Fault::BadParameter, "The %s of %s is a tensor that was never set.", role, call);
  if (address.space != Space::UB)
    stop(Fault::BadParameter, "The %s of %s is in %s. It must be in UB.", role, call, name_of(address.space));
  require_aligned(call, role, address, alignment);
}

void forbid_overlap(const char* call, const Address& dst, uint64_t dst_size, const Address& src, uint64_t src_size) {
  if (dst_size == 0 || src_size == 0) return;
  if (dst.at >= src.at + src_size || src.at >= dst.at + dst_size) return;
  report(Fault::BadParameter,
         "The destination of %s overlaps its source, at byte %" PRIu64 " of UB. This call needs separate buffers.",
         call, dst.at > src.at ? dst.at : src.at);
}

}  // namespace ascend_sim::vector
