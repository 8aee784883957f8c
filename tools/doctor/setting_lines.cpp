// Finds the line of the configuration that a cure must change.
#include <cctype>
#include <span>

#include "base/files.hpp"
#include "core/config/reader.hpp"
#include "tools/doctor/slurm_files.hpp"
#include "tools/doctor/survey.hpp"

namespace sanity::doctor {
namespace {

// The loader takes a key in any case, and with or without its underscores.
const Setting* member_named(const Setting& group, std::string_view key) {
  for (int i = 0; group.isGroup() && i < group.getLength(); ++i) {
    try {
      choose("key", group[i].getName(), std::span(&key, 1));
      return &group[i];
    } catch (const InputError&) {
      continue;
    }
  }
  return nullptr;
}

// Empty ones too, and whatever ends them.
Lines numbered_lines(std::string_view text) {
  Lines lines(1);
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text.substr(at).starts_with("\r\n")) continue;
    if (text[at] == '\n' || text[at] == '\r') {
      lines.emplace_back();
    } else {
      lines.back() += text[at];
    }
  }
  return lines;
}

std::optional<SettingLine> line_of_value(const fs::path& file, const Setting& setting) {
  SettingLine place{setting.getSourceFile() != nullptr ? file.parent_path() / setting.getSourceFile() : file};
  const Lines lines = numbered_lines(read_file(place.file));
  const std::size_t first = setting.getSourceLine();
  if (first < 1 || first > lines.size() || setting.getType() != Setting::TypeString) return std::nullopt;
  // A partition's key of the same name may stand on the same line.
  const Setting& group = setting.getParent();
  std::size_t from = !group.isRoot() && group.getSourceLine() == first ? lines[first - 1].find(group.getName()) : 0;
  from = lines[first - 1].find(setting.getName(), from);
  const std::string value = '"' + std::string(setting.c_str()) + '"';
  for (std::size_t number = first; number <= std::min(first + 2, lines.size()); ++number, from = 0) {
    const std::string& line = lines[number - 1];
    if (const auto at = line.find(value, from); at != std::string::npos)
      return SettingLine{place.file, static_cast<int>(number), line.substr(0, at), line.substr(at + value.size())};
  }
  return std::nullopt;
}

}  // namespace

std::optional<SettingLine> find_setting_line(const fs::path& config_file, std::string_view group,
                                             std::string_view key) {
  auto files = files_matching(config_file.string() + ".d/*.conf");
  files.insert(files.begin(), config_file);
  std::optional<SettingLine> last;
  for (const fs::path& file : files) {
    libconfig::Config parsed;
    parse_config_file(file, parsed);
    const Setting* parent = group.empty() ? &parsed.getRoot() : member_named(parsed.getRoot(), group);
    if (const Setting* setting = parent != nullptr ? member_named(*parent, key) : nullptr)
      last = line_of_value(file, *setting);
  }
  return last;
}

}  // namespace sanity::doctor
