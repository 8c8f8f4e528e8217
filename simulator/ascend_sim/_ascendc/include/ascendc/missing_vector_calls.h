// Documented vector calls that are not simulated. They compile, and running one makes the check inconclusive.
#pragma once

#include "machine.h"

namespace ascend_sim {

// Any argument converts to this, and less well than to anything else. So a kernel's own function of that name wins.
struct Anything {
  Anything() = default;
  template <class T>
  Anything(const T&) {}
};

// Stands for a result that never comes.
struct NoResult {
  template <class T>
  operator T() const {
    __builtin_trap();
  }
};

}  // namespace ascend_sim

namespace AscendC {

#define ASCEND_SIM_ANY ascend_sim::Anything = {}
#define ASCEND_SIM_FOUR ASCEND_SIM_ANY, ASCEND_SIM_ANY, ASCEND_SIM_ANY, ASCEND_SIM_ANY
#define ASCEND_SIM_MISSING_WITH(Name, ...)                                                        \
  template <__VA_ARGS__>                                                                          \
  ascend_sim::NoResult Name(ASCEND_SIM_FOUR, ASCEND_SIM_FOUR, ASCEND_SIM_FOUR, ASCEND_SIM_FOUR) { \
    ascend_sim::unsupported(#Name);                                                               \
  }

// The template arguments of these calls are up to two types, and then values.
#pragma push_macro("MISSING")
#undef MISSING
#define MISSING(Name)                           \
  ASCEND_SIM_MISSING_WITH(Name, auto...)        \
  ASCEND_SIM_MISSING_WITH(Name, class, auto...) \
  ASCEND_SIM_MISSING_WITH(Name, class, class, auto...)

// clang-format off
MISSING(AbsSub) MISSING(Acos) MISSING(Acosh) MISSING(Ands) MISSING(AntiQuantize)
MISSING(AscendAntiQuant) MISSING(AscendDequant) MISSING(AscendQuant) MISSING(Asin) MISSING(Asinh) MISSING(Atan)
MISSING(Atanh) MISSING(BatchNorm) MISSING(BilinearInterpolation) MISSING(BitwiseAnd) MISSING(BitwiseNot)
MISSING(BitwiseOr) MISSING(BitwiseXor) MISSING(Ceil) MISSING(Clamp) MISSING(ClampMax) MISSING(ClampMin) MISSING(Cos)
MISSING(Cosh) MISSING(CumSum) MISSING(DeInterleave) MISSING(DeepNorm) MISSING(Dequantize) MISSING(Digamma)
MISSING(Divs) MISSING(Erf) MISSING(Erfc) MISSING(ExpSub) MISSING(FasterGelu) MISSING(FasterGeluV2)
MISSING(Floor) MISSING(Fma) MISSING(Fmod) MISSING(Frac) MISSING(GeGLU) MISSING(Gelu) MISSING(GetCtrlSpr)
MISSING(GroupNorm) MISSING(Hypot) MISSING(Interleave) MISSING(IsFinite) MISSING(IsInf) MISSING(IsNan)
MISSING(LayerNorm) MISSING(LayerNormGrad) MISSING(LayerNormGradBeta) MISSING(Lgamma) MISSING(Log10) MISSING(Log2)
MISSING(LogSoftMax) MISSING(LogicalAnd) MISSING(LogicalAnds) MISSING(LogicalNot) MISSING(LogicalOr)
MISSING(LogicalOrs) MISSING(LogicalXor) MISSING(Mean) MISSING(MrgSort4) MISSING(Mull) MISSING(MulsCast) MISSING(Neg)
MISSING(Normalize) MISSING(Ors) MISSING(Pad) MISSING(Power) MISSING(Prelu) MISSING(ProposalConcat)
MISSING(ProposalExtract) MISSING(Quantize) MISSING(ReGlu) MISSING(ReduceAll) MISSING(ReduceAny) MISSING(ReduceMean)
MISSING(ReduceProd) MISSING(ReduceXorSum) MISSING(Rint) MISSING(RmsNorm) MISSING(Round) MISSING(RpSort16)
MISSING(SetCtrlSpr) MISSING(Sign) MISSING(Sin) MISSING(SinCos) MISSING(Sinh) MISSING(SoftmaxFlash)
MISSING(SoftmaxFlashV3) MISSING(Subs) MISSING(SwiGLU) MISSING(Swish)
MISSING(Tan) MISSING(TransData) MISSING(Trunc) MISSING(Truncate) MISSING(UnPad) MISSING(VectorPadding)
MISSING(WelfordFinalize) MISSING(WelfordUpdate) MISSING(Where) MISSING(Xor)
// clang-format on

#pragma pop_macro("MISSING")
#undef ASCEND_SIM_ANY
#undef ASCEND_SIM_FOUR
#undef ASCEND_SIM_MISSING_WITH

}  // namespace AscendC
