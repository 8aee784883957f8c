#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <libconfig.h++>

// Typed access to libconfig's settings. Every complaint names the file, the line and the key.
namespace sanity {

using Setting = libconfig::Setting;
using Keys = std::vector<std::pair<std::string_view, std::function<void(const Setting&)>>>;

void parse_config_file(const std::filesystem::path& file, libconfig::Config& parsed);

// Calls each member's reader; a member without one is an error. An InputError of a reader is given its place.
void read_group(const Setting& group, const Keys& keys);
void read_list(const Setting& list, const std::function<void(const Setting&)>& read_entry);

std::string as_text(const Setting& setting);
std::vector<std::string> as_texts(const Setting& setting);  // a lone string is a list of one
std::filesystem::path as_path(const Setting& setting);      // absolute, or empty
double as_number(const Setting& setting, double min, double max);
int as_integer(const Setting& setting, int min, int max);
std::chrono::seconds as_duration(const Setting& setting);

}  // namespace sanity
