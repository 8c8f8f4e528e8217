// The candidate orders that the search chooses among.
#pragma once

#include <algorithm>
#include <numeric>

#include "bits.h"
#include "operators.h"

namespace ascend::mask {

constexpr int kFewestClusters = 2, kMostClusters = 8;

// A mask by queries and by keys.
struct Graph {
  Bits keys_of, queries_of;
};

// Connected components, each a list of tokens.
using Groups = std::vector<Indices>;

// SplitMix64, so that results depend on no library and no shared state.
struct Random {
  uint64_t state = 0;

  uint64_t below(uint64_t limit) {
    uint64_t word = state += 0x9E3779B97F4A7C15;
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9;
    word = (word ^ word >> 27) * 0x94D049BB133111EB;
    return (word ^ word >> 31) % limit;
  }

  void shuffle(Indices& items) {
    for (size_t left = items.size(); left > 1; --left) std::swap(items[left - 1], items[below(left)]);
  }
};

inline Indices identity(int64_t count) {
  Indices order(count);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

inline Indices sorted_by(Indices tokens, const Indices& keys) {
  std::sort(tokens.begin(), tokens.end(),
            [&](int64_t a, int64_t b) { return std::pair(keys[a], a) < std::pair(keys[b], b); });
  return tokens;
}

// The components in three inner orders: reverse Cuthill-McKee, by visible count, and keys before their queries.
std::vector<Groups> ordered_components(const Graph& graph);

// Orders in which to lay groups end to end, so that few of them straddle a device's `share` of tokens.
std::vector<Indices> arrangements(const Groups& groups, int64_t share);

// The rows projected on their ten principal components.
Features principal_features(const Graph& graph, int threads);

// MindSpeed starts from random points. Starting from points far apart is less at the mercy of the seed.
enum class Start { kRandom, kFarApart };

// Tokens sorted stably by their cluster under Lloyd's k-means.
Indices clustered_order(const Features& features, int64_t tokens, int clusters, int64_t iterations, Start start);

}  // namespace ascend::mask
