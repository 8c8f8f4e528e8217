// MindSpeed's way to an order: k-means on the principal components of the mask's rows.
#include <array>
#include <cmath>

#include "orders.h"
#include "parallel.h"

namespace ascend::mask {
namespace {

constexpr int kComponents = 10, kPowerSteps = 10;
// A row of the basis, padded to whole vector registers.
using Lanes = std::array<float, 12>;
using Matrix = std::vector<Lanes>;

Lanes plus(Lanes sum, const Lanes& term) {
  for (size_t lane = 0; lane < sum.size(); ++lane) sum[lane] += term[lane];
  return sum;
}

// Looks up the sum for eight columns at a time.
Matrix multiply(const Bits& bits, const Matrix& factor, int threads) {
  Matrix product(bits.side);
  const int64_t piece = divide_up(bits.side, threads);
  parallel_for(divide_up(bits.side, piece), threads, [&](int64_t task) {
    std::vector<std::array<Lanes, 256>> sums(8);
    for (int64_t word = 0; word < bits.words; ++word) {
      for (int64_t bit = 0; bit < std::min<int64_t>(64, bits.side - word * 64); ++bit)
        for (int lower = 0, high = 1 << bit % 8; lower < high; ++lower)
          sums[bit / 8][high + lower] = plus(sums[bit / 8][lower], factor[word * 64 + bit]);
      for (int64_t row = task * piece; row < std::min(bits.side, (task + 1) * piece); ++row) {
        Lanes total = product[row];
        uint64_t cells = bits.row(row)[word];
        for (int byte = 0; cells; ++byte, cells >>= 8) total = plus(total, sums[byte][cells & 255]);
        product[row] = total;
      }
    }
  });
  return product;
}

void centre(Matrix& matrix) {
  for (int lane = 0; lane < kComponents; ++lane) {
    double total = 0;
    for (const Lanes& row : matrix) total += row[lane];
    for (Lanes& row : matrix) row[lane] -= float(total / matrix.size());
  }
}

// A column that the earlier ones explain, up to rounding, becomes 0.
void orthonormalise(Matrix& basis) {
  const auto dot = [&](int a, int b) {
    double total = 0;
    for (const Lanes& row : basis) total += double(row[a]) * row[b];
    return total;
  };
  for (int lane = 0; lane < kComponents; ++lane) {
    const double before = dot(lane, lane);
    for (int earlier = 0; earlier < lane; ++earlier) {
      const float overlap = float(dot(lane, earlier));
      for (Lanes& row : basis) row[lane] -= overlap * row[earlier];
    }
    const double after = dot(lane, lane);
    for (Lanes& row : basis) row[lane] = after > 1e-10 * before ? float(row[lane] / std::sqrt(after)) : 0;
  }
}

// By feature, then by cluster, so that a point meets all centres at once. Those not in use are infinitely far.
class Centres {
 public:
  explicit Centres(int64_t width) : features_(width) {
    for (auto& feature : features_) feature.fill(INFINITY);
  }

  template <class Feature>
  void set(int cluster, const Feature& feature) {
    for (size_t i = 0; i < features_.size(); ++i) features_[i][cluster] = feature(i);
  }

  // The squared distance to the nearest, and its cluster.
  std::pair<float, int64_t> nearest(const float* point) const {
    std::array<float, kMostClusters> distances{};
    for (size_t i = 0; i < features_.size(); ++i) {
#pragma GCC unroll 1
      for (int cluster = 0; cluster < kMostClusters; ++cluster) {
        const float step = point[i] - features_[i][cluster];
        distances[cluster] += step * step;
      }
    }
    const auto least = std::min_element(distances.begin(), distances.end());
    return {*least, least - distances.begin()};
  }

 private:
  std::vector<std::array<float, kMostClusters>> features_;
};

Centres first_centres(const Features& features, int64_t tokens, int clusters, Start start, Random& random) {
  Indices shuffled = identity(tokens);
  random.shuffle(shuffled);
  Centres centres(features.width);
  for (int cluster = 0; cluster < clusters; ++cluster) {
    std::pair<float, int64_t> chosen{0, shuffled[cluster % tokens]};
    for (int64_t token = 0; start == Start::kFarApart && cluster && token < tokens; ++token)
      chosen = std::max(chosen, {centres.nearest(features.of(token)).first, token});
    centres.set(cluster, [&](int64_t i) { return features.of(chosen.second)[i]; });
  }
  return centres;
}

}  // namespace

Features principal_features(const Graph& graph, int threads) {
  Matrix basis(graph.keys_of.side);
  Random random;
  for (Lanes& row : basis)
    for (int lane = 0; lane < kComponents; ++lane) row[lane] = float(random.below(2001)) - 1000;
  for (int step = 0; step < kPowerSteps; ++step) {
    Matrix projected = multiply(graph.keys_of, basis, threads);
    centre(projected);
    basis = multiply(graph.queries_of, projected, threads);
    orthonormalise(basis);
  }
  Features features{{}, kComponents};
  for (const Lanes& row : multiply(graph.keys_of, basis, threads))
    features.values.insert(features.values.end(), row.begin(), row.begin() + kComponents);
  return features;
}

Indices clustered_order(const Features& features, int64_t tokens, int clusters, int64_t iterations, Start start) {
  const int64_t width = features.width;
  Random random;
  Indices labels(tokens, -1);
  Centres centres = first_centres(features, tokens, clusters, start, random);
  for (bool moved = true; moved && iterations-- > 0;) {
    std::vector<double> sums(clusters * width);
    Indices sizes(clusters);
    moved = false;
    for (int64_t token = 0; token < tokens; ++token) {
      const int64_t label = centres.nearest(features.of(token)).second;
      moved |= label != labels[token];
      ++sizes[labels[token] = label];
      for (int64_t i = 0; i < width; ++i) sums[label * width + i] += features.of(token)[i];
    }
    for (int cluster = 0; cluster < clusters; ++cluster) {
      const float* restart = features.of(random.below(tokens));
      centres.set(cluster,
                  [&](int64_t i) { return sizes[cluster] ? sums[cluster * width + i] / sizes[cluster] : restart[i]; });
    }
  }
  return sorted_by(identity(tokens), labels);
}

}  // namespace ascend::mask
