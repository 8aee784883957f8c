// A period's failures, outages and lost time. A figure that is not known is NaN.
// The checks' cost leaves out sweeps, retests and certify, which hold up no job. Their saving is a low estimate: each
// moved try counts as one interruption, though a slow GPU would have slowed a whole run.
#pragma once

#include "report/stats/sources.hpp"

namespace sanity::report::stats {

struct SourcesRead {
  bool history = false;
  bool slurm = false;
  bool accounted_jobs = false;
  bool accounted_outages = false;
};

struct ChecksBalance {
  HeldHours saved;
  HeldHours cost;
  HeldHours before_jobs;
  HeldHours after_jobs;
  double cost_percent = NAN;
};

struct FailureCounts {
  int count = 0;
  int nodes = 0;
  double hours_between = NAN;
  double per_1000_node_days = NAN;
  int drills = 0;
  int would_be_drains = 0;
  int not_ready = 0;
};

struct CauseCount {
  std::string cause;
  std::string check;
  int failures = 0;
  int nodes = 0;
  double node_hours_out = 0;
  std::string example;
};

struct TimeOut {
  HeldHours hardware;
  HeldHours not_ready;
  HeldHours drills;
  HeldHours others;
  HeldHours total;
  double availability_percent = NAN;
};

struct RepairTimes {
  int count = 0;
  int by_remedy = 0;
  double median_hours = NAN;
  double mean_hours = NAN;
  double p90_hours = NAN;
  double longest_hours = NAN;
  int open = 0;
  int unknown_end = 0;
};

struct MovedJobs {
  int jobs = 0;
  int tries = 0;
  int requeued = 0;
  int with_spare = 0;
  int stopped = 0;
  int drills = 0;
};

struct InterruptedJobs {
  int tries = 0;
  int restarted = 0;
  int drills = 0;
};

struct HardwareLoss {
  HeldHours out_of_service;
  HeldHours work;
  HeldHours total;
};

struct JobTotals {
  std::int64_t tries = 0;
  HeldHours time;
  double effective_percent = NAN;
};

struct JobSizeClass {
  std::int64_t least_nodes = 0;
  std::int64_t most_nodes = 0;
  std::int64_t tries = 0;
  double run_hours = 0;
  int interruptions = 0;
  double hours_between = NAN;
  double expected_hours_between = NAN;
};

struct FailingNode {
  std::string node;
  int failures = 0;
  double node_hours_out = 0;
  std::int64_t last_failure = 0;
  std::string last_cause;
  bool out_now = false;
};

struct TimeSlice {
  std::int64_t start = 0;
  std::int64_t end = 0;
  int failures = 0;
  double node_hours_out = 0;
};

struct ListedFailure {
  std::string node;
  std::int64_t time = 0;
  std::string cause;
  std::string check;
  std::string summary;
  bool drill = false;
  double hours_out = 0;
  bool out_now = false;
};

struct StatsReport {
  std::int64_t since = 0;
  std::int64_t until = 0;
  std::int64_t first_record = 0;  // `since`, unless nothing is on file from before a later time
  std::int64_t nodes = 0;
  std::optional<std::int64_t> gpus;
  bool counts_drills = false;
  std::int64_t checkpoint_interval_seconds = 0;
  std::int64_t restart_seconds = 0;
  bool in_gpu_hours = true;  // headlines and percentages are in node-hours where no job had a GPU
  SourcesRead sources;
  ChecksBalance checks;
  FailureCounts failures;
  std::vector<CauseCount> causes;
  TimeOut out_of_service;
  RepairTimes repair;
  MovedJobs moved;
  InterruptedJobs interrupted;
  HardwareLoss lost_to_hardware;
  std::optional<JobTotals> jobs;
  std::vector<JobSizeClass> job_sizes;
  std::vector<FailingNode> worst_nodes;
  std::vector<TimeSlice> timeline;
  std::vector<ListedFailure> failure_list;
  std::map<std::string, std::string> estimates;  // the assumption, by the path in the JSON of a figure or a group
  Lines notes;

  double in_unit(const HeldHours& hours) const { return in_gpu_hours ? hours.gpu_hours : hours.node_hours; }
  // The assumptions behind the figure at that path; empty if it is measured.
  std::string assumption_of(std::string_view path) const;
};

StatsReport make_stats(StatsSources sources, const StatsRequest& request);

// "90 s", "35 min", "4.5 h", "12 days"
std::string length_in_words(double seconds);

std::string stats_text(const StatsReport& report);
std::string stats_json(const StatsReport& report);
std::string stats_csv(const StatsReport& report);
std::string stats_page(const StatsReport& report);

}  // namespace sanity::report::stats
