#include "store/server.hpp"

#include <array>

#include "base/system_files.hpp"
#include "store/stored_json.hpp"

namespace sanity::store {

SANITY_JSON_FIELDS(Server, vendor, model, serial, board_serial, bios, kernel)

namespace {

constexpr int server_format = 1;
constexpr std::string_view server_file = "server.json";

// What firmware has where its maker filled in nothing.
constexpr auto dmi_placeholders = std::to_array<std::string_view>(
    {"to be filled by o.e.m.", "default string", "not specified", "not applicable", "none", "n/a", "0123456789",
     "system serial number", "system product name", "system manufacturer", "chassis serial number"});

std::string dmi_field(const fs::path& sysroot, const char* name) {
  const std::string value = printable(first_line(sysroot / "sys/class/dmi/id" / name), 100);
  return std::ranges::count(dmi_placeholders, lower(value)) > 0 ? "" : value;
}

}  // namespace

Server identify_server(const fs::path& sysroot) {
  const std::string serial = dmi_field(sysroot, "product_serial");
  return {.vendor = dmi_field(sysroot, "sys_vendor"),
          .model = dmi_field(sysroot, "product_name"),
          .serial = serial.empty() ? dmi_field(sysroot, "chassis_serial") : serial,
          .board_serial = dmi_field(sysroot, "board_serial"),
          .bios = dmi_field(sysroot, "bios_version"),
          .kernel = printable(first_line(sysroot / "proc/sys/kernel/osrelease"), 100)};
}

Server read_server(const fs::path& folder, std::vector<std::string>& unreadable) {
  const fs::path file = folder / server_file;
  try {
    return read_stored(file, server_format).get<Server>();
  } catch (const std::exception& cause) {
    if (std::error_code error; fs::exists(file, error) || error)
      unreadable.push_back(file.string() + ": " + printable(cause.what(), 200));
    return {};
  }
}

void publish_server(const fs::path& folder, const Server& server) {
  std::vector<std::string> unreadable;
  if (server != Server() && server != read_server(folder, unreadable))
    write_stored(folder / server_file, server_format, server);
}

}  // namespace sanity::store
