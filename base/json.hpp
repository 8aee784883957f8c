// JSON for plain structs and for enumerations that have names.
#pragma once

#include <optional>
#include <string>

#include <nlohmann/json.hpp>

#include "base/names.hpp"

namespace sanity::inline base {

using Json = nlohmann::json;

// Bytes that are not UTF-8 come from drivers and users, and must not lose a report.
inline std::string dump(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

// Throws std::exception on anything malformed.
template <typename Value>
Value parse_json(std::string_view text) {
  return Json::parse(text).get<Value>();
}

// What a command prints under --json.
inline std::string dump_report(Json json) {
  json["schema"] = 1;
  return dump(json, 2) + "\n";
}

// A field's key is its name. A type overloads this to keep the released key of a field that has been renamed.
constexpr const char* json_key(const auto& /*value*/, const char* field) {
  return field;
}

}  // namespace sanity::inline base

template <sanity::Named Enum>
struct nlohmann::adl_serializer<Enum> {
  static void to_json(sanity::Json& json, Enum value) { json = sanity::name_of(value); }
  static void from_json(const sanity::Json& json, Enum& value) {
    value = sanity::parse_name<Enum>("name", json.get<std::string>());
  }
};

// What is unset is null.
template <typename Value>
struct nlohmann::adl_serializer<std::optional<Value>> {
  static void to_json(sanity::Json& json, const std::optional<Value>& value) {
    json = value ? sanity::Json(*value) : sanity::Json();
  }
  static void from_json(const sanity::Json& json, std::optional<Value>& value) {
    value = json.is_null() ? std::nullopt : std::optional(json.get<Value>());
  }
};

// Defines both directions for a plain struct, in its own namespace. A key that is missing leaves the field's default.
// NOLINTBEGIN(misc-use-internal-linkage,bugprone-macro-parentheses): the library finds them by their arguments
#define SANITY_JSON_FIELDS(Type, ...) SANITY_JSON_FIELDS_THEN(Type, , __VA_ARGS__)
#define SANITY_JSON_FIELDS_THEN(Type, after_reading, ...)                           \
  void to_json(Json& json, const Type& value) {                                     \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(SANITY_JSON_WRITE_FIELD, __VA_ARGS__)) \
  }                                                                                 \
  void from_json(const Json& json, Type& value) {                                   \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(SANITY_JSON_READ_FIELD, __VA_ARGS__))  \
    after_reading;                                                                  \
  }
#define SANITY_JSON_READ_FIELD(field) \
  if (const auto found = json.find(json_key(value, #field)); found != json.end()) found->get_to(value.field);
#define SANITY_JSON_WRITE_FIELD(field) json[json_key(value, #field)] = value.field;
#define SANITY_DECLARE_JSON(Type)              \
  void to_json(Json& json, const Type& value); \
  void from_json(const Json& json, Type& value);
// NOLINTEND(misc-use-internal-linkage,bugprone-macro-parentheses)
