// Typed access to libconfig's settings. Every complaint names the file, the line and the key.
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <libconfig.h++>

#include "base/names.hpp"

namespace sanity::inline core {

using Setting = libconfig::Setting;
using Keys = std::vector<std::pair<std::string_view, std::function<void(const Setting&)>>>;

void parse_config_file(const fs::path& file, libconfig::Config& parsed);

// Calls each member's reader; a member without one is an error. An InputError of a reader is given its place.
void read_group(const Setting& group, const Keys& keys);
void read_list(const Setting& list, const std::function<void(const Setting&)>& read_entry);

std::string as_text(const Setting& setting);
std::vector<std::string> as_texts(const Setting& setting);  // a lone string is a list of one
fs::path as_path(const Setting& setting);                   // absolute, or empty
double as_number(const Setting& setting, double min, double max);
int as_integer(const Setting& setting, int min, int max);
std::chrono::seconds as_duration(const Setting& setting, std::chrono::seconds longest = one_year);

std::chrono::seconds as_duration_or_never(const Setting& setting);  // zero for "never"
std::vector<std::string> as_checks(const Setting& setting);         // presets are expanded
std::vector<std::string> as_command(const Setting& setting);  // a program's absolute path and its arguments, or empty
bool as_flag(const Setting& setting);

// Readers for a table of Keys.

template <Named Enum>
auto name_into(Enum& value) {
  return [&value](const Setting& s) { value = parse_name<Enum>("value", as_text(s)); };
}

inline auto duration_into(std::chrono::seconds& value) {
  return [&value](const Setting& s) { value = as_duration(s); };
}

inline auto path_into(fs::path& value) {
  return [&value](const Setting& s) { value = as_path(s); };
}

inline auto number_into(double& value, double min, double max) {
  return [&value, min, max](const Setting& s) { value = as_number(s, min, max); };
}

inline auto group_of(Keys keys) {
  return [keys = std::move(keys)](const Setting& s) { read_group(s, keys); };
}

// A later file's list replaces an earlier one's.
template <typename Entry, typename Read>
auto list_into(std::vector<Entry>& entries, Read read_entry) {
  return [&entries, read_entry](const Setting& list) {
    entries.clear();
    read_list(list, [&](const Setting& entry) { entries.push_back(read_entry(entry)); });
  };
}

inline auto integer_into(int& value, int max) {
  return [&value, max](const Setting& s) { value = as_integer(s, 0, max); };
}

}  // namespace sanity::inline core
