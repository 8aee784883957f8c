#include "prolog/epilog.hpp"

#include <syslog.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "core/catalogue/catalogue.hpp"
#include "core/protocol/plugin.hpp"
#include "engine/enforce.hpp"
#include "engine/keep.hpp"
#include "engine/node/passive.hpp"
#include "slurm/slurmd_environment.hpp"
#include "store/job_folder.hpp"
#include "store/job_records.hpp"
#include "store/state_dir.hpp"

namespace sanity::prolog {
namespace {

// The Epilog also runs where no prolog did, and after a requeue, when Slurm's restart count has moved on.
std::optional<Record> prolog_to_follow(const Config& config, std::uint32_t job) {
  auto records = store::JobRecords(config.state_dir).read_job(job).records;
  if (auto saved = store::saved_prolog_record(job)) records.push_back(std::move(*saved));
  std::erase_if(records, [](const Record& r) { return r.stage != Stage::prolog && r.stage != Stage::epilog; });
  const auto last =
      std::ranges::max_element(records, {}, [](const Record& r) { return std::pair(r.restart, r.stage); });
  if (last == records.end() || last->stage != Stage::prolog) return std::nullopt;
  return *last;
}

void look_after_job(std::uint32_t job) {
  const auto start = Clock::now();
  const Config config = store::with_sound_state_dir(store::load_job_config(job));
  alarm(static_cast<unsigned>(config.limits.prolog_budget.count()) + slurm::overrun_seconds);
  const auto prolog = prolog_to_follow(config, job);
  if (!prolog) return;

  std::vector<std::string> checks;
  for (const Measurement& earlier : prolog->measurements) {
    // A fault that ended the try has been acted on. What its other checks made the driver log has not.
    const bool known = prolog->action != JobAction::ran && is_failure(overall(judge({earlier}, config.thresholds)));
    if (find_check(earlier.check).kind == CheckKind::passive && earlier.outcome == Outcome::verified && !known)
      checks.push_back(earlier.check);
  }
  if (checks.empty()) return;
  Record record{.job = job,
                .restart = prolog->restart,
                .stage = Stage::epilog,
                .node = prolog->node,
                .time = std::time(nullptr),
                .user = prolog->user,
                .job_failed = store::has_failed_task(config, job)};
  record.measurements =
      engine::look({config, record.node, Stage::epilog, prolog->selection, {}, {}, prolog->measurements}, checks);
  record.findings = judge(record.measurements, config.thresholds);
  record.seconds = seconds_since(start);

  try {
    if (is_failure(overall(record.findings))) {
      alarm(slurm::enforcing_seconds);
      const Plan plan = make_plan(config, slurm::slurmd_request(), variable("SLURM_JOB_PARTITION"), record.restart);
      engine::enforce_after_job(config, plan, record);
    }
  } catch (const slurm::Error& error) {
    // The next job's prolog finds the same.
    syslog(LOG_ERR, "job %u left a fault behind, and Slurm could not be told: %s", job, error.what());
  }
  engine::keep(config, record);
}

}  // namespace

int run_epilog() {
  const std::uint32_t job = slurm::slurmd_number("SLURM_JOB_ID");
  if (job >= first_unallocated_job) return 0;
  alarm(slurm::overrun_seconds);
  look_after_job(job);
  store::retire_job_folder(job);
  return 0;
}

}  // namespace sanity::prolog
