// `sanity-check diagnose`: the patterns in the metrics of some nodes or a job.
#include <algorithm>
#include <ctime>

#include <fmt/format.h>

#include "base/exit_status.hpp"
#include "base/text.hpp"
#include "tools/monitor/options.hpp"
#include "tools/monitor/query/diagnosis.hpp"

namespace sanity::monitor {
namespace {

struct DiagnoseOptions {
  std::string subject;
  std::string prometheus = "http://localhost:9090";
  std::string token_file;
  std::string config;
  Choice choice;
  bool json = false;
};

Scope scope_of(DiagnoseOptions options) {
  Choice& choice = options.choice;
  if (const std::string subject(trim(options.subject)); !subject.empty()) {
    std::string& meant = subject.find_first_not_of("0123456789_") == std::string::npos ? choice.job : choice.nodes;
    if (!meant.empty()) throw InputError("the nodes or the job are named twice");
    meant = subject;
  }
  if (choice.last.empty() && choice.from.empty()) choice.last = choice.job.empty() ? "1h" : "15d";
  Scope scope = parse_scope(choice, std::time(nullptr));
  if (scope.job.empty() && scope.nodes.empty())
    throw InputError("name nodes or a job, as in: sanity-check diagnose 4711");
  return scope;
}

void settle_cluster(const Prometheus& prometheus, Scope& scope) {
  const auto clusters = find_clusters(prometheus, scope.span);
  if (clusters.empty()) {
    throw std::runtime_error(
        fmt::format("Prometheus at {} has no metrics of sanity-check in that time", prometheus.url()));
  }
  if (scope.cluster.empty() && clusters.size() == 1) scope.cluster = clusters.front();
  if (std::ranges::count(clusters, scope.cluster) == 0) {
    throw InputError("choose with --cluster among: " + printable(join(clusters), 500));
  }
}

int print_diagnosis(const DiagnoseOptions& options) {
  Scope scope = scope_of(options);
  const Prometheus prometheus(options.prometheus, options.token_file);
  settle_cluster(prometheus, scope);
  const std::vector<std::string> named = scope.nodes;
  const std::string subject = scope.job.empty() ? printable(join(named), 200) : "job " + scope.job;
  if (!scope.job.empty()) narrow_to_job(prometheus, scope);
  scope.nodes = find_nodes(prometheus, scope);

  const Diagnosis diagnosis = diagnose(prometheus, scope);
  if (diagnosis.gpus == 0 && diagnosis.patterns == 0 && !diagnosis.has_pace) {
    throw std::runtime_error(
        fmt::format("Prometheus has no {}metrics of {} in that time", scope.nodes.empty() ? "" : "GPU ", subject));
  }
  std::vector<std::string> absent;
  std::ranges::copy_if(named, std::back_inserter(absent), [&](const std::string& node) {
    return !std::ranges::binary_search(scope.nodes, node, naturally_before);
  });
  if (!absent.empty()) fmt::print(stderr, "sanity-check: no metrics of {}\n", printable(join(absent), 200));
  fmt::print("{}", options.json ? diagnosis.json + "\n" : diagnosis.text);
  return diagnosis.patterns > 0 ? exit_unhealthy : exit_healthy;
}

}  // namespace
}  // namespace sanity::monitor

int main(int count, char** arguments) {
  using namespace sanity::monitor;
  DiagnoseOptions options;
  return run_command(
      {"diagnose",
       "Name the pattern in the metrics of nodes or a job.",
       "0 no pattern; 1 a pattern; 3 Prometheus does not answer, or has no metrics of the subject",
       {{"subject", "NODES|JOB", &options.subject, "Nodes, as in gpu[01-04], or a job's id"},
        {"--nodes", "NODES", &options.choice.nodes, "Only these nodes"},
        {"--job", "JOB", &options.choice.job, "Only this job"},
        {"--cluster", "NAME", &options.choice.cluster, "The label `cluster`, where Prometheus has several"},
        {"--last", "TIME", &options.choice.last, "How far to look back (1h; for a job, all of it)"},
        {"--from", "DATE", &options.choice.from, "The start instead, as in 2026-03-01T14:30"},
        {"--to", "DATE", &options.choice.to, "The end (now)"},
        {"--prometheus", "URL", &options.prometheus, "Where Prometheus is"},
        {"--prometheus-token-file", "FILE", &options.token_file, "A file with a bearer token for Prometheus"},
        {"--config", "FILE", &options.config, "Not used; every command takes it"}},
       {{"--json", &options.json, "Print one JSON object"}},
       [&] { return print_diagnosis(options); }},
      count, arguments);
}
