#pragma once

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "core/policy/decision.hpp"
#include "report/rollout/rollout.hpp"
#include "store/job_records.hpp"
#include "tests/support/chance.hpp"
#include "tests/support/measured.hpp"
#include "tests/support/scratch.hpp"

namespace sanity::report {

// A site that only observes. Its records are judged and decided as a prolog's are.
class ObservedSite : public testing::Test {
 protected:
  ObservedSite() {
    configure("");
    add_nodes(20);
  }

  void configure(const std::string& more) {
    scratch.write("site.conf.d/50.conf", more);
    config = load_config(scratch.write(
        "site.conf", fmt::format(R"(shared_dir = "{}"; policy = {{ mode = "observe"; }};)", scratch.path().string())));
  }

  void add_nodes(int count) {
    fleet.states.emplace();
    for (int number = 1; number <= count; ++number) (*fleet.states)[fmt::format("n{}", number)];
  }

  static Measurements gpus_of(const std::string& node, const std::vector<double>& tflops,
                              const std::string& model = h100) {
    Measurements all;
    for (const double figure : tflops) {
      Measurement& one = all.emplace_back(gemm_on(node, figure));
      one.device.label = fmt::format("gpu{}", all.size() - 1);
      one.device.model = model;
    }
    return all;
  }

  Record prolog(const Measurements& measurements) {
    Record record{.job = ++job,
                  .node = measurements.front().node,
                  .time = now += 700,
                  .seconds = 1,
                  .measurements = measurements};
    record.findings = judge(measurements, config.thresholds);
    const Decision decision = decide(record.findings, make_plan(config, {}, "", 0), {});
    record.reason = decision.reason;
    record.would_drain = decision.would_drain;
    record.would_do = decision.would_do;
    return record;
  }

  void store(const Record& record) const { store::JobRecords(config.shared_dir).write(record, false); }
  void run_job(const Measurements& measurements) { store(prolog(measurements)); }

  // One job on each node, whose GPUs differ from each other by `between` and from run to run by `noise`.
  void run_everywhere(double median, double between = 0.01, double noise = 0.002, const std::string& model = h100) {
    Chance same_gpus(1);
    for (const auto& [node, state] : *fleet.states) {
      std::vector<double> figures(8);
      for (double& figure : figures)
        figure = median * (1 + between * same_gpus.normal()) * (1 + noise * chance.normal());
      run_job(gpus_of(node, figures, model));
    }
  }

  Rollout rollout(std::size_t most_records = most_records_read, std::int64_t since = 0) const {
    return make_rollout(read_observations(config, fleet, since, most_records), fleet, config, since, now);
  }

  void install_drop_in() {
    scratch.write("site.conf.d/70-rollout.conf", drop_in_of(rollout()));
    config = load_config(config.file);
  }

  double floor_of(const std::string& model) const {
    return gemm_floor({.kind = DeviceKind::cuda, .model = model}, config.thresholds.gemm_floors).value_or(0);
  }

  Scratch scratch;
  Config config;
  Fleet fleet;
  Chance chance{7};
  std::uint32_t job = 0;
  std::int64_t now = 1000;
};

}  // namespace sanity::report
