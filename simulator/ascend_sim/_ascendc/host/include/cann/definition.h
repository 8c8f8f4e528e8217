// An operator's definition: its parameters, their types, and the chips that it is built for.
#pragma once

#include <deque>

#include "cann/registry.h"

namespace ascend_sim::host {

// Returns the entry with this name, after adding it if it is new.
template <class Entry>
Entry& entry_named(std::deque<Entry>& entries, const char* name) {
  for (Entry& entry : entries) {
    if (entry.name == name) return entry;
  }
  return entries.emplace_back(name);
}

}  // namespace ascend_sim::host

// Defines a method that can be chained, as all of a definition's are.
#define ASCEND_SIM_SETTER(signature, ...) \
  auto& signature {                       \
    __VA_ARGS__;                          \
    return *this;                         \
  }

namespace ops {

enum Option { IGNORE, OPTIONAL, REQUIRED, DYNAMIC, VIRTUAL };
enum class FollowType { ALL, DTYPE, FORMAT, SHAPE };
enum class DependScope { ALL, TILING };
enum class FormatCheckOption { DEFAULT, STRICT };

// An input or an output. DataType and Format give one entry for each binary. Their List forms go with every binary.
class OpParamDef {
 public:
  explicit OpParamDef(const char* name) : name(name) {}

  ASCEND_SIM_SETTER(ParamType(Option option), presence = option)
  ASCEND_SIM_SETTER(DataType(std::vector<ge::DataType> list), types = list)
  ASCEND_SIM_SETTER(DataTypeList(std::vector<ge::DataType> list), free_types = list)
  ASCEND_SIM_SETTER(Format(std::vector<ge::Format> list), formats = list)
  ASCEND_SIM_SETTER(FormatList(std::vector<ge::Format> list), free_formats = list)
  ASCEND_SIM_SETTER(Follow(const char* input, FollowType what = FollowType::ALL), followed[what] = input)
  ASCEND_SIM_SETTER(AutoContiguous(), is_made_contiguous = true)
  ASCEND_SIM_SETTER(IgnoreContiguous(), keeps_strides = true)
  ASCEND_SIM_SETTER(ValueDepend(Option, DependScope = DependScope::ALL), is_on_host = true)
  ASCEND_SIM_SETTER(InitValue(uint64_t), starts_as_zeros = true)  // The value can only be 0.
  ASCEND_SIM_SETTER(Version(uint32_t number), version = number)
  ASCEND_SIM_SETTER(UnknownShapeFormat(std::vector<ge::Format>))
  ASCEND_SIM_SETTER(Comment(const char*))

  std::string name;
  Option presence = REQUIRED;
  std::vector<ge::DataType> types, free_types;
  std::vector<ge::Format> formats, free_formats;
  std::map<FollowType, std::string> followed;
  bool is_made_contiguous = false;
  bool keeps_strides = false;
  bool is_on_host = false;
  bool starts_as_zeros = false;
  uint32_t version = 0;
};

class OpAttrDef {
 public:
  explicit OpAttrDef(const char* name) : name(name) {}

  ASCEND_SIM_SETTER(AttrType(Option option), presence = option)
  ASCEND_SIM_SETTER(Bool(bool value = false), kind = "bool", integers = {value})
  ASCEND_SIM_SETTER(Int(int64_t value = 0), kind = "int", integers = {value})
  ASCEND_SIM_SETTER(Float(float value = 0), kind = "float", reals = {value})
  ASCEND_SIM_SETTER(String(const char* value = ""), kind = "str", text = value)
  ASCEND_SIM_SETTER(ListBool(std::vector<bool> list = {}), kind = "bools", integers.assign(list.begin(), list.end()))
  ASCEND_SIM_SETTER(ListInt(std::vector<int64_t> list = {}), kind = "ints", integers = list)
  ASCEND_SIM_SETTER(ListFloat(std::vector<float> list = {}), kind = "floats", reals = list)
  ASCEND_SIM_SETTER(Version(uint32_t number), version = number)
  ASCEND_SIM_SETTER(Comment(const char*))

  std::string name;
  std::string kind;
  Option presence = REQUIRED;
  // The default is in one of these three.
  std::vector<int64_t> integers;
  std::vector<float> reals;
  std::string text;
  uint32_t version = 0;
};

// What differs for one chip. Its inputs and outputs replace those of the same names.
class OpAICoreConfig {
 public:
  OpAICoreConfig() = default;
  explicit OpAICoreConfig(const char*) {}

  OpParamDef& Input(const char* name) { return ascend_sim::host::entry_named(inputs, name); }
  OpParamDef& Output(const char* name) { return ascend_sim::host::entry_named(outputs, name); }
  ASCEND_SIM_SETTER(ExtendCfgInfo(const char* key, const char* value), settings[key] = value)

  // These matter only in a graph.
  ASCEND_SIM_SETTER(DynamicCompileStaticFlag(bool))
  ASCEND_SIM_SETTER(DynamicFormatFlag(bool))
  ASCEND_SIM_SETTER(DynamicRankSupportFlag(bool))
  ASCEND_SIM_SETTER(DynamicShapeSupportFlag(bool))
  ASCEND_SIM_SETTER(NeedCheckSupportFlag(bool))
  ASCEND_SIM_SETTER(PrecisionReduceFlag(bool))

  std::deque<OpParamDef> inputs, outputs;
  std::map<std::string, std::string> settings;
};

class OpAICoreDef {
 public:
  explicit OpAICoreDef(const char* type) : functions(ascend_sim::host::functions_of(type)) {}

  ASCEND_SIM_SETTER(SetTiling(uint32_t (*function)(gert::TilingContext*)), functions.tiling = function)
  ASCEND_SIM_SETTER(AddConfig(const char* chip, const OpAICoreConfig& config = {}), chips[chip] = config)
  ASCEND_SIM_SETTER(LaunchWithZeroEleOutputTensors(bool is_launched), launches_when_empty = is_launched)

  ascend_sim::host::Functions& functions;
  std::map<std::string, OpAICoreConfig> chips;
  bool launches_when_empty = false;
};

class OpDef {
 public:
  explicit OpDef(const char* type) : core_(type) {}
  virtual ~OpDef() = default;

  OpParamDef& Input(const char* name) { return common_.Input(name); }
  OpParamDef& Output(const char* name) { return common_.Output(name); }
  OpAttrDef& Attr(const char* name) { return ascend_sim::host::entry_named(attributes_, name); }
  OpAICoreDef& AICore() { return core_; }

  ASCEND_SIM_SETTER(SetInferShape(uint32_t (*function)(gert::InferShapeContext*)),
                    core_.functions.infer_shape = function)
  ASCEND_SIM_SETTER(SetInferDataType(uint32_t (*function)(gert::InferDataTypeContext*)),
                    core_.functions.infer_data_type = function)
  ASCEND_SIM_SETTER(FormatMatchMode(FormatCheckOption option), is_strict_ = option == FormatCheckOption::STRICT)
  ASCEND_SIM_SETTER(EnableFallBack())

  // Returns the definition as JSON. It is defined in operator/describing.cpp.
  std::string described() const;

 private:
  OpAICoreConfig common_;
  std::deque<OpAttrDef> attributes_;
  OpAICoreDef core_;
  bool is_strict_ = false;
};

}  // namespace ops

#undef ASCEND_SIM_SETTER

namespace ascend_sim::host {

using NewDefinition = std::unique_ptr<ops::OpDef> (*)(const char* type);
bool add_definition(const char* type, NewDefinition create);

template <class Definition>
std::unique_ptr<ops::OpDef> new_definition(const char* type) {
  return std::make_unique<Definition>(type);
}

}  // namespace ascend_sim::host

#define OP_ADD(type, ...) \
  static bool ASCEND_SIM_NEW_NAME = ::ascend_sim::host::add_definition(#type, ::ascend_sim::host::new_definition<type>)
