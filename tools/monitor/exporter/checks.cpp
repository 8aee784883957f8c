#include <algorithm>
#include <cmath>
#include <ctime>
#include <deque>

#include "core/catalogue/catalogue.hpp"
#include "tools/monitor/exporter/job_verdicts.hpp"
#include "tools/monitor/exporter/record_watch.hpp"
#include "tools/monitor/exporter/sources.hpp"

namespace sanity::monitor {
namespace {

constexpr auto job_stages = std::to_array({Stage::prolog, Stage::gate, Stage::confirm, Stage::epilog});
constexpr std::int64_t run_shown_seconds = 300;
constexpr std::size_t most_runs_shown = 64;

template <Named Enum>
std::string word(Enum value) {
  return std::string(name_of(value));
}

// A confirmation is recorded on the job's first node, whichever it finds bad. A gate only accuses.
std::map<std::string, Verdict> culprits_of(const Record& record) {
  std::map<std::string, Verdict> culprits;
  for (const Finding& finding : record.findings) {
    const bool failed = finding.verdict == Verdict::slow || finding.verdict == Verdict::fault;
    if (!failed || finding.node.empty() || record.stage == Stage::gate) continue;
    Verdict& worst = culprits.try_emplace(finding.node, finding.verdict).first->second;
    worst = std::max(worst, finding.verdict);
  }
  return culprits;
}

class CheckCounts {
 public:
  explicit CheckCounts(const ExporterContext& context)
      : context_(context), watch_(context.config.state_dir), since_(std::time(nullptr)), verdicts_(since_) {
    // A counter that is born at 1 shows no increase.
    for (const Stage stage : job_stages) {
      for (std::size_t verdict = 0; verdict < names(Verdict()).size(); ++verdict) {
        runs_[{stage, static_cast<Verdict>(verdict)}] = 0;
      }
    }
  }

  void look(Metrics& metrics) {
    for (const Record& record : watch_.news(running_jobs(context_))) {
      if (record.stage == Stage::postmortem) verdicts_.take(record);
      // A postmortem and a daemon's look tell of a fault that an epilog reports too, and it would count twice.
      if (std::ranges::count(job_stages, record.stage) > 0) take(record);
    }
    while (!recent_.empty() &&
           (recent_.size() > most_runs_shown || recent_.front().end < std::time(nullptr) - run_shown_seconds)) {
      recent_.pop_front();
    }
    add_results(metrics);
    add_runs(metrics);
    verdicts_.add_to(metrics, std::time(nullptr));
  }

 private:
  struct Result {
    Stage stage;
    Verdict verdict;
    std::optional<double> figure;
    std::int64_t time;
  };
  struct StageRun {
    Labels labels;
    std::int64_t start;
    std::int64_t end;
  };
  // The check, whether it is only the word of a job's owner, and the device.
  using Subject = std::tuple<const Check*, bool, std::string>;

  // The owner's words must not become labels, or say anything of a device.
  const Check* check_of(const Record& record, const Finding& finding) const {
    const auto check = std::ranges::find(checks(), finding.check, &Check::name);
    if (check == checks().end() || (!finding.node.empty() && finding.node != context_.node)) return nullptr;
    // A confirmation repeats the gate's claims about the checks that root cannot run.
    if (record.stage == Stage::confirm && check->scope == Scope::owner) return nullptr;
    return record.stage != Stage::gate || (is_joint(finding.check) && finding.device.empty()) ? &*check : nullptr;
  }

  void take_results(const Record& record) {
    const bool claimed = record.stage == Stage::gate;
    std::map<Subject, Result> found;
    for (const Finding& finding : record.findings) {
      const Check* check = check_of(record, finding);
      if (!check) continue;
      // A passive check names a device only while something is wrong with it.
      std::erase_if(results_, [&](const auto& entry) {
        const auto& [earlier, earlier_claimed, device] = entry.first;
        return earlier == check && earlier_claimed == claimed && (check->kind == CheckKind::passive || device.empty());
      });
      const Result result{record.stage, finding.verdict, finding.value, record.time};
      Result& worst = found.try_emplace({check, claimed, finding.device}, result).first->second;
      if (result.verdict > worst.verdict) worst = result;
    }
    for (const auto& [subject, result] : found) results_.insert_or_assign(subject, result);
  }

  void take(const Record& record) {
    if (record.findings.empty()) return;
    take_results(record);
    std::map<std::string, double> seconds;
    for (const Measurement& measurement : record.measurements) {
      seconds[measurement.check] = std::max(seconds[measurement.check], measurement.seconds);
    }
    seconds.merge(check_seconds_);
    check_seconds_ = std::move(seconds);
    stage_seconds_[record.stage] = record.seconds;

    const Verdict verdict = overall(record.findings);
    const std::int64_t end = record.time + std::llround(record.seconds);
    if (end >= since_) ++runs_[{record.stage, verdict}];
    const auto show = [&](const std::string& node, Verdict shown, bool blamed) {
      const Labels run = {{"node", node},
                          {"stage", word(record.stage)},
                          {"verdict", word(shown)},
                          {"slurm_job", std::to_string(record.job)},
                          {"restart", std::to_string(record.restart)},
                          {"blamed", blamed ? "yes" : ""}};
      std::erase_if(recent_, [&](const auto& earlier) { return earlier.labels == run; });
      recent_.push_back({run, record.time, end});
    };
    const auto culprits = culprits_of(record);
    for (const auto& [node, worst] : culprits) show(node, worst, true);
    if (culprits.empty()) show(context_.node, verdict, false);
  }

  void add_results(Metrics& metrics) const {
    for (const auto& [subject, result] : results_) {
      const auto& [check, claimed, device] = subject;
      const Labels whose = {{"check", std::string(check->name)}, {"device", device}, {"stage", word(result.stage)}};
      const auto labels = [&whose](const char* name, std::string value) {
        Labels all = whose;
        all.push_back({name, std::move(value)});
        return all;
      };
      metrics.add({"sanity_check_verdict_info", "The latest verdict of a check on a device."}, 1,
                  labels("verdict", word(result.verdict)));
      metrics.add({"sanity_check_timestamp_seconds", "When that verdict was reached."},
                  static_cast<double>(result.time), whose);
      if (result.figure) {
        metrics.add({"sanity_check_figure", "The figure that was judged."}, *result.figure,
                    labels("unit", std::string(check->figure.unit)));
      }
    }
    for (const auto& [check, seconds] : check_seconds_) {
      metrics.add({"sanity_check_duration_seconds", "How long the check last took, on its slowest device."}, seconds,
                  {{"check", check}});
    }
  }

  void add_runs(Metrics& metrics) const {
    for (const auto& [stage, seconds] : stage_seconds_) {
      metrics.add({"sanity_stage_duration_seconds", "How long the stage last took."}, seconds,
                  {{"stage", word(stage)}});
    }
    for (const auto& [kind, count] : runs_) {
      metrics.add({"sanity_stage_runs_total", "Stages that ran checks, by their worst verdict."}, count,
                  {{"stage", word(kind.first)}, {"verdict", word(kind.second)}});
    }
    for (const StageRun& run : recent_) {
      metrics.add({"sanity_stage_start_timestamp_seconds", "The start of each stage that ended in the last 5 minutes."},
                  static_cast<double>(run.start), run.labels);
    }
  }

  const ExporterContext& context_;
  RecordWatch watch_;
  std::int64_t since_;
  JobVerdicts verdicts_;
  std::map<Subject, Result> results_;
  std::map<std::string, double> check_seconds_;
  std::map<Stage, double> stage_seconds_;
  std::map<std::pair<Stage, Verdict>, double> runs_;
  std::deque<StageRun> recent_;
};

}  // namespace

Source check_source(const ExporterContext& context) {
  return std::bind_front(&CheckCounts::look, std::make_shared<CheckCounts>(context));
}

}  // namespace sanity::monitor
