#include <map>

#include "orders.h"

namespace ascend::mask {
namespace {

constexpr int kShuffles = 30;

// Cuthill-McKee: breadth first, each token's new neighbours by rising degree. Sets their bits in `reached`.
Indices breadth_first(const Graph& graph, const Indices& degrees, int64_t start, std::vector<uint64_t>& reached) {
  Indices order{start}, fresh;
  reached[start / 64] |= uint64_t{1} << start % 64;
  for (size_t next = 0; next < order.size(); ++next) {
    const uint64_t *keys = graph.keys_of.row(order[next]), *queries = graph.queries_of.row(order[next]);
    const auto claim = [&](int64_t word) {
      const uint64_t found = (keys[word] | queries[word]) & ~reached[word];
      reached[word] |= found;
      return found;
    };
    fresh.clear();
    for_each_bit(graph.keys_of.words, claim, [&](int64_t token) { fresh.push_back(token); });
    for (int64_t token : sorted_by(fresh, degrees)) order.push_back(token);
  }
  return order;
}

Groups reverse_cuthill_mckee(const Graph& graph, const Indices& degrees) {
  Groups groups;
  std::vector<uint64_t> reached(graph.keys_of.words);
  for (int64_t token = 0; token < graph.keys_of.side; ++token) {
    if (reached[token / 64] >> token % 64 & 1) continue;
    Indices order = breadth_first(graph, degrees, token, reached);
    // The token with the fewest neighbours is at an end of a band, where the order should begin.
    const int64_t end = sorted_by(order, degrees).front();
    for (int64_t member : order) reached[member / 64] ^= uint64_t{1} << member % 64;
    order = breadth_first(graph, degrees, end, reached);
    groups.emplace_back(order.rbegin(), order.rend());
  }
  return groups;
}

// Each token's place in an order that puts keys before the queries that see them; tokens on or after a cycle go last.
Indices dependency_ranks(const Graph& graph, Indices waiting) {
  const int64_t side = graph.keys_of.side;
  Indices ranks(side, side), ready;
  for (int64_t token = 0; token < side; ++token)
    if ((waiting[token] -= graph.keys_of.sees(token, token)) == 0) ready.push_back(token);
  for (size_t rank = 0; rank < ready.size(); ++rank) {
    const int64_t key = ready[rank];
    ranks[key] = rank;
    const auto release = [&](int64_t query) {
      if (query != key && --waiting[query] == 0) ready.push_back(query);
    };
    for_each_bit(graph.keys_of.words, [&](int64_t word) { return graph.queries_of.row(key)[word]; }, release);
  }
  return ranks;
}

// Takes the largest group whose remainder still fits on the current device, or else the one that overhangs least.
Indices best_fit(const Groups& groups, int64_t share) {
  std::multimap<int64_t, int64_t> by_remainder;
  for (size_t group = 0; group < groups.size(); ++group)
    by_remainder.emplace((groups[group].size() - 1) % share + 1, group);
  Indices arrangement;
  for (int64_t placed = 0; !by_remainder.empty();) {
    auto chosen = by_remainder.upper_bound(share - placed % share);
    if (chosen != by_remainder.begin()) --chosen;
    arrangement.push_back(chosen->second);
    placed += chosen->first;
    by_remainder.erase(chosen);
  }
  return arrangement;
}

}  // namespace

std::vector<Groups> ordered_components(const Graph& graph) {
  Indices visible(graph.keys_of.side), degrees(graph.keys_of.side);
  for (int64_t token = 0; token < graph.keys_of.side; ++token) {
    visible[token] = graph.keys_of.count(token);
    degrees[token] = visible[token] + graph.queries_of.count(token);
  }
  std::vector<Groups> forms(3, reverse_cuthill_mckee(graph, degrees));
  const Indices ranks = dependency_ranks(graph, visible);
  for (Indices& group : forms[1]) group = sorted_by(group, visible);
  for (Indices& group : forms[2]) group = sorted_by(group, ranks);
  return forms;
}

std::vector<Indices> arrangements(const Groups& groups, int64_t share) {
  std::vector<Indices> all{identity(groups.size())};
  if (groups.size() < 2) return all;
  all.push_back(best_fit(groups, share));
  Random random;
  for (int shuffle = 0; shuffle < kShuffles; ++shuffle) random.shuffle(all.emplace_back(identity(groups.size())));
  return all;
}

}  // namespace ascend::mask
