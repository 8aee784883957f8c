#include <fmt/format.h>

#include "core/catalogue/catalogue.hpp"
#include "report/job_report.hpp"
#include "tools/cli/commands.hpp"

namespace sanity::cli {

int list_checks(bool json) {
  fmt::print("{}", json ? report::catalogue_as_json_text() + "\n" : describe_catalogue());
  return exit_healthy;
}

}  // namespace sanity::cli
