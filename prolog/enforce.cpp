#include "prolog/enforce.hpp"

#include <syslog.h>

#include <ctime>

#include <fmt/format.h>

#include "report/store.hpp"

namespace sanity {
namespace {

using namespace std::chrono_literals;

Lines drain_nodes(const Slurm& slurm, const Brake& brake, const std::vector<Drain>& drains) {
  if (drains.empty()) return {};
  NodeStates states = slurm.node_states();
  std::size_t allowed = drains_allowed(states, brake, std::time(nullptr));
  std::map<std::string_view, std::vector<std::string>> results;
  for (const auto& [node, reason] : drains) {
    std::string_view result = "Drained";
    if (states[node].out_of_service) {
      result = "Already out of service";
    } else if (allowed == 0) {
      result = "Not drained, since the site's limit on drained nodes is reached";
    } else {
      slurm.drain(node, reason);
      --allowed;
    }
    results[result].push_back(node);
    syslog(LOG_WARNING, "%s", fmt::format("{}: {}: {}", result, node, reason).c_str());
  }
  Lines lines;
  for (const auto& [result, nodes] : results)
    lines.push_back(fmt::format("{}: {}.", result, printable(join(nodes), 200)));
  return lines;
}

}  // namespace

Sentence enforce(const Config& config, const Plan& plan, const Findings& findings, Job job, int restart) {
  const Slurm slurm(config);
  const Decision decision = decide(findings, plan,
                                   {.id = job.id,
                                    .requeues_so_far = job.ledger.requeues_before(restart),
                                    .batch = job.batch,
                                    .requeue_allowed = job.requeue_allowed,
                                    .node_count = job.nodes.size(),
                                    .required_nodes = job.required_nodes});
  syslog(LOG_WARNING, "%s",
         printable(fmt::format("job {} {}: {}", job.id, name_of(decision.fate), decision.reason), 400).c_str());
  Lines notes = drain_nodes(slurm, config.brake, decision.drains);
  notes.insert(notes.end(), decision.notes.begin(), decision.notes.end());
  if (config.file.empty()) notes.emplace_back("The site has no sanity-check.conf.");

  Sentence sentence{decision.fate, decision.reason};
  try {
    job.ledger.record({restart, decision.fate, decision.reason});
    if (plan.mode == Mode::enforce) slurm.write_ledger(job);
  } catch (const SlurmError& error) {
    // A restart that is not counted could be repeated for ever.
    if (sentence.fate == Fate::requeued) sentence.fate = Fate::stopped;
    notes.push_back(fmt::format("The failure could not be noted in the job's record: {}.", error.what()));
  }
  const std::string what =
      sentence.fate == Fate::ran ? "the checks failed" : fmt::format("the job was {}", name_of(sentence.fate));
  sentence.lines = {printable(fmt::format("sanity-check: {}: {}", what, decision.reason), 400)};
  for (const std::string& note : notes) sentence.lines.push_back("  " + note);
  return sentence;
}

void requeue_or_cancel(const Slurm& slurm, const Job& job) {
  try {
    slurm.requeue(job);
  } catch (const SlurmError& error) {
    syslog(LOG_WARNING, "job %u cannot be requeued: %s", job.id, error.what());
    if (slurm.job(job.id).is_running()) slurm.cancel(job);
  }
}

void keep(const Config& config, const Record& record) {
  const Store local(config.state_dir);
  try {
    local.write(record);
  } catch (const std::system_error& error) {
    syslog(LOG_ERR, "%s", error.what());
  }
  const auto publish = [&] {
    local.prune(config.keep_reports);
    if (config.shared_dir.empty() || (record.findings.empty() && !record.gated)) return;
    const Store shared(config.shared_dir);
    shared.write(record);
    shared.prune(config.keep_reports);
  };
  // A job that is about to be ended takes its processes with it, and is in no hurry.
  detach(publish, record.fate == Fate::ran ? 0ms : 2000ms);
}

}  // namespace sanity
