// Scores orders of tokens, and chooses the best of the candidates.
#include <functional>
#include <utility>

#include "orders.h"
#include "parallel.h"

namespace ascend::mask {
namespace {

// Longer masks are clustered by runs of tokens, as MindSpeed does.
constexpr int64_t kMostClustered = 4096;

// Calls `visit(key)` once for each key that any of the `count` queries sees.
template <class Visit>
void for_each_key(const Bits& bits, const int64_t* queries, int64_t count, const Visit& visit) {
  std::vector<uint64_t> seen(bits.words);
  for (const int64_t* query = queries; query < queries + count; ++query) {
    const uint64_t* keys = bits.row(*query);
    std::transform(seen.begin(), seen.end(), keys, seen.begin(), std::bit_or<>());
  }
  for_each_bit(bits.words, [&](int64_t word) { return seen[word]; }, visit);
}

Score score_of(const Bits& bits, const Indices& order, int64_t splits) {
  const int64_t share = bits.side / splits;
  Score score{0, Indices(splits)};
  Indices device_of(bits.side), last_asker(splits, -1);
  for (int64_t place = 0; place < bits.side; ++place) device_of[order[place]] = place / share;
  for (int64_t device = 0; share && device < splits; ++device)
    for_each_key(bits, &order[device * share], share, [&](int64_t key) {
      const int64_t holder = device_of[key];
      if (std::exchange(last_asker[holder], device) == device) return;
      ++score.tasks;
      ++score.device_tasks[device];
      score.device_tasks[holder] += holder != device;
    });
  return score;
}

// The tasks, then the variance of the devices' tasks times the square of their number, which is exact.
using Rank = std::pair<int64_t, __int128_t>;

Rank rank_of(const Score& score) {
  __int128_t total = 0, squares = 0;
  for (int64_t tasks : score.device_tasks) total += tasks, squares += __int128_t{tasks} * tasks;
  return {score.tasks, squares * int64_t(score.device_tasks.size()) - total * total};
}

Features features_of(const Graph& graph, int threads) {
  const int64_t side = graph.keys_of.side, run = divide_up(side, kMostClustered);
  if (run == 1) return principal_features(graph, threads);
  Bits coarse(divide_up(side, run));
  const Indices tokens = identity(side);
  parallel_for(coarse.side, threads, [&](int64_t row) {
    const int64_t count = std::min(run, side - row * run);
    for_each_key(graph.keys_of, &tokens[row * run], count, [&](int64_t key) { coarse.set(row, key / run); });
  });
  const Features by_run = principal_features({coarse, coarse.transposed(threads)}, threads);
  Features features{{}, by_run.width};
  for (int64_t token : tokens) {
    const float* point = by_run.of(token / run);
    features.values.insert(features.values.end(), point, point + by_run.width);
  }
  return features;
}

}  // namespace

Score score_order(Source mask, const Indices& order, int64_t splits, int threads) {
  return score_of(Bits(mask, threads), order, splits);
}

Found search_order(Source mask, int64_t splits, const Features& features, int64_t iterations, int threads) {
  const int64_t side = mask.rows;
  // With one device, or one token on each, every order has the same score.
  if (splits == 1 || side <= splits) return {identity(side)};
  Graph graph{Bits(mask, threads), Bits(0)};
  graph.queries_of = graph.keys_of.transposed(threads);
  const Features points = features.width ? features : features_of(graph, threads);

  // Of candidates with equal scores, the first wins.
  std::vector<Found> candidates{{identity(side)}};
  for (int clusters = kFewestClusters; clusters <= kMostClusters; ++clusters)
    candidates.insert(candidates.end(), 2, {{}, clusters});
  const std::vector<Groups> forms = ordered_components(graph);
  for (const Indices& arrangement : arrangements(forms[0], side / splits))
    for (const Groups& groups : forms) {
      Indices& order = candidates.emplace_back(Found{{}, Found::kGraph}).order;
      for (int64_t group : arrangement) order.insert(order.end(), groups[group].begin(), groups[group].end());
    }
  std::vector<Rank> ranks(candidates.size());
  parallel_for(candidates.size(), threads, [&](int64_t index) {
    Found& candidate = candidates[index];
    const Start start = index % 2 ? Start::kRandom : Start::kFarApart;
    if (candidate.order.empty()) candidate.order = clustered_order(points, side, candidate.clusters, iterations, start);
    ranks[index] = rank_of(score_of(graph.keys_of, candidate.order, splits));
  });
  return candidates[std::min_element(ranks.begin(), ranks.end()) - ranks.begin()];
}

}  // namespace ascend::mask
