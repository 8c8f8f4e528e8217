// The two mHC entries in plain loops, with the vendor's C signatures.
#include <unistd.h>

#include <cmath>
#include <csignal>

#include "stand_in.h"

namespace stand_in {
namespace {

using Values = std::vector<double>;
constexpr uint64_t kWorkspace = 4096;

struct Wanted {
  const char* name;
  const Tensor* tensor;
  Sizes sizes;
  bool is_half = false, is_optional = false;
};

struct Shape {
  Sizes leading;
  int64_t n, width, whole, gates, tokens;

  explicit Shape(const View& x)
      : leading(x.sizes.begin(), x.sizes.end() - 2),
        n(x.sizes.end()[-2]),
        width(x.sizes.back()),
        whole(n * width),
        gates(n * n + 2 * n),
        tokens(x.count() / whole) {}

  Sizes each(Sizes sizes) const {
    sizes.insert(sizes.begin(), leading.begin(), leading.end());
    return sizes;
  }
  int64_t segment(int64_t gate) const { return std::min<int64_t>(gate / n, 2); }
};

int32_t check_x(const Tensor* x) {
  if (!x) return fail(kNull, "x is null");
  const bool is_valid =
      x->count() && (x->sizes.size() == 3 || x->sizes.size() == 4) && (x->dtype == kHalf || x->dtype == kBfloat);
  return is_valid ? kOk : fail(kInvalid, "x is empty, or has the wrong rank or dtype");
}

int32_t check(const Tensor& x, const std::vector<Wanted>& all) {
  for (const Wanted& wanted : all) {
    if (!wanted.tensor && !wanted.is_optional) return fail(kNull, std::string(wanted.name) + " is null");
    if (wanted.tensor &&
        (wanted.tensor->sizes != wanted.sizes || wanted.tensor->dtype != (wanted.is_half ? x.dtype : kFloat)))
      return fail(kInvalid, std::string(wanted.name) + " has the wrong shape or dtype");
  }
  if (fault_is("no_kernel")) return fail(kNoKernel, "an injected lack of a kernel");
  return fault_is("status") ? fail(kTiling, "an injected tiling error") : kOk;
}

void inject(Values& result) {
  if (fault_is("wrong_value")) result.back() += 1;
  if (fault_is("crash")) std::raise(SIGSEGV);
  if (fault_is("device_error") || fault_is("broken_card")) break_device();
  while (fault_is("hang")) sleep(1);
}

// Handles may be destroyed before the work runs, so it keeps views. An absent tensor reads as `fill`.
struct Kept {
  View view;
  Kept(const Tensor* tensor) : view(tensor ? View(*tensor) : View{}) {}
  Values read(int64_t count = 0, double fill = 0) const { return view.data ? view.read() : Values(count, fill); }
  void write(const Values& values) const {
    if (view.data) view.write(values);
  }
};

void forward(const Shape& s, const std::vector<Kept>& in, double norm_eps, double hc_eps,
             const std::vector<Kept>& out) {
  const Values x = in[0].read(), phi = in[1].read(), alpha = in[2].read(), bias = in[3].read(),
               gamma = in[4].read(s.whole, 1);
  Values h_in(s.tokens * s.width), post, res, inv_rms, mix, pre;
  for (int64_t t = 0; t < s.tokens; ++t) {
    const double* token = &x[t * s.whole];
    double squares = 0;
    for (int64_t i = 0; i < s.whole; ++i) squares += token[i] * token[i];
    inv_rms.push_back(1 / std::sqrt(squares / s.whole + norm_eps));
    for (int64_t gate = 0; gate < s.gates; ++gate) {
      mix.push_back(0);
      for (int64_t i = 0; i < s.whole; ++i) mix.back() += phi[gate * s.whole + i] * token[i] * gamma[i];
      const double z = alpha[s.segment(gate)] * inv_rms.back() * mix.back() + bias[gate], open = 1 / (1 + std::exp(-z));
      if (gate < s.n) {
        pre.push_back(open + hc_eps);
      } else if (gate < 2 * s.n) {
        post.push_back(2 * open);
      } else {
        res.push_back(z);
      }
    }
    for (int64_t i = 0; i < s.whole; ++i) h_in[t * s.width + i % s.width] += pre[t * s.n + i / s.width] * token[i];
  }
  inject(h_in);
  int index = 0;
  for (const Values* values : {&h_in, &post, &res, &inv_rms, &mix, &pre}) out[index++].write(*values);
}

void backward(const Shape& s, const std::vector<Kept>& in, double hc_eps, const std::vector<Kept>& out) {
  const Values x = in[0].read(), phi = in[1].read(), alpha = in[2].read(), g_in = in[3].read(), g_post = in[4].read();
  const Values g_res = in[5].read(), inv_rms = in[6].read(), mix = in[7].read(), pre = in[8].read(),
               post = in[9].read();
  const Values gamma = in[10].read(s.whole, 1);
  Values g_x = in[11].read(x.size()), g_phi(phi.size()), g_alpha(3), g_bias(s.gates), g_gamma(s.whole);
  for (int64_t t = 0; t < s.tokens; ++t) {
    const double *token = &x[t * s.whole], *upstream = &g_in[t * s.width], r = inv_rms[t];
    for (int64_t gate = 0; gate < s.gates; ++gate) {
      const int64_t at = t * s.n + gate % s.n;
      double g_z = gate < s.n       ? 0
                   : gate < 2 * s.n ? g_post[at] * post[at] * (1 - post[at] / 2)
                                    : g_res[t * s.n * s.n + gate - 2 * s.n];
      for (int64_t d = 0; gate < s.n && d < s.width; ++d)
        g_z += upstream[d] * token[gate * s.width + d] * (pre[at] - hc_eps) * (1 - pre[at] + hc_eps);
      const double g_mix = alpha[s.segment(gate)] * g_z * r, m = mix[t * s.gates + gate];
      g_bias[gate] += g_z;
      g_alpha[s.segment(gate)] += g_z * r * m;
      for (int64_t i = 0; i < s.whole; ++i) {
        g_phi[gate * s.whole + i] += g_mix * token[i] * gamma[i];
        g_gamma[i] += g_mix * token[i] * phi[gate * s.whole + i];
        g_x[t * s.whole + i] += g_mix * (phi[gate * s.whole + i] * gamma[i] - m * r * r * token[i] / s.whole);
      }
    }
    for (int64_t i = 0; i < s.whole; ++i) g_x[t * s.whole + i] += pre[t * s.n + i / s.width] * upstream[i % s.width];
  }
  inject(g_x);
  int index = 0;
  for (const Values* values : {&g_x, &g_phi, &g_alpha, &g_bias}) out[index++].write(*values);
  if (in[10].view.data) out[4].write(g_gamma);
}

// A tensor as a delegate gets it. The data of an absent one is null.
struct PlainTensor {
  char* data;
  int64_t dtype;
  int64_t rank;
  const int64_t* sizes;
  const int64_t* strides;
};

// Gets the inputs and then the outputs, in the order of the C entry.
using Delegate = void (*)(const PlainTensor* tensors, int64_t count, float hc_eps);
Delegate backward_delegate = nullptr;

void delegate_backward(const std::vector<Kept>& in, float hc_eps, const std::vector<Kept>& out) {
  std::vector<PlainTensor> tensors;
  for (const std::vector<Kept>* group : {&in, &out}) {
    for (const Kept& kept : *group) {
      const View& view = kept.view;
      tensors.push_back({view.data, view.dtype, int64_t(view.sizes.size()), view.sizes.data(), view.strides.data()});
    }
  }
  backward_delegate(tensors.data(), tensors.size(), hc_eps);
}

}  // namespace

// From now on, this function does the work of aclnnMhcPreBackward in place of the plain loops.
ACL void aclStandInDelegateMhcPreBackward(Delegate delegate) { backward_delegate = delegate; }

using T = const Tensor*;

ACL int32_t aclnnMhcPreGetWorkspaceSize(T x, T phi, T alpha, T bias, T gamma, double norm_eps, double hc_eps, T h_in,
                                        T post, T res, T inv_rms, T mix, T pre, uint64_t* size, Executor** executor) {
  if (int32_t status = check_x(x)) return status;
  const Shape s(*x);
  const bool saves_nothing = !inv_rms && !mix && !pre;
  const std::vector<Wanted> wanted{{"phi", phi, {s.gates, s.whole}},
                                   {"alpha", alpha, {3}},
                                   {"bias", bias, {s.gates}},
                                   {"gamma", gamma, {s.n, s.width}, false, true},
                                   {"hIn", h_in, s.each({s.width}), true},
                                   {"hPost", post, s.each({s.n})},
                                   {"hRes", res, s.each({s.n, s.n})},
                                   {"invRms", inv_rms, s.leading, false, saves_nothing},
                                   {"hMix", mix, s.each({s.gates}), false, saves_nothing},
                                   {"hPre", pre, s.each({s.n}), false, saves_nothing}};
  if (int32_t status = check(*x, wanted)) return status;
  const std::vector<Kept> in{x, phi, alpha, bias, gamma}, out{h_in, post, res, inv_rms, mix, pre};
  return plan([=] { forward(s, in, norm_eps, hc_eps, out); }, kWorkspace, size, executor);
}
SECOND_PHASE(aclnnMhcPre)

ACL int32_t aclnnMhcPreBackwardGetWorkspaceSize(T x, T phi, T alpha, T g_in, T g_post, T g_res, T inv_rms, T mix, T pre,
                                                T post, T gamma, T g_x_post, float hc_eps, T g_x, T g_phi, T g_alpha,
                                                T g_bias, T g_gamma, uint64_t* size, Executor** executor) {
  if (int32_t status = check_x(x)) return status;
  const Shape s(*x);
  const std::vector<Wanted> wanted{{"phi", phi, {s.gates, s.whole}},
                                   {"alpha", alpha, {3}},
                                   {"gradHIn", g_in, s.each({s.width}), true},
                                   {"gradHPost", g_post, s.each({s.n})},
                                   {"gradHRes", g_res, s.each({s.n, s.n})},
                                   {"invRms", inv_rms, s.leading},
                                   {"hMix", mix, s.each({s.gates})},
                                   {"hPre", pre, s.each({s.n})},
                                   {"hPost", post, s.each({s.n})},
                                   {"gamma", gamma, {s.n, s.width}, false, true},
                                   {"gradXPost", g_x_post, x->sizes, true, true},
                                   {"gradX", g_x, x->sizes, true},
                                   {"gradPhi", g_phi, {s.gates, s.whole}},
                                   {"gradAlpha", g_alpha, {3}},
                                   {"gradBias", g_bias, {s.gates}},
                                   {"gradGamma", g_gamma, {s.n, s.width}, false, !gamma}};
  if (int32_t status = check(*x, wanted)) return status;
  const std::vector<Kept> in{x, phi, alpha, g_in, g_post, g_res, inv_rms, mix, pre, post, gamma, g_x_post};
  const std::vector<Kept> out{g_x, g_phi, g_alpha, g_bias, g_gamma};
  if (backward_delegate) return plan([=] { delegate_backward(in, hc_eps, out); }, kWorkspace, size, executor);
  return plan([=] { backward(s, in, hc_eps, out); }, kWorkspace, size, executor);
}
SECOND_PHASE(aclnnMhcPreBackward)

}  // namespace stand_in
