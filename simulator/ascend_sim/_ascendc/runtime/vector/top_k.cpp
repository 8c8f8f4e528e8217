// TopK. Equal scores keep their order, and NaN comes first. One undefined score makes its row undefined.
#include <algorithm>
#include <numeric>
#include <vector>

#include "ascendc/sort.h"
#include "high_level_call.h"

namespace ascend_sim::vector {
namespace {

constexpr int32_t kSmallRow = 32;
constexpr int32_t kLongestRow = 4096;

void check_ranking(const Ranking& call) {
  const auto [rows, pitch, columns] = call.shape;
  require_type("TopK", call.src.type, kFloats);
  require_in_range("TopK", "outter", rows, 1, AscendC::TOTAL_UB_SIZE);
  require_in_range("TopK", "inner", pitch, kSmallRow, call.is_small ? kSmallRow : kLongestRow);
  if (pitch % kSmallRow != 0) stop(Fault::BadParameter, "The inner of TopK is %d. It must be a multiple of 32.", pitch);
  require_in_range("TopK", "n", columns, 1, pitch);
  require_in_range("TopK", "k", call.k, 1, columns);
}

// Returns the places of a row's scores, with the best first.
std::vector<int32_t> ranked(const Matrix& scores, uint64_t row, int32_t columns, bool takes_largest) {
  std::vector<int32_t> places(columns);
  std::iota(places.begin(), places.end(), 0);
  std::stable_sort(places.begin(), places.end(), [&](int32_t first, int32_t second) {
    const float a = scores.get(row, first).value;
    const float b = scores.get(row, second).value;
    return a != a ? b == b : takes_largest ? a > b : a < b;
  });
  return places;
}

}  // namespace

void top_k(const Ranking& arguments) {
  if (on_cube_core()) return;
  check_ranking(arguments);
  const auto [rows, pitch, columns] = arguments.shape;
  const uint32_t k = arguments.k;
  const uint32_t size = arguments.src.bits / 8;
  const uint32_t value_pitch = arguments.is_small ? k : whole_blocks(k * size) / size;
  const uint32_t index_pitch = arguments.is_small ? k : whole_blocks(k * 4) / 4;
  const uint32_t given_pitch = arguments.is_small ? pitch : 0;
  const bool has_indices = arguments.given_indices.address.space != Space::None;
  const bool has_finished_rows = arguments.finished_rows.address.space != Space::None;
  forbid_overlap("TopK", arguments.values.address, rows * value_pitch * size, arguments.src.address,
                 rows * pitch * size);

  HighLevelCall call("TopK");
  const Matrix src = call.read("source", arguments.src, rows, columns, pitch);
  Bytes given = {};
  Bytes finished = {};
  if (has_indices) given = call.read("given indices", arguments.given_indices, rows, columns, given_pitch).bytes;
  if (has_finished_rows) finished = call.read("finished rows", arguments.finished_rows, 1, rows, 0).bytes;
  const Matrix values = call.write("values", arguments.values, rows, value_pitch, value_pitch);
  const Bytes indices = call.write("indices", arguments.indices, rows, index_pitch, index_pitch).bytes;
  call.use_scratch(arguments.scratch);
  spoil(values.bytes, rows * value_pitch * size);
  spoil(indices, rows * index_pitch * 4);

  for (int32_t row = 0; row < rows; ++row) {
    const uint8_t reasons = reasons_in(src.bytes.undefined + row * pitch * size, columns * size);
    const std::vector<int32_t> places = ranked(src, row, columns, arguments.takes_largest);
    for (uint32_t rank = 0; rank < k; ++rank) {
      values.set(row, rank, {src.get(row, places[rank]).value, reasons});
      const Bytes index = indices + (row * index_pitch + rank) * 4;
      fill_with(index, 4, &places[rank], 4);
      if (has_indices) move_bytes(index, given + (row * given_pitch + places[rank]) * 4, 4);
      if (reasons) spoil(index, 4, reasons);
      if (has_finished_rows && finished.data[row]) fill_with(index, 4, &arguments.shape.n, 4);
      if (has_finished_rows && finished.undefined[row]) spoil(index, 4, finished.undefined[row] & kReasons);
    }
  }
}

}  // namespace ascend_sim::vector
