// The commands of sanity-check. Each returns its exit status, and throws InputError for bad usage.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/exit_status.hpp"
#include "core/config/config.hpp"

namespace sanity::cli {

struct RunOptions {
  std::vector<std::string> checks;
  std::vector<std::string> settings;
  std::string device = "auto";
  std::string sysroot;
};

int run_checks(Config config, const RunOptions& options, bool json);
// An empty name or "-" is standard input.
int explain_log(const Config& config, const std::string& file, bool json);
int operate_brake(const Config& config, const std::string& action, bool json);
int list_nodes(const Config& config, bool json);
int show_history(const Config& config, const std::string& node, bool rma, bool json);
// It loads the configuration itself, since a broken one is among the things that it reports.
int run_doctor(const std::string& config_file, const std::optional<std::string>& nodes, bool json);
int retest_nodes(const Config& config, const std::string& nodes, const std::vector<std::string>& checks, bool json);
int resume_nodes(const Config& config, const std::string& nodes, bool repaired, bool json);
int list_checks(bool json);
int report_job(const Config& config, const std::string& job, bool json, bool html);
int watch_job(const Config& config, const std::string& typed, bool json);
// The step that the first starts on the job's batch host.
int print_status_here(const std::string& job);

}  // namespace sanity::cli
