// REG_OP describes an operator to the graph engine. An aclnn call does not use it, so it comes to nothing here.
#pragma once

namespace ascend_sim::host {

struct GraphPrototype {
  constexpr GraphPrototype more() const { return {}; }
};

}  // namespace ascend_sim::host

#define REG_OP(type) inline constexpr auto ascend_sim_prototype_of_##type = ::ascend_sim::host::GraphPrototype()
#define INPUT(...) more()
#define OPTIONAL_INPUT(...) more()
#define DYNAMIC_INPUT(...) more()
#define OUTPUT(...) more()
#define DYNAMIC_OUTPUT(...) more()
#define ATTR(...) more()
#define REQUIRED_ATTR(...) more()
#define OP_END_FACTORY_REG(type) more();
