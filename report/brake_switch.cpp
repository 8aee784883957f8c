#include "report/brake_switch.hpp"

#include <fstream>

#include "report/files.hpp"

namespace sanity {

BrakeSwitch read_brake_switch(const std::filesystem::path& folder) {
  std::string word;
  std::time_t released_at = 0;
  std::ifstream(folder / "brake") >> word >> released_at;
  return {word == "on", released_at};
}

void write_brake_switch(const std::filesystem::path& folder, const BrakeSwitch& setting) {
  replace_file(folder / "brake", (setting.on ? "on " : "off ") + std::to_string(setting.released_at));
}

}  // namespace sanity
