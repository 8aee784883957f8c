#include "tools/notify/gather.hpp"

#include <syslog.h>

#include <algorithm>
#include <thread>

#include <fmt/format.h>

#include "base/log.hpp"
#include "slurm/client.hpp"
#include "store/brake_switch.hpp"
#include "store/drain_log.hpp"
#include "store/job_records.hpp"
#include "tools/notify/claims.hpp"
#include "tools/notify/election.hpp"
#include "tools/notify/shared_dir.hpp"

namespace sanity::notify {
namespace {

std::string claim_name(const Record& record, std::string_view kind, const std::string& which) {
  return fmt::format("{}.{}.{}.{}.{}", record.job, record.restart, name_of(record.stage), kind, which);
}

// By the files' names: when a thousand nodes fail alike, only one of them should read a thousand records.
std::set<std::string> nodes_with_records(const store::JobRecords& store, const Record& own) {
  const std::string prefix = fmt::format("{}.{}.", own.restart, name_of(own.stage));
  std::set<std::string> nodes = {own.node};
  std::error_code none;
  for (const auto& entry : fs::directory_iterator(store.folder_of(own.job), none)) {
    const std::string stem = entry.path().stem();
    if (entry.path().extension() == ".json" && stem.starts_with(prefix)) nodes.insert(stem.substr(prefix.size()));
  }
  return nodes;
}

// Each message is a claim that lists the nodes that it covers, so a node that comes late knows that it was left out.
Gathered claim_in_shared_dir(const fs::path& shared_dir, const Record& own) {
  const Claims claims(shared_dir);
  const store::JobRecords store(shared_dir);
  std::set<std::string> nodes = nodes_with_records(store, own);
  Incident incident = incident_of(own);
  for (int number = 1;; ++number) {
    const std::string name = claim_name(own, "message", std::to_string(number));
    if (claims.take(name, join(nodes, " "))) break;
    for (const std::string& node : split(claims.read(name).value_or(""), " ")) nodes.erase(node);
    if (!nodes.contains(own.node)) return {};
    incident.key = fmt::format("{}.{}", key_of(own), number + 1);
  }
  for (const std::string& node : nodes) {
    const auto record = node == own.node ? own : store.read(own.job, own.restart, own.stage, node);
    if (record) add_failure(incident, *record);
    add_streak(incident, node, claims.read(claim_name(own, "streak", node)).value_or(""), record && is_drill(*record));
  }
  const bool failed = incident.events.contains(Event::failed);
  incident.follow_up = failed && !claims.take(claim_name(own, "failure", "told"));
  // Another node of a failure that was told is no news, unless something was done about it.
  const bool acted = !incident.drained.empty() || !incident.spared.empty();
  if (incident.follow_up && !acted && !incident.events.contains(Event::inconclusive)) return {.left_out = true};
  return {incident};
}

std::optional<Incident> alone(const Record& record, const std::string& streak) {
  Incident incident = incident_of(record);
  add_failure(incident, record);
  add_streak(incident, record.node, streak, is_drill(record));
  return incident;
}

// The others leave it to the node that is elected, even if its own fault is known. It cannot see what they know, so
// it tells of each at most once a day.
bool names_others_anew(const Config& config, const Incident& incident, const std::string& own) {
  bool anew = false;
  const auto claim = [&] {
    const Claims claims(config.state_dir);
    for (const std::string& node : incident.nodes) anew = (node != own && claims.take("beside." + node)) || anew;
  };
  return !or_log(claim) || anew;
}

std::optional<Incident> elect_through_slurm(const Config& config, const Record& record, const News& news) {
  std::optional<Incident> incident = alone(record, news.streak);
  // Nodes that speak for themselves of one failure share a key, unless they have something of their own to say.
  if (!record.drained.empty() || !record.spared.empty() || !news.streak.empty()) incident->key += "." + record.node;
  if (!has_failed(record)) return incident;
  bool elected = true;
  try {
    const slurm::Client slurm(config);
    elected = record.drained.empty() ? is_first_in_restart_log(*incident, record, slurm.job(record.job).restart_log)
                                     : is_first_drained(*incident, record, slurm.all_node_states());
  } catch (const slurm::Error& error) {
    syslog(LOG_WARNING, "job %u: other nodes may notify too: %s", record.job, error.what());
  }
  // Whoever was elected knows neither of this node's streak nor that the brake spared it.
  const bool for_others = elected && names_others_anew(config, *incident, record.node);
  const bool for_itself = !news.streak.empty() || (news.failure && (elected || !record.spared.empty()));
  return for_others || for_itself ? incident : std::nullopt;
}

// 0 if there is no log, or it has no drain within the brake's window.
std::time_t latest_logged_drain(const Config& config, std::int64_t now) {
  std::time_t latest = 0;
  for (const LoggedDrain& drain : in_shared_dir([root = config.shared_dir] { return store::DrainLog(root).read(); })) {
    if (is_in_window(config.brake, drain.time, now, 0)) latest = std::max(latest, drain.time);
  }
  return latest;
}

// Nothing is drained while the brake is tripped, so our latest drain names the trip.
std::string name_of_trip(const Config& config, bool shared, std::int64_t time) {
  // The log spares the controller a table of all nodes for each job that fails.
  if (const std::time_t logged = shared ? latest_logged_drain(config, time) : 0; logged != 0)
    return fmt::format("brake.{}", logged);
  try {
    std::time_t latest = store::read_brake_switch(config.state_dir).value_or(BrakeSwitch()).released_at;
    for (const auto& [node, state] : slurm::Client(config).all_node_states()) {
      if (state.our_drain()) latest = std::max(latest, state.since);
    }
    return fmt::format("brake.{}", latest);
  } catch (const slurm::Error&) {
    return fmt::format("brake.window.{}", time / std::max<std::int64_t>(1, config.brake.window.count()));
  }
}

// Its name, if nobody has told of it.
std::optional<std::string> new_trip(const Config& config, bool shared, std::int64_t time) {
  std::string name = fmt::format("brake.{}", time);
  try {
    name = name_of_trip(config, shared, time);
    if (!in_shared_dir(
            [root = shared ? config.shared_dir : config.state_dir, name] { return Claims(root).take(name); }))
      return std::nullopt;
  } catch (const std::exception& error) {
    syslog(LOG_WARNING, "the brake may be told of again: %s", error.what());
  }
  return name;
}

// The brake may trip over a node whose fault is known.
void add_trip(const Config& config, bool shared, const Record& record, std::optional<Incident>& incident) {
  if (incident ? incident->spared.empty() : record.spared.empty()) return;
  const auto trip = new_trip(config, shared, record.time);
  if (!trip) return;
  if (!incident) {
    incident = alone(record, "");
    incident->key = *trip;
  }
  incident->events.insert(Event::brake);
}

}  // namespace

Gathered gather_incident(const Config& config, const Record& record, const News& news, std::chrono::milliseconds wait) {
  const std::string& streak = news.streak;
  const bool has_news = news.failure || !streak.empty();
  const bool one_of_many = record.job != 0 && !spans_job(record.stage);
  bool shared = !config.shared_dir.empty();
  const auto if_shared = [&](const auto& work) {
    try {
      if (shared && one_of_many) work();
    } catch (const std::exception& error) {
      syslog(LOG_WARNING, "job %u: notifying without shared_dir: %s", record.job, error.what());
      shared = false;
    }
  };
  if (!streak.empty()) {
    if_shared([&] {
      in_shared_dir([root = config.shared_dir, name = claim_name(record, "streak", record.node), streak] {
        return Claims(root).take(name, streak);
      });
    });
  }
  Gathered gathered;
  if (has_news) {
    if (one_of_many) std::this_thread::sleep_for(wait);
    gathered.incident = alone(record, streak);
    if_shared([&] {
      gathered = in_shared_dir([root = config.shared_dir, record] { return claim_in_shared_dir(root, record); });
    });
  }
  // Only a try that was ended has an entry in the restart log.
  if (one_of_many && !shared && (has_news || record.action != JobAction::ran)) {
    if (!has_news) std::this_thread::sleep_for(wait);
    gathered.incident = elect_through_slurm(config, record, news);
  }
  // Where another node tells of this one, it also tells of the trip.
  if (gathered.incident || !news.failure) add_trip(config, shared, record, gathered.incident);
  return gathered;
}

}  // namespace sanity::notify
