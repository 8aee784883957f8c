#include <algorithm>
#include <cctype>

#include "core/config/hostlist.hpp"
#include "core/config/keys.hpp"

namespace sanity::inline core {
namespace {

// systemctl would take a leading dash for an option, and a pattern for many units.
std::vector<std::string> as_units(const Setting& setting) {
  const auto fits = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view(":-_.@").find(static_cast<char>(c)) != std::string_view::npos;
  };
  auto units = split(join(as_texts(setting), ","), ", \t");
  for (const std::string& unit : units) {
    if (unit.starts_with('-') || !std::ranges::all_of(unit, fits))
      throw InputError("'" + printable(unit, 60) + "' is not the name of a systemd unit.");
  }
  return units;
}

}  // namespace

Keys remedy_keys(RemedySettings& remedies) {
  return {
      {"gpu_reset", [&](const Setting& s) { remedies.gpu_reset = as_flag(s); }},
      {"reboot", [&](const Setting& s) { remedies.reboot = as_flag(s); }},
      {"reset_command", [&](const Setting& s) { remedies.reset_command = as_command(s); }},
      {"stop_services", [&](const Setting& s) { remedies.stop_services = as_units(s); }},
      {"reset_timeout", duration_into(remedies.reset_timeout)},
      {"timeout", duration_into(remedies.timeout)},
      {"max_at_once", [&](const Setting& s) { remedies.max_at_once = as_integer(s, 1, max_hosts); }},
      {"max_per_node", [&](const Setting& s) { remedies.max_per_node = as_integer(s, 1, 100); }},
      {"window", duration_into(remedies.window)},
  };
}

}  // namespace sanity::inline core
