// Who touched each element: one token for each cell, in pages that are made on demand.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

#include "elements.h"

namespace ascend::sim {

using Token = uint32_t;  // 0 means untouched

class Shadow {
 public:
  // Calls visit(cell, token) for each cell in the range whose token is set and older than `limit`.
  template <class Visit>
  void for_each_older(int64_t first, int64_t count, Token limit, Visit visit) {
    if (pages_.empty()) return;
    for_each_piece(first, count, false, [&](Token* tokens, int64_t cell, int64_t cells) {
      if (!has_older(tokens, cells, limit)) return;
      for (int64_t i = 0; i < cells; ++i)
        if (tokens[i] - 1 < limit - 1) visit(cell + i, tokens[i]);
    });
  }

  void set(int64_t first, int64_t count, Token token) {
    for_each_piece(first, count, true, [&](Token* tokens, int64_t, int64_t cells) { fill(tokens, cells, token); });
  }

  void set_where_untouched(int64_t first, int64_t count, Token token) {
    for_each_piece(first, count, true, [&](Token* tokens, int64_t, int64_t cells) {
      fill_untouched(tokens, cells, token);
    });
  }

  Token at(int64_t cell) {
    const Page* page = pages_.empty() ? nullptr : find(cell / kPageCells, false);
    return page ? (*page)[cell % kPageCells] : 0;
  }

  // The lowest token in any cell, or 0 if there is none.
  Token lowest() const {
    Token lowest = 0;
    for (const auto& page : pages_)
      for (const Token token : *page.second)
        if (token && (!lowest || token < lowest)) lowest = token;
    return lowest;
  }

  bool is_empty() const { return pages_.empty(); }
  void clear() { *this = Shadow(); }

 private:
  static constexpr int64_t kPageCells = 1024;
  static constexpr size_t kMostSparePages = 4096;
  using Page = std::array<Token, kPageCells>;

  // Later launches reuse pages. New memory from the system costs more than the checks that are made in it.
  static std::vector<std::unique_ptr<Page>>& spare_pages() {
    static auto* const pages = new std::vector<std::unique_ptr<Page>>;  // Python's lock guards it
    return *pages;
  }

  struct KeepAsSpare {
    void operator()(Page* page) const {
      std::unique_ptr<Page> owned(page);
      if (spare_pages().size() < kMostSparePages) spare_pages().push_back(std::move(owned));
    }
  };

  static Page* new_page() {
    if (spare_pages().empty()) return new Page{};
    Page* page = spare_pages().back().release();
    spare_pages().pop_back();
    page->fill(0);
    return page;
  }

  ASCEND_VECTORISED static bool has_older(const Token* tokens, int64_t cells, Token limit) {
    Token any = 0;
    for (int64_t i = 0; i < cells; ++i) any |= tokens[i] - 1 < limit - 1;
    return any;
  }

  ASCEND_VECTORISED static void fill(Token* tokens, int64_t cells, Token token) {
    for (int64_t i = 0; i < cells; ++i) tokens[i] = token;
  }

  ASCEND_VECTORISED static void fill_untouched(Token* tokens, int64_t cells, Token token) {
    for (int64_t i = 0; i < cells; ++i) tokens[i] = tokens[i] ? tokens[i] : token;
  }

  template <class Visit>
  void for_each_piece(int64_t first, int64_t count, bool create, Visit visit) {
    while (count > 0) {
      const int64_t within = first % kPageCells, cells = std::min(count, kPageCells - within);
      if (Page* page = find(first / kPageCells, create)) visit(page->data() + within, first, cells);
      first += cells;
      count -= cells;
    }
  }

  Page* find(int64_t number, bool create) {
    if (number == last_number_) return last_page_;
    auto found = pages_.find(number);
    if (found == pages_.end()) {
      if (!create) return nullptr;
      found = pages_.emplace(number, new_page()).first;
    }
    last_number_ = number;
    return last_page_ = found->second.get();
  }

  std::unordered_map<int64_t, std::unique_ptr<Page, KeepAsSpare>> pages_;
  int64_t last_number_ = -1;
  Page* last_page_ = nullptr;
};

}  // namespace ascend::sim
