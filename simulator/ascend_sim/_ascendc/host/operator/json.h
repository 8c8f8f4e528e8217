// Writes the messages and the JSON in which host code answers Python.
#pragma once

#include <cstdarg>
#include <cstdio>
#include <string>
#include <type_traits>
#include <utility>

namespace ascend_sim::host {

inline std::string formatted(const char* pattern, va_list values) {
  char text[2048];
  vsnprintf(text, sizeof(text), pattern, values);
  return text;
}

// Text that is JSON already.
struct Json {
  std::string text;
};

inline Json json(const Json& value) { return value; }
inline Json json(bool value) { return {value ? "true" : "false"}; }

template <class Integer, class = std::enable_if_t<std::is_integral_v<Integer> || std::is_enum_v<Integer>>>
Json json(Integer value) {
  return {std::to_string(+value)};
}

inline Json json(const std::string& value) {
  std::string text = "\"";
  for (const unsigned char character : value) {
    if (character < 0x20 || character == '"' || character == '\\') {
      text += {'\\', 'u', '0', '0', "0123456789abcdef"[character >> 4], "0123456789abcdef"[character & 15]};
    } else {
      text += character;
    }
  }
  return {text + "\""};
}

inline Json json(const char* value) { return json(std::string(value)); }

template <class Items, class Convert>
Json json_list(const Items& items, Convert convert) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ",") + convert(item).text;
  return {"[" + text + "]"};
}

template <class Items>
Json json_list(const Items& items) {
  return json_list(items, [](const auto& item) { return json(item); });
}

struct Member {
  template <class Value>
  Member(const char* name, const Value& value) : text(json(name).text + ":" + json(value).text) {}

  std::string text;
};

inline Json json_object(std::initializer_list<Member> members) {
  std::string text;
  for (const Member& member : members) text += (text.empty() ? "" : ",") + member.text;
  return {"{" + text + "}"};
}

}  // namespace ascend_sim::host
