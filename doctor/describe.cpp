// Run on each node by `sanity-check doctor --nodes`, to which its output is private.
#include <cstdio>

#include "doctor/round.hpp"
#include "doctor/survey.hpp"
#include "prolog/process.hpp"

int main() {
  using namespace sanity;
  try {
    const HostFacts host = survey_host("");
    // Thousands of nodes must not all call the controller.
    const NodeAnswer answer = describe(survey_slurm(host, false), host);
    std::fputs(format_answer(variable("SLURMD_NODENAME"), answer).c_str(), stdout);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "sanity-check: %s\n", error.what());
    return 2;
  }
}
