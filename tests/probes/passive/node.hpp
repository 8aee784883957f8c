#pragma once

#include <string>
#include <vector>

#include "core/judge/assess.hpp"
#include "tests/support/scratch.hpp"
#include "tests/support/worker_process.hpp"

namespace sanity::probes {

// A node in a folder, at which the real worker and the real rules look, one look after another.
class Node : public testing::Test {
 public:
  explicit Node(const std::string& check) : order{.checks = {check}, .hang_seconds = 60, .sysroot = root.path()} {
    boot("first-boot");
  }

  void boot(const std::string& id) const { root.write("proc/sys/kernel/random/boot_id", id + "\n"); }

  // One line for each symptom: "fault gpu1 [hardware] Xid 79, ...".
  std::vector<std::string> look() { return look_in({.in_job = true}); }
  std::vector<std::string> look_after_resume() { return look_in({.resumed = true, .in_job = true}); }
  std::vector<std::string> epilog() { return look_in({.in_job = true, .epilog = true, .at_prolog = at_prolog_}); }
  void prolog() {
    look();
    at_prolog_ = measurement.readings;
  }

  Scratch root;
  WorkOrder order;
  std::vector<Measurement> beside;
  Measurement measurement;
  std::vector<Progress> progress;

 private:
  std::vector<std::string> look_in(RuleContext context) {
    context.site = order.site;
    context.remembered = order.remembered;
    context.beside = beside;
    order.epilog = context.epilog;
    order.at_prolog = context.at_prolog;
    WorkerProcess worker("worker-node", order);
    measurement = worker.measurement();
    progress = worker.progress;
    EXPECT_EQ(measurement.outcome, Outcome::verified) << measurement.detail;
    order.remembered = assess(measurement, context);

    std::vector<std::string> lines;
    for (const Symptom& symptom : measurement.symptoms) {
      std::string& line = lines.emplace_back(name_of(symptom.verdict));
      if (!symptom.device.empty()) line += " " + symptom.device;
      if (symptom.cause != Cause::none) line += " [" + std::string(name_of(symptom.cause)) + "]";
      line += " " + symptom.summary;
    }
    return lines;
  }

  Readings at_prolog_;
};

}  // namespace sanity::probes
