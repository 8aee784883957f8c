// Resets and reboots of a drained node. The reset is a script under the node's sysroot.
#include "engine/remedies.hpp"

#include <future>

#include "base/files.hpp"
#include "base/system_files.hpp"
#include "store/brake_switch.hpp"
#include "store/incidents.hpp"
#include "store/remedy_log.hpp"
#include "tests/engine/on_fake_cluster.hpp"

namespace sanity::engine {
namespace {

class ADrainedNode : public OnFakeCluster {
 protected:
  static constexpr const char* pending = "sanity: gpu gpu0 row remap pending; reset the GPU (job 7)";

  ADrainedNode() {
    config.shared_dir = folder.path() / "shared";
    config.sysroot = folder.path();
    config.remedies = {.gpu_reset = true, .reboot = true};
    config.history.offender_drains = 10;
    boot("first");
    install("usr/bin/nvidia-smi", "");
    slurm.hardware.answer = [this](const Command& command) {
      Measurements found = slurm.hardware.measure("n1", command.checks);
      for (Measurement& one : found) {
        if (one.check == "gpu" && !cured) one = gpu;
      }
      return found;
    };
    drain(pending);
  }

  void install(const std::string& program, const std::string& code) {
    const std::string note = "echo ${0##*/} \"$@\" >>" + (folder.path() / "calls").string();
    fs::permissions(folder.write(program, "#!/bin/sh\n" + note + "\n" + code + "\n"), fs::perms::owner_all);
  }

  void boot(const std::string& id) { folder.write("proc/sys/kernel/random/boot_id", id); }

  void drain(const std::string& reason, const Finding& evidence = {}) {
    slurm.drain({"n1"}, reason);
    store::file_incident(config.shared_dir, {.node = "n1", .time = ++drained_at, .findings = {evidence}});
  }

  bool tend() {
    return tend_drained_node(slurm, config, "n1", {}, [&](const auto&...) { return Measurements{gpu}; });
  }

  Lines calls() const { return split(read_if_there(folder.path() / "calls").value_or(""), "\n"); }
  bool is_drained() { return slurm.nodes["n1"].out_of_service; }

  bool is_left_alone() { return !tend() && calls().empty() && slurm.rebooted.empty() && is_drained(); }

  Measurement gpu{.check = "gpu",
                  .node = "n1",
                  .outcome = Outcome::verified,
                  .readings = {{"gpu0"}},
                  .symptoms = {{.device = "gpu0", .verdict = Verdict::fault, .remedy = Remedy::gpu_reset}}};
  bool cured = true;  // by the time of a retest
  std::int64_t drained_at = std::time(nullptr) - 1000;
};

TEST_F(ADrainedNode, IsResetRetestedAndResumed) {
  EXPECT_TRUE(tend());
  EXPECT_THAT(calls(), testing::ElementsAre("nvidia-smi --gpu-reset"));
  EXPECT_THAT(slurm.rebooted, testing::IsEmpty());
  EXPECT_FALSE(is_drained());
  EXPECT_TRUE(store::RemedyLog(config.shared_dir).read().at(0).over);
}

TEST_F(ADrainedNode, HasItsRunningServicesStoppedForTheResetAndStartedAlsoIfThatFails) {
  config.remedies.stop_services = {"dcgm", "idle"};
  install("bin/systemctl", "[ $2 != idle ]");
  install("usr/bin/nvidia-smi", "exit 255");
  tend();
  Lines changes = calls();
  std::erase_if(changes, [](const std::string& call) { return call.starts_with("systemctl is-active"); });
  EXPECT_THAT(changes, testing::ElementsAre("systemctl stop sanity-check-monitor", "systemctl stop dcgm",
                                            "nvidia-smi --gpu-reset", "systemctl start dcgm",
                                            "systemctl start sanity-check-monitor"));
  EXPECT_TRUE(is_drained());
}

TEST_F(ADrainedNode, IsRebootedOnceIfTheResetDoesNotHelpAndThenLeft) {
  config.remedies.max_per_node = 10;
  cured = false;
  tend();
  EXPECT_THAT(slurm.rebooted, testing::IsEmpty());
  tend();
  boot("second");
  EXPECT_TRUE(tend());
  EXPECT_FALSE(tend());
  EXPECT_EQ(calls().size(), 1U);
  EXPECT_THAT(slurm.rebooted, testing::ElementsAre("n1"));
  EXPECT_TRUE(is_drained());
}

TEST_F(ADrainedNode, WhoseResetHangsIsNotResumed) {
  config.remedies.reset_timeout = 1s;
  install("usr/bin/nvidia-smi", "sleep 600");
  tend();
  EXPECT_TRUE(is_drained());
}

TEST_F(ADrainedNode, IsRetestedOnlyAfterItsReboot) {
  gpu.symptoms[0].remedy = Remedy::reboot;
  tend();
  std::vector<std::string> unreadable;
  EXPECT_EQ(store::read_incidents(config.shared_dir / "nodes/n1", unreadable).back().remedy, Remedy::reboot);
  EXPECT_TRUE(tend());
  EXPECT_TRUE(is_drained());
  boot("second");
  tend();
  EXPECT_FALSE(is_drained());
  EXPECT_THAT(calls(), testing::IsEmpty());
  EXPECT_THAT(slurm.rebooted, testing::ElementsAre("n1"));
}

TEST_F(ADrainedNode, ThatSlurmGaveUpDuringItsRebootIsResumedToo) {
  config.remedies.gpu_reset = false;
  tend();
  boot("second");
  slurm.nodes["n1"].reason += " : reboot issued : reboot timed out";
  slurm.nodes["n1"].down = true;
  slurm.nodes["n1"].unused = false;
  tend();
  EXPECT_FALSE(is_drained());
}

TEST_F(ADrainedNode, IsRetestedAgainWhileItsFabricComesUp) {
  config.remedies.gpu_reset = false;
  tend();
  boot("second");
  gpu.symptoms[0].remedy = Remedy::none;
  cured = false;
  tend();
  EXPECT_TRUE(is_drained());
  cured = true;
  tend();
  EXPECT_FALSE(is_drained());
}

TEST_F(ADrainedNode, GetsNoMoreThanTheSiteAllows) {
  config.remedies = {};
  EXPECT_TRUE(is_left_alone());
  config.remedies.gpu_reset = true;
  gpu.symptoms[0].remedy = Remedy::reboot;
  EXPECT_TRUE(is_left_alone());
}

TEST_F(ADrainedNode, WithMigInstancesIsRebootedInThePlaceOfAPlainReset) {
  gpu.readings[0].numbers["mig"] = 1;
  tend();
  EXPECT_THAT(calls(), testing::IsEmpty());
  EXPECT_THAT(slurm.rebooted, testing::ElementsAre("n1"));
}

TEST_F(ADrainedNode, WaitsUntilItIsEmpty) {
  slurm.nodes["n1"].unused = false;
  EXPECT_TRUE(is_left_alone());
  slurm.nodes["n1"].unused = true;
  gpu.readings[0].numbers["processes"] = 1;
  EXPECT_TRUE(is_left_alone());
  gpu.readings[0].numbers["processes"] = 0;
  gpu.symptoms.push_back({.verdict = Verdict::inconclusive});
  EXPECT_TRUE(is_left_alone());
  gpu.symptoms.pop_back();
  EXPECT_TRUE(tend());
}

TEST_F(ADrainedNode, IsLeftAloneIfAnyOfItsFaultsNeedsATechnician) {
  gpu.symptoms.push_back({.device = "gpu1", .verdict = Verdict::fault});
  EXPECT_TRUE(is_left_alone());
}

TEST_F(ADrainedNode, IsLeftAloneForADrainThatNoRemedyAnswers) {
  for (const char* reason : {"new fans", "sanity: gemm gpu0 wrong result: bit 3 (job 7)",
                             "sanity: gemm gpu0 slow 350 TFLOP/s, floor 500 (job 7)",
                             "sanity: fabric port down (job 7)", "sanity: gpu gpu0 needs a reset (certify, job 7)"}) {
    drain(reason);
    EXPECT_TRUE(is_left_alone()) << reason;
  }
  drain(with_wrong_result_since(pending));
  EXPECT_TRUE(is_left_alone());
  drain(pending, {.check = "gemm", .node = "n1", .verdict = Verdict::fault, .reason = Reason::wrong_result});
  EXPECT_TRUE(is_left_alone());
}

TEST_F(ADrainedNode, IsLeftAloneForADrill) {
  gpu.drill = "gpu-lost";
  EXPECT_TRUE(is_left_alone());
  gpu.drill.clear();
  drain("sanity: gemm gpu0 hung in product 3 (drill, job 7)",
        {.check = "gemm", .node = "n1", .verdict = Verdict::fault, .drill = "hang-gemm"});
  EXPECT_TRUE(is_left_alone());
  drain("sanity: gemm gpu0 hung in product 3 (job 7)");
  EXPECT_TRUE(tend());
}

TEST_F(ADrainedNode, IsLeftAloneAsARepeatOffender) {
  config.history.offender_drains = 2;
  drain(pending);
  EXPECT_TRUE(is_left_alone());
}

TEST_F(ADrainedNode, IsLeftAloneWhereTheChecksOnlyObserve) {
  config.partitions = {{"main", {.mode = Mode::observe}}};
  EXPECT_TRUE(is_left_alone());
  config.partitions = {{"main", {.observe_checks = {"gpu"}}}};
  EXPECT_TRUE(is_left_alone());
  config.partitions.clear();
  config.policy.mode = Mode::observe;
  EXPECT_TRUE(is_left_alone());
}

TEST_F(ADrainedNode, WaitsWhileTheBrakeIsOnOrHasTripped) {
  store::write_brake_switch(config.shared_dir, {.on = true});
  EXPECT_TRUE(is_left_alone());
  store::write_brake_switch(config.shared_dir, {});
  config.brake.max_nodes = 2;
  slurm.drain({"n2"}, pending);
  EXPECT_TRUE(is_left_alone());
  slurm.resume({"n2"});
  EXPECT_TRUE(tend());
}

TEST_F(ADrainedNode, KeepsItsLimitWhenItLosesItsOwnDisk) {
  config.remedies.max_per_node = 1;
  tend();
  fs::remove(folder.path() / "calls");
  config.state_dir = folder.path() / "new-state";
  config.run_dir = folder.path() / "new-run";
  drain(pending);
  EXPECT_TRUE(is_left_alone());
}

TEST_F(ADrainedNode, IsLeftAloneIfItsRecordCannotBeTrusted) {
  const fs::path damaged = folder.write("shared/nodes/n1/5.drained.prolog.1.0.json", "{");
  EXPECT_TRUE(is_left_alone());
  fs::remove(damaged);
  folder.write("shared/remedies/1", "");
  EXPECT_THROW(tend(), std::runtime_error);
  config.shared_dir = folder.path() / "not-mounted";
  EXPECT_TRUE(is_left_alone());
}

TEST_F(ADrainedNode, WaitsForItsTurnAmongNodesThatAskTogether) {
  const store::RemedyLog log(config.shared_dir);
  std::vector<std::future<std::string>> others;
  for (int other = 2; other < 20; ++other) {
    others.push_back(std::async(std::launch::async, [&, other] {
      RemedyAttempt attempt{0, std::time(nullptr), "n" + std::to_string(other), Remedy::reboot};
      return log.enter(attempt, config.remedies);
    }));
  }
  EXPECT_EQ(std::ranges::count_if(others, [](auto& limit) { return limit.get().empty(); }), 2);
  EXPECT_TRUE(is_left_alone());
  log.end(log.read().front());
  EXPECT_TRUE(tend());
}

}  // namespace
}  // namespace sanity::engine
