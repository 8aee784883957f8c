// A record of /dev/kmsg: "PRIORITY,SEQUENCE,MICROSECONDS,FLAGS;MESSAGE".
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace sanity::inline core {

struct KmsgRecord {
  bool from_kernel = false;  // facility 0, which no writer to /dev/kmsg can claim
  std::int64_t sequence = 0;
  std::string_view message;
};

// Nothing for any other line, such as the " KEY=value" lines that follow a record.
std::optional<KmsgRecord> parse_record(std::string_view line);

}  // namespace sanity::inline core
