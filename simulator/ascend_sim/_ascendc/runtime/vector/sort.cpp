// Sorting and merging. Equal scores keep their order. One undefined score makes the order undefined.
#include "ascendc/sort.h"

#include <algorithm>
#include <vector>

#include "checks.h"
#include "numbers.h"
#include "plan.h"
#include "undefined.h"

namespace ascend_sim::vector {
namespace {

constexpr uint32_t kEntryBytes = 8;
constexpr uint32_t kIndexOffset = 4;
constexpr uint32_t kEntriesPerRepeat = 32;

struct MergeRegister {
  uint16_t used[4] = {};
};

// NaN counts as the largest score, so that scores have an order.
bool goes_before(float a, float b) { return a != a ? b == b : a > b; }

float score_at(Bytes bytes, Type type) {
  float score;
  to_floats(&score, bytes.data, type, 1);
  return score;
}

void mark_undefined(Bytes entry, uint8_t reasons) {
  if (reasons) std::memset(entry.undefined, reasons, kEntryBytes);
}

struct List {
  Bytes entries = {};
  uint32_t length = 0;
  uint32_t used = 0;

  Bytes head() const { return entries + used * kEntryBytes; }
};

// Merges until all lists are used up, or one is. Returns the merged entries, with their records in the second half.
std::vector<uint8_t> merge_lists(List* lists, int list_count, const Operand& dst, bool stops_early) {
  std::vector<uint8_t> data, undefined;
  uint8_t reasons = 0;
  while (true) {
    List* best = nullptr;
    for (List* list = lists; list < lists + list_count; ++list) {
      if (list->used == list->length) continue;
      reasons |= reasons_in(list->head().undefined, dst.bits / 8);
      if (!best || goes_before(score_at(list->head(), dst.type), score_at(best->head(), dst.type))) best = list;
    }
    if (!best) break;
    const Bytes entry = best->head();
    data.insert(data.end(), entry.data, entry.data + kEntryBytes);
    for (uint32_t byte = 0; byte < kEntryBytes; ++byte) undefined.push_back(entry.undefined[byte] | reasons);
    if (++best->used == best->length && stops_early) break;
  }
  data.insert(data.end(), undefined.begin(), undefined.end());
  return data;
}

}  // namespace

void sort(const char* call, const Operand& dst, const Operand& scores, const Operand& indices, const Operand* scratch,
          int64_t repeats) {
  if (on_cube_core()) return;
  require_type(call, dst.type, kFloats);
  require_in_range(call, "number of repeats", repeats, 0, kMostRepeats);
  if (repeats == 0) return;
  require_in_ub(call, "destination", dst.address);
  require_in_ub(call, "tensor of scores", scores.address);
  require_in_ub(call, "tensor of indices", indices.address);
  const uint32_t count = repeats * kEntriesPerRepeat;
  const uint32_t size = dst.bits / 8;
  const uint32_t run = scratch ? count : kEntriesPerRepeat;
  for (uint32_t done = run; done < count; done += run) {
    const Address written = dst.address + (done - run) * kEntryBytes;
    forbid_overlap(call, written, run * kEntryBytes, scores.address + done * size, (count - done) * size);
    forbid_overlap(call, written, run * kEntryBytes, indices.address + done * sizeof(uint32_t),
                   (count - done) * sizeof(uint32_t));
  }

  Instruction instruction(Pipe::V, call);
  const Bytes score_bytes = instruction.read(scores.address, Shape{count * size});
  const Bytes index_bytes = instruction.read(indices.address, Shape{count * sizeof(uint32_t)});
  std::vector<float> values(count);
  to_floats(values.data(), score_bytes.data, dst.type, count);
  std::vector<uint32_t> order(count);
  for (uint32_t place = 0; place < count; ++place) order[place] = place;

  std::vector<uint8_t> data(count * kEntryBytes), undefined(count * kEntryBytes);
  const Bytes sorted{data.data(), undefined.data()};
  for (uint32_t first = 0; first < count; first += run) {
    std::stable_sort(&order[first], &order[first] + run,
                     [&](uint32_t a, uint32_t b) { return goes_before(values[a], values[b]); });
    const uint8_t reasons = reasons_in(score_bytes.undefined + first * size, run * size);
    for (uint32_t place = first; place < first + run; ++place) {
      const Bytes entry = sorted + place * kEntryBytes;
      move_bytes(entry, score_bytes + order[place] * size, size);
      move_bytes(entry + kIndexOffset, index_bytes + order[place] * sizeof(uint32_t), sizeof(uint32_t));
      mark_undefined(entry, reasons);
    }
  }
  if (scratch && repeats > 1) {
    require_in_ub(call, "scratch buffer", scratch->address);
    spoil(instruction.write(scratch->address, Shape{data.size()}), data.size());
  }
  move_bytes(instruction.write(dst.address, Shape{data.size()}), sorted, data.size());
}

void merge(const Operand& dst, const Operand (&sources)[4], const AscendC::MrgSort4Info& info) {
  if (on_cube_core()) return;
  const char* call = "MrgSort";
  require_type(call, dst.type, kFloats);
  require_in_range(call, "number of repeats", info.repeatTimes, 0, kMostRepeats);
  if (info.validBit != 3 && info.validBit != 7 && info.validBit != 15) {
    stop(Fault::BadParameter, "The validBit of MrgSort is %u. It must be 3, 7 or 15.", info.validBit);
  }
  require_in_ub(call, "destination", dst.address);
  const int list_count = __builtin_popcount(info.validBit);
  uint64_t total_size = 0;
  bool can_repeat = list_count == 4 && !info.ifExhaustedSuspension;
  for (int number = 0; number < list_count; ++number) {
    require_in_range(call, "length of a list", info.elementLengths[number], 0, 4095);
    if (info.elementLengths[number] > 0) require_in_ub(call, "source", sources[number].address, kEntryBytes);
    can_repeat &= info.elementLengths[number] == info.elementLengths[0];
    can_repeat &= sources[number].address.at == sources[0].address.at + total_size;
    total_size += info.elementLengths[number] * kEntryBytes;
  }
  if (info.repeatTimes > 1 && !can_repeat) {
    stop(Fault::BadParameter,
         "MrgSort can repeat only with four lists of one length that lie side by side, and with no early stop.");
  }

  Instruction instruction(Pipe::V, call);
  for (uint32_t repeat = 0; repeat < info.repeatTimes; ++repeat) {
    List lists[4];
    for (int number = 0; number < list_count; ++number) {
      const uint32_t length = info.elementLengths[number];
      if (length > 0)
        lists[number] = {instruction.read(sources[number].address + repeat * total_size, Shape{length * kEntryBytes}),
                         length};
    }
    std::vector<uint8_t> merged = merge_lists(lists, list_count, dst, info.ifExhaustedSuspension);
    const uint64_t size = merged.size() / 2;
    const Address to = dst.address + repeat * total_size;
    if (size > 0) move_bytes(instruction.write(to, Shape{size}), {merged.data(), merged.data() + size}, size);
    for (int number = 0; number < 4; ++number) {
      forbid_overlap(call, to, size, sources[number].address + repeat * total_size, lists[number].length * kEntryBytes);
      core_state<MergeRegister>().used[number] = lists[number].used;
    }
  }
}

uint16_t merged_count(int list) { return core_state<MergeRegister>().used[list]; }

void extract(const Operand& scores, const Operand& indices, const Operand& sorted, int64_t repeats) {
  if (on_cube_core()) return;
  const char* call = "Extract";
  require_type(call, scores.type, kFloats);
  require_in_range(call, "number of repeats", repeats, 0, kMostRepeats);
  if (repeats == 0) return;
  require_in_ub(call, "tensor of scores", scores.address);
  require_in_ub(call, "tensor of indices", indices.address);
  require_in_ub(call, "source", sorted.address);
  mask_register() = {};

  const uint32_t count = repeats * kEntriesPerRepeat;
  const uint32_t size = scores.bits / 8;
  Instruction instruction(Pipe::V, call);
  const Bytes entries = instruction.read(sorted.address, Shape{count * kEntryBytes});
  const Bytes to_scores = instruction.write(scores.address, Shape{count * size});
  const Bytes to_indices = instruction.write(indices.address, Shape{count * sizeof(uint32_t)});
  for (uint32_t place = 0; place < count; ++place) {
    move_bytes(to_scores + place * size, entries + place * kEntryBytes, size);
    move_bytes(to_indices + place * sizeof(uint32_t), entries + (place * kEntryBytes + kIndexOffset), sizeof(uint32_t));
  }
}

}  // namespace ascend_sim::vector
