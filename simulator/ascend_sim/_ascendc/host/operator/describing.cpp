// Keeps what an operator's sources register, and describes it to Python.
#include "cann/operator.h"
#include "guard.h"

using namespace ascend_sim::host;

namespace {

constexpr size_t kNestedAlignment = 8;

// Sources register while they are loaded, in any order. So each table is made at its first use.
template <class Entry>
std::map<std::string, Entry>& table() {
  static std::map<std::string, Entry> entries;
  return entries;
}

size_t rounded_up(size_t size, size_t step) { return (size + step - 1) / step * step; }

std::string followed_for(const ops::OpParamDef& parameter, ops::FollowType what) {
  for (const auto& [type, input] : parameter.followed) {
    if (type == what || type == ops::FollowType::ALL) return input;
  }
  return "";
}

Json described_parameter(const ops::OpParamDef& parameter) {
  return json_object({
      {"name", parameter.name},
      {"is_optional", parameter.presence == ops::OPTIONAL},
      {"is_list", parameter.presence == ops::DYNAMIC},
      {"types", json_list(parameter.types)},
      {"free_types", json_list(parameter.free_types)},
      {"formats", json_list(parameter.formats)},
      {"free_formats", json_list(parameter.free_formats)},
      {"type_like", followed_for(parameter, ops::FollowType::DTYPE)},
      {"format_like", followed_for(parameter, ops::FollowType::FORMAT)},
      {"shape_like", followed_for(parameter, ops::FollowType::SHAPE)},
      {"is_made_contiguous", parameter.is_made_contiguous},
      {"keeps_strides", parameter.keeps_strides},
      {"is_on_host", parameter.is_on_host},
      {"starts_as_zeros", parameter.starts_as_zeros},
      {"version", parameter.version},
  });
}

// Describes the parameters, with those that a chip defines again in place of the common ones.
Json described_parameters(const std::deque<ops::OpParamDef>& common, const std::deque<ops::OpParamDef>& of_chip) {
  if (common.empty()) return json_list(of_chip, described_parameter);
  return json_list(common, [&](const ops::OpParamDef& parameter) {
    for (const ops::OpParamDef& replacement : of_chip) {
      if (replacement.name == parameter.name) return described_parameter(replacement);
    }
    return described_parameter(parameter);
  });
}

Json described_attribute(const ops::OpAttrDef& attribute) {
  // JSON has no infinity, so a float is given by its bits.
  const auto bits_of = [](float value) { return json(__builtin_bit_cast(uint32_t, value)); };
  return json_object({
      {"name", attribute.name},
      {"kind", attribute.kind},
      {"is_optional", attribute.presence == ops::OPTIONAL},
      {"default_integers", json_list(attribute.integers)},
      {"default_float_bits", json_list(attribute.reals, bits_of)},
      {"default_text", attribute.text},
      {"version", attribute.version},
  });
}

}  // namespace

std::string ops::OpDef::described() const {
  const auto for_chip = [&](const auto& entry) {
    OpAICoreConfig config = entry.second;
    return json_object({
               {"chip", entry.first},
               {"inputs", described_parameters(common_.inputs, config.inputs)},
               {"outputs", described_parameters(common_.outputs, config.outputs)},
               {"attributes", json_list(attributes_, described_attribute)},
               {"kernel_file", config.settings["opFile.value"]},
               {"kernel_function", config.settings["opInterface.value"]},
               {"launches_when_empty", core_.launches_when_empty},
               {"has_strict_formats", is_strict_},
               {"has_tiling", core_.functions.tiling != nullptr},
               {"infers_shapes", core_.functions.infer_shape != nullptr},
               {"infers_types", core_.functions.infer_data_type != nullptr},
           });
  };
  return json_list(core_.chips, for_chip).text;
}

namespace optiling {

const TilingDef& TilingDef::nested(const Field& field) const {
  return *reinterpret_cast<const TilingDef*>(start() + field.place);
}

// Returns the size, and writes the fields if there is a buffer.
size_t TilingDef::save(char* buffer) const {
  size_t end = 0;
  size_t widest = 1;
  for (const Field& field : fields_) {
    const size_t alignment = field.item_size ? field.item_size : kNestedAlignment;
    const size_t offset = rounded_up(end, alignment);
    char* const target = buffer ? buffer + offset : nullptr;
    const size_t size = field.item_size ? field.item_size * std::max<size_t>(field.count, 1) : nested(field).save(target);
    if (target && field.item_size) std::memcpy(target, start() + field.place, size);
    end = offset + size;
    widest = std::max(widest, alignment);
  }
  return rounded_up(end, widest);
}

void TilingDef::SaveToBuffer(void* buffer, size_t capacity) const {
  const size_t size = GetDataSize();
  if (size > capacity) {
    fail("bad-tiling", "saves " + std::to_string(size) + " bytes of tiling data in " + std::to_string(capacity));
  }
  std::memset(buffer, 0, size);
  save(static_cast<char*>(buffer));
}

std::string TilingDef::described() const {
  const auto described_field = [&](const Field& field) {
    const Json inside{field.item_size ? "null" : nested(field).described()};
    return json_object({{"type", field.type}, {"name", field.name}, {"count", field.count}, {"nested", inside}});
  };
  return json_object({{"name", name_}, {"fields", json_list(fields_, described_field)}}).text;
}

}  // namespace optiling

namespace ascend_sim::host {

Functions& functions_of(const std::string& type) { return table<Functions>()[type]; }
bool add_definition(const char* type, NewDefinition create) { return table<NewDefinition>()[type] = create; }
bool add_tiling_struct(const char* user, DescribeTiling describe) { return table<DescribeTiling>()[user] = describe; }

}  // namespace ascend_sim::host

// Answers with a `Registry` of operators/definition.py.
extern "C" const char* ascend_sim_describe() {
  const auto described_operator = [](const auto& entry) {
    const auto& [type, create] = entry;
    return json_object({{"name", type}, {"chips", Json{create(type.c_str())->described()}}});
  };
  const auto described_struct = [](const auto& entry) {
    return json_object({{"user", entry.first}, {"struct", Json{entry.second()}}});
  };
  return guarded([&] {
    return json_object({
        {"operators", json_list(table<NewDefinition>(), described_operator)},
        {"tiling_structs", json_list(table<DescribeTiling>(), described_struct)},
    });
  });
}
