// Gathering costs a load for each cell, so eight rows are gathered at once, as the bits of a byte.
#include <limits>

#include "operators.h"
#include "packing.h"
#include "parallel.h"

namespace ascend::mask {
namespace {

// Enough rows to fill a cache line of a column-major result.
constexpr int64_t kBatch = 64;
// Packing reads every column in the range, which does not pay for fewer than one in this many.
constexpr int64_t kSparse = 24;

// `gathered` holds `count` rows, eight to a row of bytes.
void write_rows(const uint8_t* gathered, int64_t first, int64_t count, Target out) {
  if (out.row_stride == 1 && out.column_stride != 1 && count == kBatch) {
    for (int64_t j = 0; j < out.columns; ++j)
      for (int64_t i = 0; i < kBatch; i += 8) spread_bits(gathered[i / 8 * out.columns + j], &out.at(first + i, j));
    return;
  }
  for (int64_t i = 0; i < count; ++i)
    unpack_row(gathered + i / 8 * out.columns, i % 8, out.columns, out.column_stride, out.row(first + i));
}

void gather(const uint8_t* __restrict packed, const std::vector<uint32_t>& columns, uint8_t* __restrict gathered) {
  const uint32_t* at = columns.data();
  const size_t count = columns.size();
#pragma GCC unroll 8
  for (size_t j = 0; j < count; ++j) gathered[j] = packed[at[j]];
}

// `rows` and `columns` may be empty, which stands for all in order.
void select_packed(Source mask, const Indices& rows, const std::vector<uint32_t>& columns, Target out, int threads) {
  parallel_ranges(out.rows, kBatch, threads, [&](int64_t begin, int64_t end) {
    std::vector<uint8_t> packed(mask.columns), gathered(divide_up(std::min(kBatch, end - begin), 8) * out.columns);
    for (int64_t first = begin; first < end; first += kBatch) {
      const int64_t count = std::min(kBatch, end - first);
      for (int64_t group = 0; group < count; group += 8) {
        const uint8_t* starts[8];
        for (int64_t i = 0; i < 8; ++i) {
          const int64_t row = first + std::min(group + i, count - 1);
          starts[i] = mask.row(rows.empty() ? row : rows[row]);
        }
        uint8_t* target = &gathered[group / 8 * out.columns];
        pack_rows(starts, mask.columns, mask.column_stride, columns.empty() ? target : packed.data());
        gather(packed.data(), columns, target);
      }
      write_rows(gathered.data(), first, count, out);
    }
  });
}

void select_along_rows(Source mask, const Indices& rows, const Indices& columns, Target out, int threads) {
  const auto [lowest, highest] = std::minmax_element(columns.begin(), columns.end());
  const int64_t first = *lowest, span = *highest - first + 1;
  if (span <= kSparse * out.columns && span <= std::numeric_limits<uint32_t>::max()) {
    std::vector<uint32_t> near(columns.size());
    std::transform(columns.begin(), columns.end(), near.begin(), [&](int64_t j) { return uint32_t(j - first); });
    return select_packed({&mask.at(0, first), mask.rows, span, mask.row_stride, mask.column_stride}, rows, near, out,
                         threads);
  }
  parallel_ranges(out.rows, 1, threads, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
      for (int64_t j = 0; j < out.columns; ++j) out.at(i, j) = mask.at(rows[i], columns[j]) != 0;
  });
}

}  // namespace

void select(Source mask, const Indices& rows, const Indices& columns, Target out, int threads) {
  if (out.empty()) return;
  if (mask.is_column_major()) return select_along_rows(mask.transposed(), columns, rows, out.transposed(), threads);
  select_along_rows(mask, rows, columns, out, threads);
}

void copy(Source mask, Target out, int threads) {
  if (out.empty()) return;
  if (mask.is_column_major()) mask = mask.transposed(), out = out.transposed();
  if (mask.column_stride != 1 || out.column_stride != 1) return select_packed(mask, {}, {}, out, threads);
  parallel_ranges(out.rows, 1, threads, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) std::memcpy(out.row(row), mask.row(row), out.columns);
  });
}

}  // namespace ascend::mask
