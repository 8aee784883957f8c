#include "engine/ledger.hpp"

#include <set>

#include "store/incidents.hpp"
#include "store/job_records.hpp"
#include "store/ledger.hpp"
#include "store/outbox.hpp"

namespace sanity::engine {
namespace {

std::int64_t gpus_held_in(const Record& prolog) {
  if (!is_gpu(prolog.selection.kind)) return 0;
  if (!prolog.selection.ids.empty()) return std::ssize(prolog.selection.ids);
  std::set<std::string> measured;
  for (const Measurement& measurement : prolog.measurements) {
    if (is_gpu(measurement.device.kind)) measured.insert(measurement.device.label);
    for (const Reading& reading : measurement.readings) {
      if (measurement.check == "gpu" && reading.facts.contains("uuid")) measured.insert(reading.subject);
    }
  }
  measured.erase("");
  return std::ssize(measured);
}

store::JobExtent extent_of(const Config& config, const Record& record, const std::optional<store::RunningJob>& here) {
  const std::optional<Record> prolog =
      record.stage == Stage::prolog
          ? record
          : store::JobRecords(config.state_dir)
                .read(record.job, record.restart, Stage::prolog, here ? here->node : record.node);
  return {.began = prolog ? prolog->time : 0,
          .nodes = std::max<std::int64_t>(1, here ? std::ssize(here->nodes()) : 0),
          .gpus_per_node = prolog ? gpus_held_in(*prolog) : 0};
}

}  // namespace

std::optional<store::RunningJob> job_for_ledger(const Config& config, const Record& record) {
  const bool needed = record.stage == Stage::gate || spans_job(record.stage) || store::struck_try_in(record, {});
  if (config.shared_dir.empty() || record.job == 0 || !needed) return std::nullopt;
  const store::RunningJobs running(config);
  const auto here = running.find(record.job);
  return here ? here : running.find_interrupted(record.job);
}

void add_to_ledger(const Config& config, const Record& record, const std::optional<store::RunningJob>& here) {
  Record own = record;
  if (here) own.node = here->node;
  if (!store::enter_in_ledger(config, own, extent_of(config, record, here))) return;
  store::Outbox(config).deliver(5s, [&] {
    store::prune_ledger(store::node_folder(config.shared_dir, own.node),
                        store::history_time(config, std::time(nullptr)) - config.history.keep.count());
  });
}

}  // namespace sanity::engine
