#include <unistd.h>

#include <algorithm>

#include <fmt/format.h>

#include "core/protocol/json.hpp"
#include "tools/cli/commands.hpp"
#include "tools/doctor/round.hpp"
#include "tools/doctor/rules.hpp"
#include "tools/doctor/survey.hpp"

namespace sanity {
namespace {

std::string counted(std::size_t count, std::string_view thing) {
  return fmt::format("{} {}{}", count, thing, count == 1 ? "" : "s");
}

std::size_t count_of(const Diagnostics& remarks, Gravity gravity) {
  return std::ranges::count(remarks, gravity, &Diagnostic::gravity);
}

void print_text(const Round& round, const std::string& subject) {
  for (const Diagnostic& remark : round.remarks) {
    fmt::print("{:8} {}: {}\n", name_of(remark.gravity), remark.topic, remark.text);
    if (!remark.lines.empty()) fmt::print("         {}:\n", remark.file.empty() ? "Run" : "In " + remark.file);
    for (const std::string& line : remark.lines) fmt::print("             {}\n", line);
  }
  fmt::print("{}: {}, {}.\n", subject, counted(count_of(round.remarks, Gravity::mistake), "mistake"),
             counted(count_of(round.remarks, Gravity::warning), "warning"));
}

void print_json(const Round& round, const SlurmFacts& slurm, const HostFacts& host) {
  Json remarks = Json::array();
  for (const Diagnostic& remark : round.remarks) {
    remarks.push_back({{"gravity", remark.gravity},
                       {"topic", remark.topic},
                       {"text", remark.text},
                       {"file", remark.file},
                       {"lines", remark.lines}});
  }
  fmt::print("{}\n", dump({{"schema", 1},
                           {"prefix", host.prefix.string()},
                           {"slurm", slurm.version},
                           {"nodes_compared", round.answered},
                           {"mistakes", count_of(round.remarks, Gravity::mistake)},
                           {"warnings", count_of(round.remarks, Gravity::warning)},
                           {"remarks", remarks}},
                          2));
}

}  // namespace

int run_doctor(const std::string& config_file, const std::optional<std::string>& nodes, bool json) {
  if (nodes && geteuid() != 0) throw InputError("--nodes needs root, who alone may run srun --no-allocate.");
  const HostFacts host = survey_host(config_file);
  const SlurmFacts slurm = survey_slurm(host, true);
  Round round = nodes ? ask_nodes(slurm, host, *nodes) : Round();
  const Diagnostics here = judge_installation(slurm, host);
  round.remarks.insert(round.remarks.begin(), here.begin(), here.end());
  std::ranges::stable_sort(round.remarks, std::greater<>(), &Diagnostic::gravity);

  if (json) {
    print_json(round, slurm, host);
  } else {
    print_text(round, fmt::format("{}{}, on this host{}", host.prefix.string(),
                                  slurm.version.empty() ? "" : " with Slurm " + slurm.version,
                                  nodes ? " and " + counted(round.answered, "node") : ""));
  }
  return count_of(round.remarks, Gravity::mistake) == 0 ? exit_healthy : exit_unhealthy;
}

}  // namespace sanity
