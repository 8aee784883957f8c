#include "core/config/slurm_conf.hpp"

#include <algorithm>
#include <sstream>
#include <system_error>
#include <utility>

#include "base/files.hpp"
#include "base/text.hpp"
#include "core/config/config.hpp"

namespace sanity::inline core {
namespace {

constexpr int deepest_conf_include = 8;
constexpr std::string_view conf_blanks = " \t\r";

// Without comments, and with a line that ends in a backslash joined to the next. A backslash also escapes a '#'.
std::vector<std::string> logical_lines(const std::string& text) {
  std::vector<std::string> lines(1);
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) {
    bool continues = false;
    for (std::size_t at = 0; at < line.size() && line[at] != '#' && !continues; ++at) {
      if (line[at] == '\\') {
        const auto next = line.find_first_not_of(conf_blanks, ++at);
        continues = next == std::string::npos || (line[next] == '#' && next > at);
      }
      if (!continues) lines.back() += line[at];
    }
    if (!continues) lines.emplace_back();
  }
  return lines;
}

// Spaces may stand around the '=', and within a value that is quoted.
ConfLine parse_conf_pairs(std::string_view rest) {
  ConfLine pairs;
  for (auto equals = rest.find('='); equals != std::string_view::npos; equals = rest.find('=')) {
    const std::string key = lower(trim(rest.substr(0, equals)));
    rest = trim(rest.substr(equals + 1));
    const auto quote = rest.starts_with('"') ? rest.find('"', 1) : std::string_view::npos;
    const bool quoted = quote != std::string_view::npos;
    const auto end = quoted ? quote + 1 : std::min(rest.find_first_of(conf_blanks), rest.size());
    pairs.push_back({key, std::string(quoted ? rest.substr(1, quote - 1) : rest.substr(0, end))});
    rest.remove_prefix(end);
  }
  return pairs;
}

// In the name of an included file, %c is the cluster's name.
std::string with_cluster_name(std::string name, const std::vector<ConfLine>& earlier) {
  const auto at = name.find("%c");
  if (at == std::string::npos) return name;
  for (const ConfLine& line : earlier) {
    if (const auto cluster = value_of(line, "clustername")) return name.replace(at, 2, lower(*cluster));
  }
  return name;
}

// However deeply includes nest, Slurm looks for a relative one in the folder of slurm.conf.
// NOLINTNEXTLINE(misc-no-recursion): bounded by deepest_conf_include
void append_conf_lines(const fs::path& file, const fs::path& folder, int depth, std::vector<ConfLine>& lines) {
  for (const std::string& line : logical_lines(read_file(file))) {
    const auto words = split(line, conf_blanks);
    if (words.size() < 2 || lower(words[0]) != "include") {
      if (ConfLine pairs = parse_conf_pairs(line); !pairs.empty()) lines.push_back(std::move(pairs));
      continue;
    }
    // Slurm expands no patterns here.
    if (depth == deepest_conf_include || words[1].find('*') != std::string::npos) continue;
    append_conf_lines(folder / with_cluster_name(words[1], lines), folder, depth + 1, lines);
  }
}

}  // namespace

std::vector<ConfLine> read_conf_lines(const fs::path& file) {
  std::vector<ConfLine> lines;
  append_conf_lines(file, file.parent_path(), 0, lines);
  return lines;
}

std::optional<std::string> value_of(const ConfLine& line, std::string_view key) {
  const auto found = std::ranges::find(line, key, &ConfPair::key);
  return found == line.end() ? std::nullopt : std::optional(found->value);
}

fs::path find_slurm_conf() {
  // Without configuration files of its own, slurmd keeps the controller's here.
  const fs::path configless = "/run/slurm/conf/slurm.conf";
  std::error_code absent;
  return !fs::exists(slurm_conf_path(), absent) && fs::exists(configless, absent) ? configless : slurm_conf_path();
}

}  // namespace sanity::inline core
