// The configuration file that `rollout` proposes.
#include <fmt/format.h>

#include "base/dates.hpp"
#include "base/json.hpp"
#include "report/rollout/rollout.hpp"

namespace sanity::report {
namespace {

// libconfig escapes a quote and a backslash as JSON does.
std::string config_string(const std::string& text) {
  return dump(Json(printable(text, 200)));
}

std::string floor_line(const FittedFloor& floor, bool last) {
  const std::string before = floor.before > 0 ? format_figure(floor.before) : "none";
  const std::string why = floor.median > 0
                              ? fmt::format("was {}; the median of {} is {}", before,
                                            counted(floor.devices, "healthy device"), format_figure(floor.median))
                              : "as it was";
  return fmt::format("    {{ model = {}; tflops = {}; }}{}  # {}\n", config_string(floor.model), floor.tflops,
                     last ? "" : ",", why);
}

std::string enforcing_line(const Names& observe_checks) {
  Names quoted;
  for (const std::string& check : observe_checks) quoted.push_back(config_string(check));
  return fmt::format("policy = {{ mode = \"enforce\"; observe_checks = [{}]; }};\n", join(quoted));
}

}  // namespace

std::string drop_in_of(const Rollout& rollout) {
  std::string text =
      fmt::format("# From sanity-check rollout, for {} between {} and {}.\n", counted(rollout.seen.jobs, "job"),
                  format_date(rollout.since), format_date(rollout.until));
  if (rollout.can_enforce) {
    text += "# The next line switches enforcement on.\n" + enforcing_line(rollout.observe_checks);
  } else {
    text += "# It leaves the mode as it is. " + rollout.conclusion + "\n";
    // This file may replace the one that switched enforcement on.
    if (rollout.policy.mode == Mode::enforce) text += enforcing_line(rollout.policy.observe_checks);
  }
  const auto& [floors, thresholds] = rollout.fitted;
  text += fmt::format("gemm = {{\n  gpu_tolerance_percent = {};\n  cpu_tolerance_percent = {};\n",
                      thresholds.gpu_tolerance_percent, thresholds.cpu_tolerance_percent);
  if (!floors.empty()) {
    text +=
        "  # A floor holds for every model whose name has these words, so fit again when a new model comes.\n  floors "
        "= (\n";
    for (const FittedFloor& floor : floors) text += floor_line(floor, &floor == &floors.back());
    text += "  );\n";
  }
  return text + fmt::format("}};\nnetwork = {{ tolerance_percent = {}; }};\n", thresholds.network_tolerance_percent);
}

}  // namespace sanity::report
