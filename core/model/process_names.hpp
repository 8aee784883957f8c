// The names of users' processes in the kernel's messages.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace sanity::inline core {

// The message with "name=<removed>" where NVIDIA's driver names a process. The name is its owner's choice.
inline std::string without_process_names(std::string_view message) {
  constexpr std::string_view mark = "name=";
  constexpr int longest_name = 15;
  std::string clean;
  for (std::size_t at = message.find(mark); at != std::string_view::npos; at = message.find(mark)) {
    clean.append(message.substr(0, at + mark.size()));
    message.remove_prefix(at + mark.size());
    if (message.starts_with("<unknown>, ") || message.starts_with("<removed>")) continue;
    // It may hold commas, so it ends at the last one within reach. /dev/kmsg writes an odd byte as \xNN.
    std::size_t reach = 0;
    for (int byte = 0; byte < longest_name && reach < message.size(); ++byte)
      reach += message.substr(reach).starts_with("\\x") ? 4 : 1;
    const std::size_t comma = message.substr(0, reach + 2).rfind(", ");
    message.remove_prefix(std::min({comma, reach, message.size()}));
    clean.append("<removed>");
  }
  return clean.append(message);
}

}  // namespace sanity::inline core
