#include "tools/monitor/query/watch_report.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

namespace sanity::monitor {
namespace {

// A job that runs has pauses shorter than this.
constexpr double least_pause_seconds = 5;

struct StallWords {
  HangKind kind;
  std::string_view root;
  std::string_view advice;
};

// The first stands for any kind that is not listed.
constexpr auto stall_words = std::to_array<StallWords>({
    {HangKind::none, "the watch could not tell why", "Ask the job's owner."},
    {HangKind::idle, "no rank called NCCL", "It may be saving, loading or compiling. Ask the job's owner."},
    {HangKind::unwatched, "the others waited for a rank that does not report",
     "See why that rank did not load the watch's library."},
    {HangKind::host, "the others waited for an operation that the rank had not enqueued",
     "Look at the rank's code, data loader and storage. A long checkpoint looks the same."},
    {HangKind::stopped, "the rank's process was stopped", "Look for the signal or the debugger that stopped it."},
    {HangKind::gpu, "the rank's GPU was in other work",
     "Look for a kernel that does not end, and for the node's kernel events."},
    {HangKind::network, "all ranks had started an operation, and none finished it",
     "Look for a port that is down. `sanity-check retest` tests the nodes and their links."},
    {HangKind::deadlock, "the ranks waited for each other",
     "The program orders its operations differently on different ranks."},
    {HangKind::mismatch, "the ranks' operations did not match",
     "The program calls NCCL differently on different ranks, so its results may be wrong."},
    {HangKind::dead_process, "the rank's process had died", "Look for its error in the job's output."},
    {HangKind::dead_node, "the rank's node did not answer", "See whether the node is up."},
});

struct StragglerWords {
  std::string_view title;
  std::string_view advice;
};

// In the order of StragglerCause.
constexpr auto straggler_words = std::to_array<StragglerWords>({
    {"Straggler", "The watch cannot tell why. Retest its node; if it passes, the work is uneven."},
    {"Straggler, by uneven work", "The job gives this rank more to do. That is for its owner to balance."},
    {"Straggler, by its hardware", "Check the node's clocks, heat and links. `sanity-check retest` measures the loss."},
});

std::string rank_name(const RankPlace& place) {
  std::string node = printable(place.node, 80);
  if (place.rank < 0) return node;
  return fmt::format("rank {}{}", place.rank, node.empty() ? "" : " on " + node);
}

std::string rank_names(const std::vector<RankPlace>& places) {
  constexpr std::size_t most_named = 3;
  if (places.empty()) return "no rank named";
  Lines named;
  for (const RankPlace& place : places) {
    if (named.size() < most_named) named.push_back(rank_name(place));
  }
  const std::size_t others = places.size() - named.size();
  return join(named) + (others > 0 ? fmt::format(" and {} more", others) : "");
}

Json place_json(const RankPlace& place) {
  return {{"rank", place.rank < 0 ? Json() : Json(place.rank)},
          {"node", place.node.empty() ? Json() : Json(place.node)}};
}

std::string with_pointer(std::string_view advice, const WatchedJob& job) {
  return fmt::format("{} While the job runs, `sanity-check watch {}` shows who waits for whom.", advice,
                     printable(job.id, 20));
}

WatchAccount account_of(const WatchedJob& job, const StallSign& stall) {
  const auto* found = std::ranges::find(stall_words, stall.kind, &StallWords::kind);
  const StallWords& words = found == stall_words.end() ? stall_words.front() : *found;
  const bool ran_on = stall.kind == HangKind::mismatch && job[Pace::operations_per_second][stall.last] > 0 &&
                      stall.seconds < least_pause_seconds;
  const std::int64_t end = job.grid.time(stall.last);
  Json culprits = Json::array();
  for (const RankPlace& place : stall.culprits) culprits.push_back(place_json(place));
  return {
      .pattern = Pattern::stalled_job,
      .title = stall.kind == HangKind::mismatch ? "Mismatched operations" : "Stalled job",
      .ranks = stall.culprits,
      .where = rank_names(stall.culprits),
      .words = ran_on ? fmt::format("The job ran on, though {}.", words.root)
                      : fmt::format("The job stood still for {}: {}.{}", spell_duration(stall.seconds), words.root,
                                    stall.over ? " That is over." : ""),
      .advice = with_pointer(words.advice, job),
      .when = {end - std::llround(stall.seconds), end},
      .curves = {{"Operations", "ops/s", job[Pace::operations_per_second]}, {"Pause", "s", job[Pace::pause_seconds]}},
      .figures = {{"kind", stall.kind}, {"seconds", stall.seconds}, {"over", stall.over}, {"culprits", culprits}}};
}

WatchAccount account_of(const WatchedJob& job, const StragglerSign& sign) {
  const StragglerWords& words = straggler_words.at(static_cast<std::size_t>(sign.cause));
  std::vector<RankPlace> places;
  Json stragglers = Json::array();
  for (const Straggler& each : sign.ranks) {
    places.push_back(each.place);
    Json& figures = stragglers.emplace_back(place_json(each.place));
    figures.update({{"slower", each.slower}, {"cost", each.cost}, {"gpu_hours_lost", each.gpu_hours_lost}});
  }
  Values percent = sign.cost;
  for (double& share : percent) share *= 100;
  const Straggler& worst = sign.ranks.front();
  return {
      .pattern = Pattern::straggler,
      .title = std::string(words.title),
      .ranks = places,
      .where = rank_names(places),
      .words = fmt::format("{} work took {:.0f}% longer than that of its peers, which cost {:.0f}% of the job's time "
                           "and {:.1f} GPU-hours.",
                           places.size() > 1 ? rank_name(worst.place) + ": its" : "Its", 100 * worst.slower,
                           100 * worst.cost, worst.gpu_hours_lost),
      .advice = with_pointer(words.advice, job),
      .when = {job.grid.time(sign.first) - job.grid.step, job.grid.time(sign.last)},
      .curves = {{"Step", "s", job[Pace::step_seconds]}, {"Time lost", "%", percent}},
      .figures = {{"cause", sign.cause}, {"stragglers", stragglers}}};
}

double latest(const WatchedJob& job, Pace figure) {
  return job[figure].at(last_known(job[Pace::ranks]).value_or(0));
}

std::int64_t latest_count(const WatchedJob& job, Pace figure) {
  return std::llround(std::fmax(latest(job, figure), 0));
}

}  // namespace

std::vector<WatchAccount> accounts_of(const WatchedJob& job, const Names& nodes) {
  std::vector<WatchAccount> found;
  for (const StallSign& stall : stalls_in(job)) found.push_back(account_of(job, stall));
  for (const StragglerSign& sign : stragglers_in(job, nodes)) found.push_back(account_of(job, sign));
  return found;
}

Json pace_json(const WatchedJob& job) {
  Json json = {{"time", job.grid.time(last_known(job[Pace::ranks]).value_or(0))}};
  for (std::size_t index = 0; index < job.pace.size(); ++index) {
    const auto figure = static_cast<Pace>(index);
    json[std::string(name_of(figure))] = latest(job, figure);
  }
  for (const Pace count : {Pace::ranks, Pace::unwatched_ranks, Pace::stalls}) {
    json[std::string(name_of(count))] = latest_count(job, count);
  }
  json["stalled"] = latest(job, Pace::stalled) == 1;
  return json;
}

std::string pace_text(const WatchedJob& job) {
  const auto ranks = latest_count(job, Pace::ranks);
  const auto unwatched = latest_count(job, Pace::unwatched_ranks);
  const auto stalls = latest_count(job, Pace::stalls);
  Lines parts = {ranks > 0 ? counted(ranks, "rank") : "no rank that reports"};
  if (const double step = latest(job, Pace::step_seconds); step > 0)
    parts.push_back(fmt::format("steps of {:.3g} s", step));
  if (const double share = latest(job, Pace::waiting_share); share >= 0) {
    parts.push_back(fmt::format("{:.0f}% of the time in NCCL", 100 * share));
  }
  parts.push_back(stalls > 0 ? fmt::format("{} of {} in all", counted(stalls, "stall"),
                                           spell_duration(latest(job, Pace::stalled_seconds)))
                             : "no stall");
  return fmt::format(
      "The watch last saw {}.{}\n", join(parts),
      unwatched > 0 ? fmt::format(" It knows nothing of {}.", counted(unwatched, "unwatched rank")) : "");
}

}  // namespace sanity::monitor
