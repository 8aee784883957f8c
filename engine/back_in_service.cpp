#include "engine/back_in_service.hpp"

#include <syslog.h>

#include <thread>

#include "base/file_lock.hpp"
#include "base/files.hpp"
#include "base/process.hpp"
#include "base/system_files.hpp"
#include "engine/keep.hpp"
#include "slurm/client.hpp"
#include "store/open_drain.hpp"

namespace sanity::engine {

bool is_back_in_service(const Config& config, const std::string& node) {
  try {
    const NodeStates states = slurm::Client(config).node_states(node);
    return states.contains(node) && !states.at(node).out_of_service;
  } catch (const slurm::Error&) {
    return false;
  }
}

std::optional<Record> record_of_plain_resume(const Config& config, const std::string& node, std::int64_t time,
                                             std::chrono::seconds patience, const std::function<bool()>& confirms) {
  // A shared_dir that hangs must not gather a process for each job.
  const FileLock turn(config.run_dir / "resumed.lock", 0s);
  if (!turn.held()) return std::nullopt;
  const auto drained_at = store::open_drain_time(config, node, time);
  const fs::path last_ended = config.run_dir / "resumed";
  if (!drained_at || number_in(last_ended) == drained_at || (confirms && !confirms())) return std::nullopt;
  for (const auto deadline = Clock::now() + patience; Clock::now() < deadline;) {
    std::this_thread::sleep_for(500ms);
    if (store::open_drain_time(config, node, time) != drained_at) return std::nullopt;
  }
  replace_file(last_ended, std::to_string(*drained_at), false);
  // The stage that found the node in service may drain it again, and within one second a resume counts as the later.
  return Record{.stage = Stage::sweep, .node = node, .time = time - 1, .resumed = true, .by = "scontrol"};
}

void note_in_service(const Config& config, const std::string& node, std::int64_t time,
                     const std::function<bool()>& confirms) {
  if (config.shared_dir.empty()) return;
  const auto note = [&] {
    const auto record = record_of_plain_resume(config, node, time, 10s, confirms);
    if (!record) return;
    syslog(LOG_NOTICE, "%s is in service again, and was not resumed by us", node.c_str());
    keep(config, *record);
  };
  detach(note, 0ms, 1min);
}

void note_in_service(const Config& config, const Record& prolog) {
  // Another job may have had the node drained between that choice and the prolog's start.
  constexpr std::int64_t launch_seconds = 2;
  // Or long before it, behind a slow Prolog of the site's. Only a node that was in service can be drained anew.
  note_in_service(config, prolog.node, prolog.time - launch_seconds,
                  [&] { return !prolog.drained.empty() || is_back_in_service(config, prolog.node); });
}

}  // namespace sanity::engine
