#include "report/stats/setbacks.hpp"

#include <unordered_map>

#include "core/model/wording.hpp"

namespace sanity::report::stats {
namespace {

using slurm::AccountedTry;
using slurm::TryEnd;

// Between a node's clock and the controller's, and between a job's end and its epilog.
constexpr std::int64_t slack_seconds = 120;

struct JobTry {
  AccountedTry row;  // its last, with the start of its first
  int restart = 0;
  std::optional<Setback> setback;

  bool ran_at(std::int64_t time) const {
    return time >= row.start - slack_seconds && (row.end == 0 || time <= row.end + slack_seconds);
  }
};

bool starts_again(JobAction action) {
  return action == JobAction::requeued || action == JobAction::held;
}

// Several nodes and stages tell of one try.
void merge_into(std::optional<Setback>& kept, const store::StruckTry& told) {
  if (!kept) kept = Setback{told};
  kept->began = std::min(kept->began, told.began);
  kept->time = std::min(kept->time, told.time);
  kept->script_ran = kept->script_ran || told.script_ran;
  kept->action = std::max(kept->action, told.action);
  kept->drill = kept->drill && told.drill;
  kept->not_ready = kept->not_ready && told.not_ready;
  kept->nodes = std::max(kept->nodes, told.nodes);
  kept->gpus = std::max(kept->gpus, told.gpus);
  kept->restarted = starts_again(kept->action);
}

std::vector<JobTry> tries_in(std::vector<const AccountedTry*> rows) {
  std::ranges::stable_sort(rows, {}, &AccountedTry::start);
  std::vector<JobTry> tries;
  for (const AccountedTry* row : rows) {
    if (!tries.empty() && tries.back().row.how == TryEnd::resized) {
      const AccountedTry before = std::exchange(tries.back().row, *row);
      tries.back().row.start = before.start;
      tries.back().row.seconds += before.seconds;
    } else {
      tries.push_back({*row});
    }
  }
  return tries;
}

// sacct of Slurm 22.05 has no restart count, and the first tries may lie before the period. So the first row gets the
// lowest count that fits the entries: a row has none of later tries, and we never ended one that completed or runs.
RestartLog number_tries(std::vector<JobTry>& tries) {
  RestartLog whole;
  int first = 0;
  for (int index = 0; const JobTry& one : tries) {
    const RestartLog log = parse_restart_log(one.row.admin_comment);
    for (const RestartEntry& entry : log.entries) {
      // The oldest entries lose their reasons.
      if (std::ranges::count(whole.entries, entry.restart, &RestartEntry::restart) == 0) whole.record(entry);
      first = std::max(first, entry.restart - index);
    }
    if (log.verdict.cause != JobCause::none) first = std::max(first, log.verdict_restart - index);
    ++index;
  }
  const auto is_misplaced = [&](const JobTry& one) {
    return (one.row.how == TryEnd::completed || one.row.how == TryEnd::running) && whole.ended(one.restart) != nullptr;
  };
  do {
    for (int restart = first++; JobTry& one : tries) one.restart = restart++;
  } while (std::ranges::any_of(tries, is_misplaced));
  return whole;
}

// Nothing for a timeout, a stall or a check of the owner's own, which name no node.
std::optional<store::StruckTry> told_by(const RestartEntry& entry) {
  RestartEntry plain = entry;
  if (plain.reason.starts_with(while_it_ran)) plain.reason.erase(0, while_it_ran.size());
  Findings causes = plain.failures();
  std::erase_if(causes, [](const Finding& cause) { return cause.node.empty() && cause.blame != Blame::fabric; });
  if (causes.empty()) return std::nullopt;
  return store::StruckTry{
      .script_ran = entry.script_ran(),
      .action = entry.action,
      .not_ready = std::ranges::count(causes, Reason::not_ready, &Finding::reason) == std::ssize(causes)};
}

std::optional<store::StruckTry> told_by_accounting(const JobTry& one, const RestartLog& whole) {
  if (const RestartEntry* entry = whole.ended(one.restart)) {
    if (const auto told = told_by(*entry)) return told;
  }
  const RestartLog own = parse_restart_log(one.row.admin_comment);
  const bool judged = is_hardware(own.verdict.cause) && own.verdict_restart == one.restart;
  if (!judged && one.row.how != TryEnd::node_failed) return std::nullopt;
  return store::StruckTry{.script_ran = true};
}

JobTry* try_behind(std::vector<JobTry>& tries, const store::StruckTry& told) {
  const auto distance = [&](const JobTry& one) {
    return std::tuple(!one.ran_at(told.began), one.restart != told.restart, std::abs(one.row.start - told.began));
  };
  const auto nearest = std::ranges::min_element(tries, {}, distance);
  // slurmdbd may not have heard yet of the try that followed.
  const bool fits = nearest != tries.end() && nearest->ran_at(told.began) &&
                    (nearest->restart >= told.restart || nearest->row.end == 0 || told.began <= nearest->row.end);
  return fits ? &*nearest : nullptr;
}

void complete_from_accounting(std::vector<JobTry>& tries, const RestartLog& whole, const DrilledJobs& drilled) {
  for (auto one = tries.begin(); one != tries.end(); ++one) {
    const AccountedTry& row = one->row;
    if (const auto told = one->setback ? std::nullopt : told_by_accounting(*one, whole)) {
      const auto [first, last] = drilled.equal_range(row.job);
      one->setback = Setback{*told};
      one->setback->job = row.job;
      one->setback->restart = one->restart;
      one->setback->time = row.end > 0 ? row.end : row.start + row.seconds;
      one->setback->drill = row.how != TryEnd::node_failed &&
                            std::any_of(first, last, [&](const auto& met) { return one->ran_at(met.second); });
    }
    if (!one->setback) continue;
    Setback& setback = *one->setback;
    setback.began = row.start;
    setback.nodes = row.nodes;
    setback.gpus = row.gpus;
    setback.restarted = starts_again(setback.action) || one + 1 != tries.end();
    const bool went_on = setback.action == JobAction::ran;
    const auto rest = went_on ? one : one + 1;
    const AccountedTry& final = tries.back().row;
    if (rest == tries.end() || final.end == 0 || final.how == TryEnd::requeued) continue;
    setback.ran_afterwards = 0;
    for (auto later = rest; later != tries.end(); ++later) *setback.ran_afterwards += later->row.seconds;
  }
}

}  // namespace

std::vector<Setback> find_setbacks(const std::vector<store::StruckTry>& in_ledgers,
                                   const std::vector<AccountedTry>& accounted, const DrilledJobs& drilled) {
  std::map<std::uint32_t, std::vector<store::StruckTry>> told_of;
  for (const store::StruckTry& told : in_ledgers) told_of[told.job].push_back(told);
  for (const AccountedTry& row : accounted) {
    if (!row.admin_comment.empty() || row.how == TryEnd::node_failed) told_of.try_emplace(row.job);
  }
  std::unordered_map<std::uint32_t, std::vector<const AccountedTry*>> rows_of;
  for (const auto& [job, told] : told_of) rows_of.try_emplace(job);
  for (const AccountedTry& row : accounted) {
    if (const auto wanted = rows_of.find(row.job); wanted != rows_of.end()) wanted->second.push_back(&row);
  }

  std::vector<Setback> setbacks;
  for (const auto& [job, all_told] : told_of) {
    std::vector<JobTry> tries = tries_in(rows_of.at(job));
    const RestartLog whole = number_tries(tries);
    std::map<int, std::optional<Setback>> unaccounted;
    for (const store::StruckTry& told : all_told) {
      JobTry* accounted_try = try_behind(tries, told);
      merge_into(accounted_try != nullptr ? accounted_try->setback : unaccounted[told.restart], told);
    }
    complete_from_accounting(tries, whole, drilled);
    for (const JobTry& one : tries) {
      if (one.setback) setbacks.push_back(*one.setback);
    }
    for (const auto& [restart, setback] : unaccounted) setbacks.push_back(*setback);
  }
  return setbacks;
}

}  // namespace sanity::report::stats
