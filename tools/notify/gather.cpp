#include "tools/notify/gather.hpp"

#include <syslog.h>

#include <algorithm>
#include <future>
#include <thread>

#include <fmt/format.h>

#include "slurm/client.hpp"
#include "store/brake_switch.hpp"
#include "store/drain_log.hpp"
#include "store/job_records.hpp"
#include "tools/notify/claims.hpp"
#include "tools/notify/election.hpp"

namespace sanity::notify {
namespace {

constexpr auto shared_dir_patience = 20s;

// Throws what the work throws, or if it hangs.
template <typename Work>
auto in_shared_dir(Work work) {
  std::packaged_task task(std::move(work));
  auto result = task.get_future();
  std::thread(std::move(task)).detach();
  if (result.wait_for(shared_dir_patience) != std::future_status::ready) {
    throw std::runtime_error("shared_dir does not answer");
  }
  return result.get();
}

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
std::optional<Incident> claim_in_shared_dir(const fs::path& shared_dir, const Record& own) {
  const Claims claims(shared_dir);
  const store::JobRecords store(shared_dir);
  std::set<std::string> nodes = nodes_with_records(store, own);
  Incident incident = incident_of(own);
  for (int number = 1;; ++number) {
    const std::string name = claim_name(own, "message", std::to_string(number));
    if (claims.take(name, join(nodes, " "))) break;
    for (const std::string& node : split(claims.read(name).value_or(""), " ")) nodes.erase(node);
    if (!nodes.contains(own.node)) return std::nullopt;
  }
  for (const std::string& node : nodes) {
    const auto record = node == own.node ? own : store.read(own.job, own.restart, own.stage, node);
    if (record) add_failure(incident, *record);
    add_streak(incident, node, claims.read(claim_name(own, "streak", node)).value_or(""));
  }
  const bool failed = incident.events.contains(Event::failed);
  incident.follow_up = failed && !claims.take(claim_name(own, "failure", "told"));
  // Another node of a failure that was told is no news, unless something was done about it.
  const bool acted = !incident.drained.empty() || !incident.spared.empty();
  if (incident.follow_up && !acted && !incident.events.contains(Event::inconclusive)) return std::nullopt;
  return incident;
}

std::optional<Incident> alone(const Record& record, const std::string& streak) {
  Incident incident = incident_of(record);
  add_failure(incident, record);
  add_streak(incident, record.node, streak);
  return incident;
}

std::optional<Incident> elect_through_slurm(const Config& config, const Record& record, const std::string& streak) {
  std::optional<Incident> incident = alone(record, streak);
  if (!has_failed(record)) return incident;
  try {
    const slurm::Client slurm(config);
    const bool elected = record.drained.empty()
                             ? is_first_in_restart_log(*incident, record, slurm.job(record.job).restart_log)
                             : is_first_drained(*incident, record, slurm.all_node_states());
    // Whoever was elected knows neither of this node's streak nor that the brake spared it.
    if (!elected && streak.empty() && record.spared.empty()) return std::nullopt;
  } catch (const slurm::Error& error) {
    syslog(LOG_WARNING, "job %u: other nodes may notify too: %s", record.job, error.what());
  }
  return incident;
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

bool is_new_trip(const Config& config, bool shared, std::int64_t time) {
  try {
    return in_shared_dir([root = shared ? config.shared_dir : config.state_dir,
                          name = name_of_trip(config, shared, time)] { return Claims(root).take(name); });
  } catch (const std::exception& error) {
    syslog(LOG_WARNING, "the brake may be told of again: %s", error.what());
    return true;
  }
}

}  // namespace

std::optional<Incident> gather_incident(const Config& config, const Record& record, const std::string& streak,
                                        std::chrono::milliseconds wait) {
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
  if (one_of_many) std::this_thread::sleep_for(wait);

  std::optional<Incident> incident = alone(record, streak);
  if_shared([&] {
    incident = in_shared_dir([root = config.shared_dir, record] { return claim_in_shared_dir(root, record); });
  });
  if (one_of_many && !shared) incident = elect_through_slurm(config, record, streak);
  if (incident && !incident->spared.empty() && is_new_trip(config, shared, record.time)) {
    incident->events.insert(Event::brake);
  }
  return incident;
}

}  // namespace sanity::notify
