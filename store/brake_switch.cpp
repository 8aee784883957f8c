#include "store/brake_switch.hpp"

#include <sstream>
#include <system_error>

#include "base/files.hpp"

namespace sanity::store {

std::string encode(const BrakeSwitch& setting) {
  return (setting.on ? "on " : "off ") + std::to_string(setting.released_at);
}

std::optional<BrakeSwitch> decode_brake_switch(const std::string& text) {
  std::string word;
  std::time_t released_at = 0;
  std::istringstream(lower(text)) >> word >> released_at;
  if (word != "on" && word != "off") return std::nullopt;
  return BrakeSwitch{word == "on", released_at};
}

std::optional<BrakeSwitch> read_brake_switch(const fs::path& folder) {
  const auto file = folder / "brake";
  const auto text = read_if_there(file);
  if (!text) return std::nullopt;
  const auto setting = decode_brake_switch(*text);
  if (!setting) throw std::system_error(EBADMSG, std::generic_category(), file.string() + " says neither on nor off");
  return setting;
}

void write_brake_switch(const fs::path& folder, const BrakeSwitch& setting) {
  replace_file(folder / "brake", encode(setting));
}

}  // namespace sanity::store
