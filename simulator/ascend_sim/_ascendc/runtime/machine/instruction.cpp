// Issues instructions, and checks and records their operands.
#include <cstring>

#include "shapes.h"
#include "state.h"

namespace ascend_sim::machine {
namespace {

constexpr uint64_t kLargestStrayOperand = 256 << 20;
constexpr int64_t kStepsPerInstruction = 50;

// An operand in GM that needs more work when its instruction is complete.
struct OpenOperand {
  Region* region;
  uint64_t address;
  Shape shape;
  Access access;
  std::vector<Contest> contests;
  std::vector<uint8_t> contested_bytes;
  // The caller works on this copy if the operand is atomic or leaves its region. It has a value for each byte
  // of the operand's extent, and then as many marks of undefinedness.
  std::unique_ptr<uint8_t[]> copy;
  Bytes bytes;
};

}  // namespace

struct OpenInstruction {
  Access access;
  bool follows_own_pipe = false;
  std::optional<uint64_t> digest_of_copy;
  std::vector<OpenOperand> operands;
};

namespace {

// Visits the part of each run that is inside the operand's region, as its offset in the operand and its size.
template <class Visit>
void for_each_run_inside(const Region* region, uint64_t address, const Shape& shape, Visit visit) {
  if (region == nullptr) return;
  const int64_t region_begin = region->begin - address;
  const int64_t region_end = region_begin + region->size;
  for_each_run(shape, [&](int64_t offset) {
    const int64_t begin = std::max(offset, region_begin);
    const int64_t end = std::min<int64_t>(offset + shape.run, region_end);
    if (begin < end) visit(begin, end - begin);
  });
}

void make_copy(OpenOperand& operand, Extent extent) {
  const uint64_t size = extent.end - extent.begin;
  operand.copy.reset(new uint8_t[2 * size]);
  operand.bytes = Bytes{operand.copy.get(), operand.copy.get() + size} + -extent.begin;
  if (operand.access.use != Use::Read) return;

  for_each_run(operand.shape, [&](int64_t offset) {
    memset(operand.bytes.data + offset, 0, operand.shape.run);
    memset(operand.bytes.undefined + offset, kAlreadyReported, operand.shape.run);
  });
  for_each_run_inside(operand.region, operand.address, operand.shape, [&](int64_t offset, uint64_t count) {
    move_bytes(operand.bytes + offset, operand.region->bytes_at(operand.address + offset), count);
  });
}

void complete(OpenOperand& operand) {
  if (operand.copy != nullptr && operand.access.use != Use::Read) {
    for_each_run_inside(operand.region, operand.address, operand.shape, [&](int64_t offset, uint64_t count) {
      const Bytes target = operand.region->bytes_at(operand.address + offset);
      if (operand.access.use == Use::Atomic) {
        combine_atomically(running().atomic_kind, *running().atomic_type, operand.bytes + offset, target, count);
      }
      move_bytes(target, operand.bytes + offset, count);
    });
  }
  if (!operand.contests.empty())
    settle_contests(operand.contests, operand.contested_bytes, operand.access, *operand.region);
}

Bytes access_global(OpenInstruction& instruction, const Address& address, const Shape& shape, Access access) {
  const bool is_write = access.use == Use::Write;
  if (is_write && running().atomic_type) access.use = Use::Atomic;
  note_global_access(address.at, is_write);

  const Extent extent = extent_of(shape);
  Region* region = state().global_memory.intended_by(address);
  const bool is_inside =
      region != nullptr && region->contains(address.at + extent.begin) && region->contains(address.at + extent.end - 1);
  if (!is_inside) {
    report_outside_region(region, address.at + extent.begin, address.at + extent.end, access.site, is_write);
    if (static_cast<uint64_t>(extent.end - extent.begin) > kLargestStrayOperand) end_launch();
  }

  OpenOperand operand{region, address.at, shape, access};
  if (region != nullptr) {
    region->was_read_back |= !is_write && region->description.written && reads_own_write(*region, address.at);
    const Recording recording{access, Space::GM, region->cells, region->index, &operand.contests};
    for_each_run_inside(region, address.at, shape, [&](int64_t offset, uint64_t count) {
      if (is_write) {
        region->prepare_to_write(address.at + offset, count);
      } else {
        region->prepare(address.at + offset, count);
      }
      state().histories.record(recording, address.at + offset - region->origin, count);
    });
    operand.contested_bytes = save_contested(operand.contests, *region);
    operand.bytes = region->bytes_at(address.at);
  }
  if (!is_inside || access.use == Use::Atomic) make_copy(operand, extent);

  const Bytes bytes = operand.bytes;
  if (operand.copy != nullptr || !operand.contests.empty()) instruction.operands.push_back(std::move(operand));
  return bytes;
}

uint64_t digest_of(const Address& address, const Shape& shape) {
  uint64_t digest = mixed(mixed(static_cast<int>(address.space), address.at), shape.run);
  for (const Shape::Axis& axis : {shape.inner, shape.middle, shape.outer}) {
    digest = mixed(mixed(digest, axis.count), axis.stride);
  }
  return digest;
}

// Notes the operands of a plain copy, so that an exact repeat of it is known as one.
void add_to_copy(OpenInstruction& instruction, const Address& address, const Shape& shape, Use use) {
  instruction.digest_of_copy = mixed(*instruction.digest_of_copy, digest_of(address, shape));
  if (use == Use::Read) return;
  std::vector<uint64_t>& copies = running().plain_copies[instruction.access.lane];
  copies.resize(instruction.access.tick + 1);
  copies.back() = *instruction.digest_of_copy;
}

Access start_operand(OpenInstruction& instruction, const Address& address, Use use, uint64_t size) {
  now.steps_left -= size / kGranule;
  running().follows_own_pipe = instruction.follows_own_pipe;
  state().histories.start_operand();
  Access access = instruction.access;
  access.use = use;
  access.is_raw = address.is_raw;
  return access;
}

// Returns the bytes of an operand that has none, which nobody may use.
Bytes no_bytes() {
  static uint8_t nothing[1];
  return {nothing, nothing};
}

Bytes access_runs(OpenInstruction& instruction, const Address& address, const Shape& given, Use use) {
  if (bytes_in(given) == 0 && address.space == Space::GM) return no_bytes();
  const Shape shape = bytes_in(given) == 0 ? Shape{} : simplified(given);
  if (state().trial) trace(digest_of(address, given));
  if (instruction.digest_of_copy) add_to_copy(instruction, address, given, use);
  const Access access = start_operand(instruction, address, use, bytes_in(shape));
  if (address.space == Space::GM) return access_global(instruction, address, shape, access);
  if (shape.run == 0) return no_bytes();

  OnChipMemory& memory = check_on_chip(address, extent_of(shape), access.site, use == Use::Write);
  const int64_t start = static_cast<int32_t>(address.at);
  const Recording recording{access, address.space, memory.cells};
  Histories& histories = state().histories;
  for_each_run(shape, [&](int64_t offset) { histories.record(recording, start + offset, shape.run); });
  return Bytes{memory.data, memory.undefined} + start;
}

Bytes access_repeats(OpenInstruction& instruction, const Address& address, const Repeats& repeats, Use use) {
  const Shape::Axis each_repeat = {repeats.count, static_cast<int64_t>(repeats.repeat_stride * kGranule)};
  const int64_t block_stride = repeats.block_stride * kGranule;
  if (address.space == Space::GM) stop(Fault::BadParameter, "A vector instruction cannot work on global memory.");

  // The usual mask takes whole blocks from the start, and then perhaps a part of one.
  uint64_t whole_blocks = 0;
  while (whole_blocks < 8 && repeats.byte_masks[whole_blocks] == kWholeGranule) ++whole_blocks;
  Bytes bytes = access_runs(instruction, address, Shape{kGranule, {whole_blocks, block_stride}, each_repeat}, use);

  for (uint64_t block = whole_blocks; block < 8 && repeats.count > 0; ++block) {
    const uint32_t mask = repeats.byte_masks[block];
    if (mask == 0) continue;
    if (state().trial) trace(digest_of(address, Shape{mask, {block, block_stride}, each_repeat}));
    const Access access = start_operand(instruction, address, use, repeats.count * kGranule);
    const int64_t first = block * block_stride;
    const int64_t last = first + (repeats.count - 1) * each_repeat.stride;
    const Extent extent = {first + __builtin_ctz(mask), last + 32 - __builtin_clz(mask)};
    OnChipMemory& memory = check_on_chip(address, extent, access.site, use == Use::Write);
    const int64_t start = static_cast<int32_t>(address.at);
    const Recording recording{access, address.space, memory.cells};
    // An operand that is not aligned lies across two granules.
    const uint64_t shifted = uint64_t{mask} << (start % kGranule);
    for (uint64_t repeat = 0; repeat < repeats.count; ++repeat) {
      const uint64_t granule = (start + first + repeat * each_repeat.stride) / kGranule;
      if (uint32_t(shifted) != 0) state().histories.record_granules(recording, granule, 1, shifted);
      if (shifted >> 32 != 0) state().histories.record_granules(recording, granule + 1, 1, shifted >> 32);
    }
    bytes = Bytes{memory.data, memory.undefined} + start;
  }
  return bytes;
}

}  // namespace

bool reads_own_write(const Region& region, uint64_t address) {
  if (!region.contains(address)) return false;
  const std::vector<Access>& accesses = state().histories.accesses(region.cells[(address - region.origin) / kGranule]);
  return std::any_of(accesses.begin(), accesses.end(), [](const Access& access) { return access.use != Use::Read; });
}

}  // namespace ascend_sim::machine

namespace ascend_sim {
using namespace machine;

Instruction::Instruction(Pipe pipe, const char* call) {
  Core& core = running();
  const Lane lane = lane_of(pipe);
  if (!core.has(lane) && !core.is_in_matmul_request)
    stop(Fault::BadParameter, "%s runs on pipe %s, which a %s core does not have.", call, name_of(lane), core.kind());
  now.steps_left -= kStepsPerInstruction;
  ++state().open_instructions;
  const uint32_t tick = lane == kS ? core.issued[kS] : ++core.issued[lane];
  const Access access = {core.index, tick, state().sites.here(call), 0, lane, Use::Read, false};
  open_ = new OpenInstruction{access};
}

Instruction::~Instruction() {
  for (OpenOperand& operand : open_->operands) complete(operand);
  delete open_;
  running().follows_own_pipe = false;
  --state().open_instructions;
}

Bytes Instruction::read(const Address& address, const Shape& shape) {
  return access_runs(*open_, address, shape, Use::Read);
}

Bytes Instruction::write(const Address& address, const Shape& shape) {
  return access_runs(*open_, address, shape, Use::Write);
}

Bytes Instruction::read(const Address& address, const Repeats& repeats) {
  return access_repeats(*open_, address, repeats, Use::Read);
}

Bytes Instruction::write(const Address& address, const Repeats& repeats) {
  return access_repeats(*open_, address, repeats, Use::Write);
}

void Instruction::follow_own_pipe() { open_->follows_own_pipe = true; }

void Instruction::mark_as_plain_copy(uint64_t variety) { open_->digest_of_copy = variety; }

void Instruction::use_unit_flag(const Address& address, const Shape& shape, int unit_flag) {
  if (unit_flag != 0 && bytes_in(shape) != 0) apply_unit_flag(open_->access, address, shape, unit_flag == 3);
}

}  // namespace ascend_sim
