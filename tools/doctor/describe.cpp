// Run on each node by `sanity-check doctor --nodes`, to which its output is private.
#include <algorithm>
#include <cstdio>
#include <system_error>

#include "base/cgroup.hpp"
#include "base/process.hpp"
#include "slurm/gres.hpp"
#include "tools/doctor/access.hpp"
#include "tools/doctor/round.hpp"
#include "tools/doctor/survey.hpp"

namespace sanity::doctor {
namespace {

// As root's checks do. Returns why the step could not be left; empty if it was.
std::string go_outside_step() {
  try {
    continue_outside_step();
    return "";
  } catch (const std::system_error& error) {
    return error.what();
  }
}

NodeAnswer describe_node(const std::string& node) {
  const std::string leave_error = go_outside_step();
  const HostFacts host = survey_host("");
  // Thousands of nodes must not all call the controller.
  NodeAnswer answer = describe(survey_slurm(host, false), host);
  AccessFacts access = survey_access(node, slurm::gres_conf_path(), host.config.sysroot);
  access.leave_error = leave_error;
  std::ranges::move(judge_access(access), std::back_inserter(answer.diagnostics));
  return answer;
}

}  // namespace
}  // namespace sanity::doctor

int main() {
  using namespace sanity;
  using namespace sanity::doctor;
  try {
    const std::string node = variable("SLURMD_NODENAME");
    std::fputs(format_answer(node, describe_node(node)).c_str(), stdout);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "sanity-check: %s\n", error.what());
    return 2;
  }
}
