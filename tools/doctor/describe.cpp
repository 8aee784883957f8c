// The agent that `sanity-check doctor --nodes` starts on each node.
#include <algorithm>
#include <cstdio>

#include "base/spawn.hpp"
#include "core/config/hostlist.hpp"
#include "engine/team/agent.hpp"
#include "slurm/gres.hpp"
#include "tools/doctor/access.hpp"
#include "tools/doctor/daemons.hpp"
#include "tools/doctor/round.hpp"
#include "tools/doctor/survey.hpp"

namespace sanity::doctor {
namespace {

NodeAnswer describe_node(const std::string& node, const std::string& leave_error, const Names& all) {
  const HostFacts host = survey_host("");
  // Thousands of nodes must not all call the controller.
  NodeAnswer answer = describe(survey_slurm(host, false), host);
  AccessFacts access = survey_access(node, slurm::gres_conf_path(), host.config.sysroot);
  access.leave_error = leave_error;
  std::ranges::move(judge_access(access), std::back_inserter(answer.diagnostics));
  describe_daemon(host, node, all, answer);
  return answer;
}

}  // namespace
}  // namespace sanity::doctor

int main() {
  using namespace sanity;
  using namespace sanity::doctor;
  try {
    const std::string node = variable("SLURMD_NODENAME");
    const std::string leave_error = engine::take_whole_node();
    engine::run_agent({.node = node, .describe = [&](const std::string& hostlist) {
                         return dump(describe_node(node, leave_error, expand_hostlist(hostlist)));
                       }});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "sanity-check: %s\n", error.what());
    return 2;
  }
}
