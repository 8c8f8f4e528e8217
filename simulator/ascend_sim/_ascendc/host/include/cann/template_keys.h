// Tiling keys that stand for the arguments of a kernel's template. The host packs them, and the build unpacks them.
#pragma once

#include <stdint.h>

#define ASCENDC_TPL_1_BW 1
#define ASCENDC_TPL_2_BW 2
#define ASCENDC_TPL_4_BW 4
#define ASCENDC_TPL_8_BW 8

#define ASCENDC_TPL_UI_RANGE 0
#define ASCENDC_TPL_UI_LIST 1
#define ASCENDC_TPL_UI_MIX 2

#define ASCENDC_TPL_AIV_ONLY 0
#define ASCENDC_TPL_AIC_ONLY 1
#define ASCENDC_TPL_MIX_AIV_1_0 4
#define ASCENDC_TPL_MIX_AIC_1_0 5
#define ASCENDC_TPL_MIX_AIC_1_1 6
#define ASCENDC_TPL_MIX_AIC_1_2 7

#if defined(ASCEND_SIM_SURVEY)
// The other macros stay in the text, where operators/template_keys.py reads them.
#elif defined(__CCE_AICORE__)
#define ASCENDC_TPL_ARGS_DECL(...)
#define ASCENDC_TPL_SEL(...)
#else

#include <algorithm>
#include <vector>

// Tiling code counts on this header to declare the namespace.
namespace AscendC {}

namespace ascend_sim::host {

struct TemplateParameter {
  uint32_t bits;
  // For an integer: how its values are listed, and then that list. The key holds the position of the value.
  std::vector<uint64_t> listing;

  std::vector<uint64_t> values() const {
    if (listing[0] == ASCENDC_TPL_UI_LIST) return {listing.begin() + 1, listing.end()};
    std::vector<uint64_t> all;
    auto next = listing.begin() + 2;
    for (uint64_t range = 0; range < listing[1]; ++range, next += 2) {
      for (uint64_t value = next[0]; value <= next[1]; ++value) all.push_back(value);
    }
    all.insert(all.end(), next, listing.end());
    return all;
  }
};

// Packs the arguments from the low bits up. An integer that is not declared gives a key of all ones.
inline uint64_t template_key(const std::vector<TemplateParameter>& parameters, const std::vector<uint64_t>& arguments) {
  uint64_t key = 0;
  uint32_t shift = 0;
  for (size_t index = 0; index < std::min(parameters.size(), arguments.size()); ++index) {
    uint64_t code = arguments[index];
    if (!parameters[index].listing.empty()) {
      const std::vector<uint64_t> values = parameters[index].values();
      code = std::find(values.begin(), values.end(), code) - values.begin();
      if (code == values.size()) return UINT64_MAX;
    }
    if (shift + parameters[index].bits > 64) return UINT64_MAX;
    key |= code << shift;
    shift += parameters[index].bits;
  }
  return key;
}

}  // namespace ascend_sim::host

#define ASCENDC_TPL_BOOL_DECL(...) {1, {}}
#define ASCENDC_TPL_DTYPE_DECL(...) {8, {}}
#define ASCENDC_TPL_DATATYPE_DECL(...) {8, {}}
#define ASCENDC_TPL_FORMAT_DECL(...) {8, {}}
#define ASCENDC_TPL_KERNEL_TYPE_DECL(...) {8, {}}
#define ASCENDC_TPL_UINT_DECL(name, bits, ...) {bits, {__VA_ARGS__}}
#define ASCENDC_TPL_ARGS_DECL(type, ...) \
  static const std::vector<::ascend_sim::host::TemplateParameter> ascend_sim_template_parameters{__VA_ARGS__}
#define ASCENDC_TPL_SEL(...)

#define GET_TPL_TILING_KEY(...) ::ascend_sim::host::template_key(ascend_sim_template_parameters, {__VA_ARGS__})
#define ASCENDC_TPL_SEL_PARAM(context, ...) (context)->SetTilingKey(GET_TPL_TILING_KEY(__VA_ARGS__))

#endif
