#include "report/stats/sources.hpp"

#include <fmt/format.h>

#include "base/dates.hpp"
#include "base/parallel.hpp"
#include "store/incident_briefs.hpp"

namespace sanity::report::stats {
namespace {

struct NodeShare {
  fs::path folder;
  store::NodeIncidents incidents;
  CheckTime checks;
  Lines unreadable;
};

void note_stage_at(CheckTime& checks, std::int64_t time) {
  if (time > 0 && (checks.first == 0 || time < checks.first)) checks.first = time;
}

void add_share(CheckTime& total, const CheckTime& share) {
  total.before += share.before;
  total.postmortems += share.postmortems;
  total.epilogs += share.epilogs;
  total.apportioned_hours += share.apportioned_hours;
  note_stage_at(total, share.first);
  total.tries.insert(total.tries.end(), share.tries.begin(), share.tries.end());
}

}  // namespace

void add_page(CheckTime& checks, const store::LedgerPage& page, const StatsRequest& request) {
  for (const store::LedgerDay& day : page.days) {
    note_stage_at(checks, day.first);
    // Of a day in which the period begins, the stages are taken to be spread evenly.
    const auto length = static_cast<double>(std::max<std::int64_t>(1, day.last + 1 - day.first));
    const double share = std::clamp(static_cast<double>(day.last + 1 - request.since) / length, 0.0, 1.0);
    const auto part_of = [&](const store::HeldTime& held) {
      return held_for(share / 1000, static_cast<double>(held.node_ms), static_cast<double>(held.gpu_ms));
    };
    checks.before += part_of(day.before);
    checks.postmortems += part_of(day.postmortems);
    checks.epilogs += part_of(day.epilogs);
    if (share < 1)
      checks.apportioned_hours += (part_of(day.before) + part_of(day.postmortems) + part_of(day.epilogs)).node_hours;
  }
  checks.tries.insert(checks.tries.end(), page.tries.begin(), page.tries.end());
}

OwnHistory read_own_history(const Config& config, const StatsRequest& request) {
  const std::string lacking = ", so what the checks found and cost is missing.";
  if (config.shared_dir.empty()) return {.notes = {"shared_dir is not set" + lacking}};
  std::error_code error;
  fs::directory_iterator entry(config.shared_dir / "nodes", error);
  // No node has published anything yet.
  if (std::error_code ignored; error == std::errc::no_such_file_or_directory && fs::exists(config.shared_dir, ignored))
    error.clear();
  std::vector<NodeShare> shares;
  for (; entry != fs::directory_iterator(); entry.increment(error)) {
    if (std::error_code ignored; entry->is_directory(ignored)) shares.push_back({entry->path()});
  }
  if (error)
    return {.notes = {fmt::format("Cannot read {}: {}{}", config.shared_dir.string(), error.message(), lacking)}};

  read_in_parallel(shares.size(), [&](std::size_t index) {
    NodeShare& share = shares[index];
    share.incidents = store::read_incident_briefs(share.folder, request.since - one_fault_seconds, share.unreadable);
    for (const store::LedgerPage& page : store::read_ledger(share.folder, request.since, share.unreadable))
      add_page(share.checks, page, request);
  });

  OwnHistory history{.readable = true};
  std::ranges::sort(shares, {}, &NodeShare::folder);
  for (NodeShare& share : shares) {
    history.incidents[share.folder.filename()] = std::move(share.incidents);
    add_share(history.checks, share.checks);
    for (const std::string& problem : share.unreadable) history.notes.push_back("Cannot read " + problem + ".");
  }
  if (constexpr std::size_t most_named = 5; history.notes.size() > most_named + 1) {
    const std::size_t rest = history.notes.size() - most_named;
    history.notes.resize(most_named);
    history.notes.push_back(fmt::format("{} more files cannot be read.", rest));
  }
  if (const std::int64_t kept_from = request.until - config.history.keep.count();
      request.since + store::seconds_per_day < kept_from)
    history.notes.push_back("What the checks found and cost before " + format_date(kept_from, "%Y-%m-%d") +
                            " may have been removed; see history.keep.");
  return history;
}

}  // namespace sanity::report::stats
