// The macros that define tiling data on the host. The build generates the kernel's struct from their fields.
#pragma once

#include "cann/registry.h"

namespace optiling {

// The fields are saved as C lays them out, except that a nested struct starts at a multiple of 8 bytes.
class TilingDef {
 public:
  struct Field {
    const char* type;
    const char* name;
    size_t count;      // 0 unless it is an array
    size_t item_size;  // 0 for a nested struct
    ptrdiff_t place;   // where its value is, from the start of this object
  };

  explicit TilingDef(const char* name) : name_(name) {}

  size_t GetDataSize() const { return save(nullptr); }
  void SaveToBuffer(void* buffer, size_t capacity) const;

  // Returns this struct and those inside it as JSON.
  std::string described() const;

 protected:
  bool add_field(const char* type, const char* name, size_t count, size_t item_size, const void* value) {
    fields_.push_back({type, name, count, item_size, static_cast<const char*>(value) - start()});
    return true;
  }

 private:
  const char* start() const { return reinterpret_cast<const char*>(this); }
  const TilingDef& nested(const Field& field) const;
  size_t save(char* buffer) const;

  const char* name_;
  std::vector<Field> fields_;
};

}  // namespace optiling

namespace ascend_sim::host {

using DescribeTiling = std::string (*)();
// `user` is an operator's type, which may be followed by an underscore and a tiling key.
bool add_tiling_struct(const char* user, DescribeTiling describe);

template <class Struct>
std::string described_tiling() {
  return Struct().described();
}

}  // namespace ascend_sim::host

#define BEGIN_TILING_DATA_DEF(name)           \
  class name : public ::optiling::TilingDef { \
   public:                                    \
    name() : TilingDef(#name) {}

#define TILING_DATA_FIELD_DEF(type, name)          \
  void set_##name(type value) { name##_ = value; } \
  type get_##name() const { return name##_; }      \
  type name##_ = {};                               \
  bool has_##name##_ = add_field(#type, #name, 0, sizeof(type), &name##_);

#define TILING_DATA_FIELD_DEF_ARR(type, count, name)                                     \
  void set_##name(const type* values) { std::memmove(name##_, values, sizeof(name##_)); } \
  type* get_##name() const { return name##_; }                                           \
  mutable type name##_[count] = {};                                                      \
  bool has_##name##_ = add_field(#type, #name, count, sizeof(type), name##_);

#define TILING_DATA_FIELD_DEF_STRUCT(type, name) \
  type name;                                     \
  bool has_##name##_ = add_field(#type, #name, 0, 0, static_cast<const TilingDef*>(&name));

#define END_TILING_DATA_DEF };

#define REGISTER_TILING_DATA_CLASS(user, name) \
  static bool ASCEND_SIM_NEW_NAME =            \
      ::ascend_sim::host::add_tiling_struct(#user, ::ascend_sim::host::described_tiling<name>);
