// Which of the site's own scripts run when, and how long they may take.
#pragma once

#include <map>
#include <optional>

#include "core/config/config.hpp"
#include "core/model/wording.hpp"

namespace sanity::inline core {

// Between SIGTERM and SIGKILL. dcgmi needs it to stop a diagnostic, which runs in another process than itself.
constexpr std::chrono::seconds time_to_stop_script{5};

// What a node remembers of a script.
struct ScriptPast {
  std::int64_t swept_at = 0;  // kept only for one that has an interval
  bool failing = false;
  bool to_prove = false;  // it has failed, and has not passed since with the node in service
};

using ScriptPasts = std::map<std::string, ScriptPast>;  // by name

struct ScriptOccasion {
  Stage stage = Stage::prolog;
  std::int64_t now = 0;
  bool only_required = false;
  bool out_of_service = false;
  std::optional<DrainReason> drain;  // ours
};

bool runs_in(const SiteScript& script, ScriptStage stage);
std::vector<SiteScript> scripts_due(const Site& site, const ScriptOccasion& occasion, const ScriptPasts& pasts);
ScriptPast after_run(ScriptPast past, const SiteScript& script, const ScriptOccasion& occasion, Verdict verdict);

// Whether the prolog of any node has a script that no job may leave out.
bool requires_scripts(const Config& config);

// The longest that the node's scripts take in one look of that stage, for whoever sets its deadline. They run side by
// side. A retest may have to run any of them, and so may a sweep, which can resume a node.
std::chrono::seconds time_for_scripts(const Config& config, const std::string& node, Stage stage);

}  // namespace sanity::inline core
