#pragma once

#include <optional>
#include <string>

#include <nlohmann/json.hpp>

#include "core/model/finding.hpp"
#include "core/protocol/work.hpp"

// The JSON forms of the value types. Reports are stored in them, so a key is never renamed or given a new meaning,
// and a key that a reader does not find keeps its default.
namespace sanity {

using Json = nlohmann::json;

template <Named Enum>
void to_json(Json& json, Enum value) {
  json = name_of(value);
}

template <Named Enum>
void from_json(const Json& json, Enum& value) {
  value = parse_name<Enum>("name", json.get<std::string>());
}

// Bytes that are not UTF-8 come from drivers and users, and must not lose a report.
inline std::string dump(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

void to_json(Json& json, const Reading& value);
void from_json(const Json& json, Reading& value);
void to_json(Json& json, const Measurement& value);
void from_json(const Json& json, Measurement& value);
void to_json(Json& json, const Finding& finding);
void from_json(const Json& json, Finding& finding);
void to_json(Json& json, const Selection& value);
void from_json(const Json& json, Selection& value);
void to_json(Json& json, const Team& value);
void from_json(const Json& json, Team& value);

}  // namespace sanity

// Defines both directions for a plain struct, with external linkage.
#define SANITY_JSON_FIELDS(Type, ...)                                               \
  void to_json(Json& json, const Type& value) {                                     \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(SANITY_JSON_WRITE_FIELD, __VA_ARGS__)) \
  }                                                                                 \
  void from_json(const Json& json, Type& value) {                                   \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(SANITY_JSON_READ_FIELD, __VA_ARGS__))  \
  }
#define SANITY_JSON_READ_FIELD(field) \
  if (json.contains(#field)) json.at(#field).get_to(value.field);
#define SANITY_JSON_WRITE_FIELD(field) json[#field] = value.field;
