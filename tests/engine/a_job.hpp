// A test's fixture: one job on the fake scheduler, which passes through a prolog, or the gate and root's side.
#pragma once

#include "engine/around_job.hpp"
#include "engine/gate.hpp"
#include "engine/root_side.hpp"
#include "store/job_folder.hpp"
#include "tests/engine/on_fake_cluster.hpp"

namespace sanity::engine {

struct FakeWaitingStep final : WaitingStep {
  void tell(const Message& message) override {
    output += join(message.lines, "\n") + "\n";
    if (message.kind == MessageKind::script) script = message.script;
  }

  Message hear() override { return account(); }
  void follow(const Restart& next) override { restart = next; }
  void hold_task(bool hold) override { held = hold, on_hold(); }
  void outlast(const std::function<void()>& work) override { work(); }

  void give_up_if_gone() override {
    if (gone) throw JobGone();
  }

  std::function<Message()> account;
  ScriptStart script;
  std::optional<Restart> restart;
  std::string output;
  std::function<void()> on_hold = [] {};
  bool held = false;
  bool gone = false;
};

class AJob : public OnFakeCluster {
 protected:
  StageArguments arguments() const { return {7, encode_request(request)}; }

  // The gate as the user's side runs it, and then root's side.
  void pass_gate() {
    hold_script([this] {
      JobContext context = context_of(config, slurm.the_job, arguments());
      if (!step.script.nodes.empty()) context.job.keep_only(step.script.nodes);
      return account_of(run_gate(slurm_for_user(), context));
    });
  }

  void accuse(const Message& account) {
    hold_script([account] { return account; });
  }

  void hold_script(std::function<Message()> account) {
    step.account = std::move(account);
    step.script = {};
    const MessageKind verdict = run_root_side(slurm, config, step, arguments(), {.restart = slurm.the_job.restart});
    script_starts = verdict == MessageKind::run;
    EXPECT_EQ(step.held, !script_starts);
  }

  void pass_prolog(const std::string& node) {
    Record record{.job = 7,
                  .restart = slurm.the_job.restart,
                  .node = node,
                  .measurements = slurm.hardware.measure(node, {"gemm"})};
    record.findings = judge(record.measurements, config.thresholds);
    prolog_fails = act_before_job(slurm, config, make_plan(config, request, "main", record.restart), record,
                                  {.follow = [&](const Restart& next) { step.follow(next); }});
    step.output += std::exchange(slurm.output, "");
    script_starts = !std::filesystem::exists(job_folder(7, config.run_dir) / refusal_file);
  }

  void start_again() {
    slurm.the_job.state = "RUNNING";
    step.output.clear();
    slurm.reserved.clear();
  }

  FakeScheduler& slurm_for_user() {
    for_user.hardware = slurm.hardware;
    return for_user;
  }

  Request request{.checks = {"gemm", "allreduce"}};
  FakeScheduler for_user;
  FakeWaitingStep step;
  bool script_starts = false;
  bool prolog_fails = false;
};

}  // namespace sanity::engine
