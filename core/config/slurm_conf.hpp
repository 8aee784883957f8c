// The syntax that slurm.conf, gres.conf and job_container.conf share.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"

namespace sanity::inline core {

struct ConfPair {
  std::string key;  // in lower case
  std::string value;
};

// The pairs of one line, in order. The first says what the line is about, as NodeName= does.
using ConfLine = std::vector<ConfPair>;

// The file's lines, with those of its includes in their place. Throws std::system_error.
std::vector<ConfLine> read_conf_lines(const fs::path& file);

// `key` is in lower case.
std::optional<std::string> value_of(const ConfLine& line, std::string_view key);

// Where Slurm's commands look for slurm.conf, short of asking a controller.
fs::path find_slurm_conf();

}  // namespace sanity::inline core
