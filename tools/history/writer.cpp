// Takes one record on standard input into the node's history, and publishes what the fleet should know of it.
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include <functional>
#include <iostream>

#include "base/file_lock.hpp"
#include "base/log.hpp"
#include "base/process.hpp"
#include "store/fleet_digests.hpp"
#include "store/folders.hpp"
#include "store/history/history.hpp"
#include "store/incidents.hpp"
#include "store/job_folder.hpp"
#include "store/outbox.hpp"
#include "store/server.hpp"

namespace sanity::history {
namespace {

// A file system that hangs must not gather processes.
constexpr auto lifetime = 120s;

class HistoryWriter {
 public:
  HistoryWriter(Config config, Record record) : config_(std::move(config)), record_(std::move(record)) {}

  // Whether all went well. No step's failure prevents the next.
  bool run() {
    const bool shares = !config_.shared_dir.empty();
    for (const store::NodeIncident& incident : shares ? store::incidents_in(record_) : store::NodeIncidents()) {
      has_news_ = true;
      attempt([&] { outbox_.post([&](const fs::path& root) { file_and_prune(root, incident); }); });
    }
    if (shares) attempt([&] { post_undrained_exposures(); });
    if (is_own() && !is_only_an_event()) attempt([&] { remember(); });
    const bool urgent = has_news_ || is_retest();
    if (shares && (urgent || !outbox_.is_empty()))
      attempt([&] { outbox_.deliver(urgent ? 10s : 0s, [&] { visit_shared_dir(); }); });
    return sound_;
  }

 private:
  std::int64_t trusted_now() const { return store::history_time(config_, record_.time); }
  bool is_retest() const { return record_.stage == Stage::sweep || record_.stage == Stage::retest; }
  bool is_own() const { return !spans_job(record_.stage); }
  // A resume or a remedy may come with no checks, and must not count as one more job or look.
  bool is_only_an_event() const {
    return record_.findings.empty() && !record_.repaired && (record_.resumed || record_.remedy != Remedy::none);
  }

  fs::path shared_folder() const { return store::node_folder(config_.shared_dir, record_.node); }

  bool attempt(const std::function<void()>& step) {
    try {
      step();
      return true;
    } catch (const std::exception& error) {
      syslog(LOG_ERR, "history: %s", printable(error.what(), 600).c_str());
      sound_ = false;
      return false;
    }
  }

  void file_and_prune(const fs::path& root, const store::NodeIncident& incident) const {
    store::file_incident(root, incident);
    store::prune_incidents(store::node_folder(root, incident.node), config_.history, trusted_now());
  }

  // In a retest, or on a node that is out of service already, a wrong result makes no incident.
  void post_undrained_exposures() {
    std::map<std::string, Exposures> by_node;
    for (const Exposure& exposure : record_.exposures) {
      const auto has_it = [&](const Names& nodes) { return std::ranges::count(nodes, exposure.node) > 0; };
      if (!exposure.jobs.empty() && !has_it(record_.drained) && !has_it(record_.spared) && !has_it(record_.would_drain))
        by_node[exposure.node].push_back(exposure);
    }
    for (const auto& of_node : by_node) {
      has_news_ = true;
      outbox_.post([&](const fs::path& root) {
        store::write_exposures(store::node_folder(root, of_node.first), of_node.second);
      });
    }
  }

  void remember() {
    store::require_guarded(config_.state_dir);
    const FileLock lock(config_.state_dir / "history.lock", 60s);
    if (!lock.held()) throw std::runtime_error("another writer has held history.lock for a minute");
    Record own = record_;
    std::erase_if(own.measurements, [&](const Measurement& measurement) { return measurement.node != own.node; });
    std::erase_if(own.findings,
                  [&](const Finding& finding) { return !finding.node.empty() && finding.node != own.node; });
    const std::string driver = store::gpu_driver(own.measurements, config_.sysroot);

    store::Baselines baselines;
    attempt([&] {
      const store::Baselines before = store::read_baselines(config_.state_dir);
      baselines = store::learn(before, own, driver, trusted_now() - config_.history.keep.count());
      if (baselines != before) store::write_baselines(config_.state_dir, baselines);
    });

    attempt([&] {
      const store::PassedTests before = store::read_coverage(config_.state_dir);
      coverage_ = store::count_passes(before, own, trusted_now() - config_.history.keep.count());
      if (coverage_ != before) store::write_coverage(config_.state_dir, coverage_);
    });

    const fs::path file = config_.state_dir / "history.db";
    try {
      enter(file, own, driver, baselines);
    } catch (const store::CorruptDatabase& error) {
      syslog(LOG_WARNING, "history: %s; it is set aside as history.db.corrupt", error.what());
      fs::remove(file.string() + "-journal");
      fs::rename(file, file.string() + ".corrupt");
      enter(file, own, driver, baselines);
    }
  }

  void enter(const fs::path& file, const Record& own, const std::string& driver, const store::Baselines& baselines) {
    open_private(file);
    store::History history(file, config_);
    history.add(own, driver, trusted_now());
    if (config_.shared_dir.empty() || !history.is_due(own.time)) return;
    const fs::path folder = store::node_folder(outbox_.folder(), own.node);
    const store::Profile profile = history.profile(baselines, own.time);
    store::Timeline timeline = history.timeline(baselines, own.time);
    timeline.coverage = coverage_;
    store::write_history(folder, profile, timeline);
    const bool votes = std::ranges::any_of(baselines, [](const store::Baseline& kept) { return !kept.digest.empty(); });
    if (votes || own.repaired) store::write_ballot(folder, store::ballot_of(profile, baselines), own.time);
    history.mark_published(own.time);
    has_news_ = true;
  }

  void visit_shared_dir() {
    attempt([&] { note_clearance(); });
    if (!has_news_ || !is_own()) return;
    // Also on a node that has no vote, since its GPU may be wrong from the first run.
    attempt([&] { store::refresh_fleet_digests(config_, record_.time); });
    // Long before any fault, since a node that has died cannot be asked.
    if (!is_only_an_event())
      attempt([&] { store::publish_server(shared_folder(), store::identify_server(config_.sysroot)); });
  }

  void note_clearance() const {
    if (!is_retest()) return;
    std::vector<std::string> unreadable;
    const std::int64_t from = record_.time - config_.history.offender_window.count();
    const auto earlier = store::read_current_incidents(shared_folder(), from, unreadable);
    if (const auto cleared = store::clearance(record_, earlier)) file_and_prune(config_.shared_dir, *cleared);
  }

  Config config_;
  Record record_;
  store::Outbox outbox_{config_};
  store::PassedTests coverage_;
  bool has_news_ = false;
  bool sound_ = true;
};

}  // namespace
}  // namespace sanity::history

int main() {
  sanity::open_log("sanity-check", LOG_PID | LOG_PERROR);
  umask(022);
  sanity::end_process_after(sanity::history::lifetime);
  try {
    std::ios::sync_with_stdio(false);
    std::string line;
    std::getline(std::cin, line);
    sanity::Record record = sanity::decode_record(line);
    if (record.stage == sanity::Stage::gate) return 0;
    sanity::Config config = sanity::store::JobFolder(record.job).config();
    return sanity::history::HistoryWriter(std::move(config), std::move(record)).run() ? 0 : 1;
  } catch (const std::exception& error) {
    syslog(LOG_ERR, "history: %s", sanity::printable(error.what(), 600).c_str());
    return 2;
  }
}
