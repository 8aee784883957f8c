#include "engine/spares.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/log.hpp"
#include "base/process.hpp"
#include "core/config/hostlist.hpp"
#include "store/node_summary.hpp"

namespace sanity::engine {
namespace {

// Those that await an idle retest, or that were drained again and again.
std::set<std::string> suspects_in_history(const Config& config, const Names& nodes) {
  if (config.shared_dir.empty()) return {};
  const auto list = [&] {
    Names found = nodes;
    std::erase_if(found, [&](const std::string& node) {
      const store::NodeSummary summary = store::read_node_summary(config, node);
      return summary.suspected_checks.empty() && summary.repeat_offender.empty();
    });
    return join(found, ",");
  };
  const Names found = split(ask_detached(list, 2s).value_or(""), ",");
  return {found.begin(), found.end()};
}

Names without(Names nodes, const std::set<std::string>& some) {
  std::erase_if(nodes, [&](const std::string& node) { return some.contains(node); });
  return nodes;
}

}  // namespace

bool can_have_spares(const Job& job, const Plan& plan) {
  return plan.spares > 0 && job.batch && !job.is_heterogeneous() && std::cmp_less(plan.spares, job.nodes.size());
}

Spares::Spares(slurm::Scheduler& slurm, JobContext& context)
    : slurm_(slurm),
      context_(context),
      choice_{.nodes = merits_of(context.job.nodes, {}, {}),
              .batch_host = context.job.batch_host,
              .topology = slurm.topology(),
              .spares = static_cast<std::size_t>(context.plan.spares),
              .segment = static_cast<std::size_t>(context.plan.segment)} {
  or_log([&] { shrinks_ = slurm.can_shrink(context.job); });
}

bool Spares::can_replace(const std::set<std::string>& faulty) const {
  NodeChoice choice = choice_;
  choice.faulty.insert(faulty.begin(), faulty.end());
  const bool any_new = choice.faulty.size() > choice_.faulty.size();
  return shrinks_ && any_new && std::cmp_less_equal(choice.faulty.size(), context_.plan.usable_spares) &&
         choose_nodes(choice);
}

void Spares::drop(const std::set<std::string>& faulty) {
  choice_.faulty.insert(faulty.begin(), faulty.end());
  context_.job.keep_only(without(context_.job.nodes, faulty));
}

std::optional<std::string> Spares::keep_best(const std::vector<NodeMerit>& merits) {
  const Names had = context_.job.nodes;
  std::map<std::string, NodeMerit> measured;
  for (const NodeMerit& merit : merits) measured[merit.node] = merit;
  const auto known = suspects_in_history(context_.config, had);
  for (NodeMerit& merit : choice_.nodes) {
    if (measured.contains(merit.node)) merit = measured.at(merit.node);
    merit.suspect = merit.suspect || known.contains(merit.node);
  }
  const std::optional<Names> kept = shrinks_ ? choose_nodes(choice_) : std::nullopt;
  if (!kept || !or_log([&] { slurm_.shrink(context_.job, *kept); })) {
    if (!choice_.faulty.empty()) return std::nullopt;
    return fmt::format(
        "Slurm cannot take nodes from this job{}. The script gets the first {}, and the spares stay allocated and idle",
        shrinks_ ? "" : " (disable_job_shrink, or stepmgr)", counted(had.size() - choice_.spares, "node"));
  }
  context_.job.keep_only(*kept);
  const Names surplus = without(had, {kept->begin(), kept->end()});
  return fmt::format("the script runs on {}; {}", context_.job.hostlist,
                     surplus.empty() ? "no spare is left" : compress_hostlist(surplus) + " went back to Slurm");
}

}  // namespace sanity::engine
