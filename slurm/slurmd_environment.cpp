#include "slurm/slurmd_environment.hpp"

#include <syslog.h>

#include <limits>

#include "base/process.hpp"

namespace sanity::slurm {

std::uint32_t slurmd_number(const char* name) {
  const std::string text = variable(name);
  if (text.empty()) throw InputError(std::string("slurmd has not set ") + name + ".");
  return static_cast<std::uint32_t>(parse_integer(text, 0, std::numeric_limits<std::uint32_t>::max()));
}

Request slurmd_request() {
  try {
    return decode_request(variable(("SPANK_" + std::string(request_variable)).c_str()));
  } catch (const InputError& error) {
    syslog(LOG_NOTICE, "job %s: %s", variable("SLURM_JOB_ID").c_str(), error.what());
    return {};
  }
}

}  // namespace sanity::slurm
