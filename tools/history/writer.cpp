// Takes one record on standard input into the node's history, and publishes what the fleet should know of it.
// All that is bound for shared_dir waits in state_dir/outbox, so that a later archivist delivers what this one cannot.
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <iostream>

#include "base/file_lock.hpp"
#include "base/files.hpp"
#include "base/process.hpp"
#include "store/history/history.hpp"
#include "store/incidents.hpp"
#include "store/job_folder.hpp"

namespace sanity::history {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

// A file system that hangs must not gather processes.
constexpr auto lifetime = 120s;

class HistoryWriter {
 public:
  HistoryWriter(Config config, Record record) : config_(std::move(config)), record_(std::move(record)) {}

  // Whether all went well. No step's failure prevents the next.
  bool run() {
    const bool shares = !config_.shared_dir.empty();
    for (store::NodeIncident& incident : shares ? store::incidents_in(record_) : store::NodeIncidents()) {
      has_news_ = true;
      if (!attempt([&] { file_and_prune(outbox(), incident); })) unposted_.push_back(std::move(incident));
    }
    if (is_own()) attempt([&] { remember(); });
    if (shares) attempt([&] { publish(); });
    return sound_;
  }

 private:
  fs::path outbox() const { return config_.state_dir / "outbox"; }
  FileLock local_lock() const { return {config_.state_dir / "history.lock", 60s}; }
  bool is_retest() const { return record_.stage == Stage::sweep || record_.stage == Stage::retest; }
  bool is_own() const { return is_retest() || record_.stage == Stage::prolog || record_.stage == Stage::epilog; }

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
    store::prune_incidents(store::node_folder(root, incident.node), config_.history, record_.time);
  }

  void remember() {
    const FileLock lock = local_lock();
    if (!lock.held()) throw std::runtime_error("another archivist has held history.lock for a minute");
    Record own = record_;
    std::erase_if(own.measurements, [&](const Measurement& measurement) { return measurement.node != own.node; });
    std::erase_if(own.findings,
                  [&](const Finding& finding) { return !finding.node.empty() && finding.node != own.node; });
    const std::string driver = store::gpu_driver(own.measurements, config_.sysroot);

    store::Baselines baselines;
    attempt([&] {
      const store::Baselines before = store::read_baselines(config_.state_dir);
      baselines = store::learn(before, own, driver, config_.history.keep);
      if (baselines != before) store::write_baselines(config_.state_dir, baselines);
    });

    const fs::path file = config_.state_dir / "history.db";
    try {
      history(file, own, driver, baselines);
    } catch (const store::CorruptDatabase& error) {
      syslog(LOG_WARNING, "history: %s; it is set aside as history.db.corrupt", error.what());
      fs::remove(file.string() + "-journal");
      fs::rename(file, file.string() + ".corrupt");
      history(file, own, driver, baselines);
    }
  }

  void history(const fs::path& file, const Record& own, const std::string& driver, const store::Baselines& baselines) {
    open_private(file);
    store::History history(file, config_);
    history.add(own, driver);
    if (config_.shared_dir.empty() || !history.is_due(own.time)) return;
    store::write_history(store::node_folder(outbox(), own.node), history.profile(baselines, own.time),
                         history.timeline(baselines, own.time));
    history.mark_published(own.time);
    has_news_ = true;
  }

  std::vector<fs::path> waiting_files() const {
    std::vector<fs::path> files;
    std::error_code missing;
    for (const auto& entry : fs::recursive_directory_iterator(outbox(), missing)) {
      if (entry.path().extension() == ".json") files.push_back(entry.path());
    }
    return files;
  }

  void deliver(const fs::path& file) const {
    const std::string text = read_file(file);
    const fs::path folder = store::node_folder(config_.shared_dir, file.parent_path().filename());
    replace_file(folder / file.filename(), trim(text));
    store::prune_incidents(folder, config_.history, record_.time);
    // A newer profile may have taken its place meanwhile.
    const FileLock lock = local_lock();
    if (lock.held() && read_file(file) == text) fs::remove(file);
  }

  void publish() {
    if (!has_news_ && !is_retest() && waiting_files().empty()) return;
    // A full local disk must not lose a drain's evidence.
    for (const store::NodeIncident& incident : unposted_) {
      require_guarded(config_.shared_dir);
      attempt([&] { file_and_prune(config_.shared_dir, incident); });
    }
    // Only one archivist at a time risks hanging in shared_dir.
    const FileLock turn(config_.state_dir / "outbox.lock", has_news_ || is_retest() ? 10s : 0s);
    if (!turn.held()) return;
    require_guarded(config_.shared_dir);
    for (const fs::path& file : waiting_files()) attempt([&] { deliver(file); });
    if (!is_retest()) return;
    std::vector<std::string> unreadable;
    if (const auto cleared = store::clearance(
            record_, store::read_incidents(store::node_folder(config_.shared_dir, record_.node), unreadable)))
      file_and_prune(config_.shared_dir, *cleared);
  }

  Config config_;
  Record record_;
  store::NodeIncidents unposted_;
  bool has_news_ = false;
  bool sound_ = true;
};

}  // namespace
}  // namespace sanity::history

int main() {
  openlog("sanity-check", LOG_PID | LOG_PERROR, LOG_DAEMON);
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
