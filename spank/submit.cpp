#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <string>
#include <vector>

#include <slurm/slurm.h>

#include "core/config/request.hpp"
#include "core/protocol/plugin.hpp"
#include "spank/hooks.hpp"

namespace sanity::spank {
namespace {

Request request;
bool typed = false;     // on this command line or in this script, and not inherited
bool in_a_job = false;  // srun, when it began

int on_option(int index, const char* value, int remote) {
  // On a node the value could be forged, and refusing it there would drain the node.
  if (remote) return 0;
  try {
    if (index == 0) exit_if_help(value ? value : "");
    apply_option(request, options()[index].name, value ? value : "");
    typed = true;
    return 0;
  } catch (const std::exception& error) {
    slurm_error("%s", error.what());
    return -1;
  }
}

// Slurm hands a job's options down to every command inside it, which would then check again.
void forget_inherited_options() {
  std::vector<std::string> names;
  for (char* const* entry = environ; *entry; ++entry) {
    const std::string_view text = *entry;
    const auto name = text.substr(0, text.find('='));
    if (name.find("_SLURM_SPANK_OPTION_sanity_check_") != std::string_view::npos) names.emplace_back(name);
  }
  for (const std::string& name : names) unsetenv(name.c_str());
}

std::string inherited_request() {
  const char* value = std::getenv((std::string("SLURM_SPANK_") + request_variable).c_str());
  return value ? value : "";
}

}  // namespace

void register_options(spank_t spank) {
  if (!spank_remote(spank)) forget_inherited_options();
  if (spank_context() == S_CTX_ALLOCATOR) help_before_script();
  in_a_job = std::getenv("SLURM_JOB_ID") != nullptr;
  int index = 0;
  for (const Option& option : options()) {
    // Slurm copies the strings, though it asks for mutable ones.
    spank_option entry{const_cast<char*>(option.name),
                       const_cast<char*>(option.argument),
                       const_cast<char*>(option.usage),
                       1,
                       index++,
                       on_option};
    spank_option_register(spank, &entry);
  }
}

bool hand_on_request(spank_t spank) {
  if (!admit_spares(request)) return false;
  if (!typed) return true;
  if (spank_job_control_setenv(spank, request_variable, encode_request(request).c_str(), 1) == ESPANK_SUCCESS)
    return true;
  slurm_error("sanity-check: the request could not be attached to the job");
  return false;
}

bool gate_command(spank_t spank) {
  std::uint32_t job = 0;
  std::uint32_t step = 0;
  spank_get_item(spank, S_JOB_ID, &job);
  spank_get_item(spank, S_JOB_STEPID, &step);
  const bool first = step == 0 || step == SLURM_INTERACTIVE_STEP;
  const bool again = typed && !request.checks.empty() && (in_a_job || !first);
  if (std::getenv(own_step_variable) || job >= first_unallocated_job || !(first || again)) return true;

  const std::string asked = typed ? encode_request(request) : inherited_request();
  return wait_for_checks(job, {"command", std::to_string(job), asked, again ? "again" : "first"});
}

}  // namespace sanity::spank
