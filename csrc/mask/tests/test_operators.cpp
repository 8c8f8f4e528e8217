// Compares the library with plain loops on random views. `tox -e sanitize` runs this under ASan and UBSan.
#include <cstdio>

#include "../orders.h"
#include "../parallel.h"

using namespace ascend::mask;

namespace {

Random random_numbers;
int failures = 0;
#define EXPECT(condition) \
  if (!(condition)) ++failures, std::printf("%s:%d: failed: %s\n", __FILE__, __LINE__, #condition)

int64_t below(int64_t limit) { return random_numbers.below(limit); }
int64_t one_of(std::initializer_list<int64_t> values) { return values.begin()[below(values.size())]; }
int some_threads() { return int(one_of({1, 2, 3, 7, 48})); }

// Exactly as many bytes as the view spans, so that the sanitizer sees any step outside.
struct Buffer {
  std::vector<uint8_t> bytes;
  Target view;

  Buffer(int64_t rows, int64_t columns, bool may_repeat) {
    const bool is_transposed = below(2);
    if (is_transposed) std::swap(rows, columns);
    const int64_t inner = one_of({1, 1, 1, 2, 3, -1, !may_repeat});
    const int64_t outer = (columns * std::abs(inner) + below(3)) * one_of({1, 1, 1, -1, !may_repeat});
    const int64_t down = std::max<int64_t>(rows - 1, 0) * outer, across = std::max<int64_t>(columns - 1, 0) * inner;
    bytes.assign(rows && columns ? std::abs(down) + std::abs(across) + 1 : 0, 77);
    const int64_t start = bytes.empty() ? 0 : -std::min<int64_t>(down, 0) - std::min<int64_t>(across, 0);
    view = {bytes.data() + start, rows, columns, outer, inner};
    if (is_transposed) view = view.transposed();
  }

  Source source() const { return {view.data, view.rows, view.columns, view.row_stride, view.column_stride}; }

  template <class Cell>
  void fill(const Cell& cell) {
    for (int64_t i = 0; i < view.rows; ++i)
      for (int64_t j = 0; j < view.columns; ++j) view.at(i, j) = cell(i, j);
  }

  // The cells hold what is expected, and the gaps between them are untouched.
  template <class Cell>
  bool holds(const Cell& cell) const {
    for (int64_t i = 0; i < view.rows; ++i)
      for (int64_t j = 0; j < view.columns; ++j)
        if (bool(view.at(i, j)) != bool(cell(i, j))) return false;
    return std::count(bytes.begin(), bytes.end(), 77) == int64_t(bytes.size()) - view.rows * view.columns;
  }
};

Buffer random_mask(int64_t rows, int64_t columns, int64_t one_visible_in) {
  Buffer mask(rows, columns, true);
  mask.fill([&](int64_t, int64_t) { return below(one_visible_in) ? one_of({1, 1, 2, 255}) : 0; });
  return mask;
}

bool is_hidden(Source mask, const Indices& rows, const Indices& columns, int64_t splits, int64_t i, int64_t j) {
  const int64_t height = rows.size() / splits, width = columns.size() / splits;
  for (int64_t cell = 0; cell < height * width; ++cell)
    if (!mask.at(rows[i * height + cell / width], columns[j * width + cell % width])) return false;
  return true;
}

void test_coarsen() {
  const int64_t splits = one_of({1, 2, 3, 13}), height = one_of({0, 1, 3, 5, 17, 90}),
                width = below(2) ? below(11) : below(150);
  const Buffer mask = random_mask(splits * height, splits * width, one_of({2, height * width + 1}));
  const Buffer grid(splits, splits, false);
  const Indices rows = identity(splits * height), columns = identity(splits * width);
  coarsen(mask.source(), grid.view, some_threads());
  EXPECT(grid.holds([&](int64_t i, int64_t j) { return is_hidden(mask.source(), rows, columns, splits, i, j); }));
}

void test_select_and_copy() {
  const Buffer mask = random_mask(1 + below(200), 1 + below(200), 2);
  Indices rows(one_of({0, 2, 9, 64, 131})), columns(one_of({0, 2, 9, 64, 131}));
  for (int64_t& row : rows) row = below(mask.view.rows);
  for (int64_t& column : columns) column = below(mask.view.columns);
  const Buffer chosen(rows.size(), columns.size(), false), whole(mask.view.rows, mask.view.columns, false);
  select(mask.source(), rows, columns, chosen.view, some_threads());
  EXPECT(chosen.holds([&](int64_t i, int64_t j) { return mask.view.at(rows[i], columns[j]); }));
  copy(mask.source(), whole.view, some_threads());
  EXPECT(whole.holds([&](int64_t i, int64_t j) { return mask.view.at(i, j); }));
}

void test_search(int64_t splits, int64_t share) {
  const int64_t side = splits * share, documents = 1 + below(9), reach = one_of({3, side}), ahead = below(2) * reach;
  Indices places = identity(side);
  random_numbers.shuffle(places);
  Buffer mask(side, side, side < 1000);
  mask.fill([&](int64_t i, int64_t j) {
    const int64_t query = places[i], key = places[j];
    return query * documents / side != key * documents / side || key > query + ahead || key < query - reach;
  });
  const Found found = search_order(mask.source(), splits, {}, 100, some_threads());
  EXPECT(sorted_by(found.order, identity(side)) == identity(side));
  EXPECT(search_order(mask.source(), splits, {}, 100, some_threads()).order == found.order);
  Score plain{0, Indices(splits)};
  for (int64_t i = 0; i < splits; ++i)
    for (int64_t j = 0; j < splits; ++j)
      if (!is_hidden(mask.source(), found.order, found.order, splits, i, j))
        ++plain.tasks, ++plain.device_tasks[i], plain.device_tasks[j] += i != j;
  const Score score = score_order(mask.source(), found.order, splits, some_threads());
  EXPECT(score.tasks == plain.tasks && score.device_tasks == plain.device_tasks);
  EXPECT(score.tasks <= score_order(mask.source(), identity(side), splits, 1).tasks);
}

void test_an_exception_reaches_the_caller() {
  bool caught = false;
  try {
    parallel_for(100, 4, [](int64_t task) { task == 50 ? throw std::bad_alloc() : void(); });
  } catch (const std::bad_alloc&) {
    caught = true;
  }
  EXPECT(caught);
}

}  // namespace

int main() {
  for (int round = 0; round < 1000; ++round) test_coarsen(), test_select_and_copy();
  for (int round = 0; round < 100; ++round) test_search(one_of({1, 2, 3, 8}), one_of({0, 1, 2, 8, 25}));
  test_search(3, 1367);
  test_an_exception_reaches_the_caller();
  std::printf("%d failures\n", failures);
  return failures != 0;
}
