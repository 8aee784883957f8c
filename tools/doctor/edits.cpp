#include "tools/doctor/edits.hpp"

#include <fmt/format.h>

namespace sanity::doctor {

CureSteps set_in_slurm_conf(const SlurmFacts& slurm, const Lines& lines) {
  CureSteps steps;
  for (const std::string& line : lines) {
    const auto included = slurm.included_in.find(lower(line.substr(0, line.find('='))));
    add_steps(steps, {{Edit::set, included == slurm.included_in.end() ? slurm.conf_file : included->second, {line}}});
  }
  return steps;
}

void add_steps(CureSteps& steps, const CureSteps& more) {
  for (const CureStep& step : more) {
    if (steps.empty() || step.edit != Edit::set || steps.back().edit != Edit::set || steps.back().file != step.file) {
      steps.push_back(step);
    } else {
      std::ranges::copy(step.lines, std::back_inserter(steps.back().lines));
    }
  }
}

CureSteps change_setting(const HostFacts& host, const std::string& key, const std::string& value) {
  const auto found = host.setting_lines.find(key);
  if (found == host.setting_lines.end()) return {};
  const SettingLine& place = found->second;
  return {{Edit::replace, place.file, {fmt::format(R"({}"{}"{})", place.before, value, place.after)}, place.line}};
}

}  // namespace sanity::doctor
