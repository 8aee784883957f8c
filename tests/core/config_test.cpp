#include "core/config/config.hpp"

#include <cstdlib>
#include <fstream>
#include <tuple>

#include <gmock/gmock.h>

#include "tests/support/refusal.hpp"
#include "tests/support/scratch.hpp"

namespace sanity {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

auto settings_of(const Config& config) {
  const Policy& policy = config.policy;
  const Limits& limits = config.limits;
  const Thresholds& gemm = config.thresholds;
  const Allowance& allow = policy.allowance;
  const Expect& expect = config.site.expect;
  const NotifySettings& notify = config.notify;
  const RemedySettings& remedies = config.remedies;
  return std::tuple(
      std::tuple(config.state_dir, config.shared_dir, config.slurm_bin_dir, config.turn_lock, config.mpi_plugin,
                 config.interface, config.environment, config.partitions.size(), config.drills.size()),
      std::tuple(policy.mode, policy.default_checks, policy.required_checks, policy.on_fail, policy.on_inconclusive,
                 policy.max_restarts, policy.timeout.count(), policy.reuse_pass_for.count(), policy.requeue_to_head,
                 policy.requeue_after_fault, policy.observe_checks, policy.hold_nodes_for.count(),
                 policy.drain_if_not_ready, policy.watch, policy.stall.count()),
      std::tuple(allow.checks, allow.max_restarts, allow.timeout.count(), allow.settings, allow.spares),
      std::tuple(config.keep_reports.count(), config.gpus_per_device, config.rails, config.sysroot, config.load_swings,
                 config.certify.rack_map, config.certify.inlet_sensor),
      std::tuple(expect.gpus, expect.nvlinks, expect.sm_clock_mhz, expect.pcie_generation, expect.pcie_width,
                 expect.ports, expect.port_rate_gbps, expect.mounts),
      std::tuple(notify.command, notify.on_drain, notify.events, notify.inconclusive_in_a_row, notify.proxy.url),
      std::tuple(config.history.keep.count(), config.history.offender_drains, config.history.offender_window.count(),
                 config.sweep.checks, config.sweep.resume, config.sweep.interval.count()),
      std::tuple(remedies.gpu_reset, remedies.reboot, remedies.reset_command, remedies.stop_services,
                 remedies.reset_timeout.count(), remedies.timeout.count(), remedies.max_at_once, remedies.max_per_node,
                 remedies.window.count()),
      std::tuple(config.daemon.port, config.daemon.key_file, config.daemon.settle_time.count()),
      std::tuple(config.brake.max_nodes, config.brake.window.count(), config.brake.max_percent),
      std::tuple(limits.prolog_budget.count(), limits.hang_timeout.count(), limits.collective_hang_timeout.count(),
                 limits.passive_hang_timeout.count(), limits.pair_hang_timeout.count(), limits.boot_grace.count(),
                 limits.boot_wait.count(), limits.controller_wait.count()),
      std::tuple(gemm.gemm_floors.size(), gemm.gpu_tolerance_percent, gemm.cpu_tolerance_percent,
                 gemm.network_floors.size(), gemm.network_tolerance_percent));
}

class Configuration : public testing::Test {
 protected:
  void SetUp() override {
    fs::create_directory(folder / "sanity-check.conf.d");
    setenv("SLURM_CONF", (folder / "slurm.conf").c_str(), 1);
  }

  void TearDown() override { unsetenv("SLURM_CONF"); }

  fs::path write(const std::string& name, const std::string& text) const {
    std::ofstream(folder / name, std::ios::binary) << text;
    return folder / name;
  }

  Config load(const std::string& text) const { return load_config(write("sanity-check.conf", text)); }

  // The message, from the file's own name on.
  std::string complaint(const std::string& text) const {
    const std::string message = refusal([&] { load(text); });
    EXPECT_THAT(message, StartsWith(folder.string()));
    return message.substr(std::min(message.size(), folder.string().size() + 1));
  }

  Scratch scratch;
  fs::path folder = scratch.path();
};

TEST_F(Configuration, NoFileObservesAndAnEmptyFileEnforces) {
  EXPECT_EQ(load_site_config().policy.mode, Mode::observe);
  write("sanity-check.conf", "");
  EXPECT_EQ(load_site_config().policy.mode, Mode::enforce);
}

TEST_F(Configuration, TheSampleOnlyObservesAndChangesNothingElse) {
  EXPECT_EQ(settings_of(load_config(SANITY_SAMPLE_CONFIG)), settings_of(load(R"(policy = { mode = "observe"; };)")));
}

TEST_F(Configuration, TheDefaultsThatTheSampleShowsAreTheRealOnes) {
  std::ifstream sample(SANITY_SAMPLE_CONFIG);
  std::string shown;
  for (std::string line; std::getline(sample, line);) {
    const bool prose = line.starts_with("# ") && !line.starts_with("#  ");
    if (!prose) shown += line.substr(line.starts_with('#') ? 1 : 0) + "\n";
  }
  ASSERT_THAT(shown, HasSubstr("max_restarts"));
  EXPECT_EQ(settings_of(load(shown)), settings_of(load_config(SANITY_SAMPLE_CONFIG)));
}

TEST_F(Configuration, KeysReachTheirSettings) {
  const Config config = load(R"(
    state_dir = "/s"; shared_dir = "/h"; turn_lock = "/t"; environment = ["A=b=c", "EMPTY="];
    slurm = { bin_dir = "/b"; mpi = "pmi2"; }; network = { interface = "ib0"; };
    policy = { mode = "observe"; default_checks = ["allreduce"]; required_checks = ["gemm"]; on_fail = "stop";
               on_inconclusive = "fail"; max_restarts = 3; timeout = "2h";
               brake = { max_nodes = 4; window = "1h"; max_percent = 2.5; }; };
    limits = { prolog_budget = "1s"; hang_timeout = "2s"; collective_hang_timeout = "3s"; };
    gemm = { floors = ({ model = "Z1"; tflops = 6; }); gpu_tolerance_percent = 7; cpu_tolerance_percent = 8; };)");
  EXPECT_EQ(
      settings_of(config),
      settings_of({.state_dir = "/s",
                   .shared_dir = "/h",
                   .slurm_bin_dir = "/b",
                   .turn_lock = "/t",
                   .mpi_plugin = "pmi2",
                   .interface = "ib0",
                   .environment = {"A=b=c", "EMPTY="},
                   .policy = {Mode::observe, {"allreduce"}, {"gemm"}, {}, OnFail::stop, OnInconclusive::fail, 3, 2h},
                   .brake = {4, 1h, 2.5},
                   .limits = {.prolog_budget = 1s, .hang_timeout = 2s, .collective_hang_timeout = 3s},
                   .thresholds = {{{"Z1", 6}}, 7, 8},
                   .sweep = {.checks = {"gpu", "kernel-log", "fabric", "host"}}}));
}

TEST_F(Configuration, ANodeGroupInheritsWhatItDoesNotSetWhereverThatIsWritten) {
  const Config config = load(R"(
    node_groups = ( { nodes = "a[1-2]"; expect = { gpus = 4; }; gemm = { gpu_tolerance_percent = 5; }; } );
    expect = { gpus = 8; ports = "mlx5_0, mlx5_1:2"; mounts = ["/scratch/"]; };
    network = { tolerance_percent = 30; };)");
  EXPECT_EQ(std::pair(site_of(config, "a2").expect.gpus, site_of(config, "b").expect.gpus), std::pair(4, 8));
  EXPECT_THAT(site_of(config, "a2").expect.ports, ElementsAre("mlx5_0:1", "mlx5_1:2"));
  EXPECT_THAT(site_of(config, "a2").expect.mounts, ElementsAre("/scratch"));
  EXPECT_EQ(config.thresholds.of("a2").gpu_tolerance_percent, 5);
  EXPECT_EQ(config.thresholds.of("a2").network_tolerance_percent, 30);
  EXPECT_EQ(config.thresholds.of("b").gpu_tolerance_percent, 8);
}

TEST_F(Configuration, ASiteSaysWhereItLocksClocksAndWhetherToDrainANodeThatIsNotReady) {
  const Config config = load(R"(
    node_groups = ( { nodes = "a1"; expect = { sm_clock_mhz = 1410; }; } );
    partitions = ( { name = "train"; drain_if_not_ready = true; } );)");
  EXPECT_EQ(site_of(config, "a1").expect.sm_clock_mhz, 1410);
  EXPECT_FALSE(config.policy.drain_if_not_ready);
  EXPECT_TRUE(config.partitions.at(0).policy.drain_if_not_ready);
}

TEST_F(Configuration, FilesReadAlikeHoweverTheyWereSavedOrTyped) {
  const auto expected = settings_of(load(R"(policy = { on_fail = "stop"; default_checks = ["gemm", "allreduce"]; };)"));
  for (const char* text : {
           "policy = {\r\n  on_fail = \"stop\"; # why\r\n  default_checks = [\"gemm\", \"allreduce\"];\r\n};\r\n",
           "\xEF\xBB\xBFpolicy = { on_fail = \"stop\"; default_checks = [\"gemm\", \"allreduce\"]; };",
           R"(policy = { on_fail = " Stop "; default_checks = ["All-Reduce ", "GEMM"]; }; # no newline follows)",
           R"(Policy: { on-fail: "stop" default_checks: "gemm, allreduce" })",
           R"(policy = { on_fail = "stop"; default_checks = ("gemm", "allreduce"); max_restarts = 10.0; };)",
       }) {
    EXPECT_EQ(settings_of(load(text)), expected) << text;
  }
}

TEST_F(Configuration, AUtf16FileIsRefusedAndNotTakenForEmpty) {
  EXPECT_THAT(complaint("\xFF\xFE#\0 \0x\0"s), HasSubstr("Save it as UTF-8"));
}

TEST_F(Configuration, ACommentEndsWithItsLineWhateverEndsTheLines) {
  for (const std::string end : {"\n", "\r\n", "\r", "\r\r\n"}) {
    const auto lines = [&](const Lines& all) { return join(all, end) + end; };
    write("sanity-check.conf.d/10-site.conf", lines({"// more", "policy = { max_restarts = 2; };"}));
    const Policy policy = load(lines({"# ours", "", R"(policy = { mode = "observe"; }; # for now)"})).policy;
    EXPECT_EQ(std::pair(policy.mode, policy.max_restarts), std::pair(Mode::observe, 2));
    EXPECT_THAT(complaint(lines({"# ours", "", "polcy = 1;"})), StartsWith("sanity-check.conf:3: polcy"));
  }
}

TEST_F(Configuration, WhatIsNeverClosedDoesNotSwallowTheRest) {
  EXPECT_EQ(complaint("\n/* ours\npolicy = { max_restarts = 2; };"), "sanity-check.conf:2: a comment is never closed.");
  EXPECT_EQ(complaint("\"\npolicy = { max_restarts = 2; };"), "sanity-check.conf:1: a quotation mark is never closed.");
}

TEST_F(Configuration, ANumberThatLibconfigWouldWrapIsRefusedInEveryFile) {
  for (const std::string number : {"4294967297", "+4294967297", "-4294967295", "0x100000001", "0X100000001",
                                   "18446744073709551617", "18446744073709551617L", "0x10000000000000001L"}) {
    const std::string text = "\npolicy = { max_restarts=" + number + "; };\n";
    const std::string why = ":2: " + number + " is out of the range of every key.";
    EXPECT_EQ(complaint(text), "sanity-check.conf" + why);
    write("inner.conf", text);
    write("outer.conf", "@include \"inner.conf\"\n");
    EXPECT_THAT(complaint("  @include \"outer.conf\"\n"), testing::EndsWith("inner.conf" + why));
    const fs::path drop_in = write("sanity-check.conf.d/10-site.conf", text);
    EXPECT_EQ(complaint(""), "sanity-check.conf.d/10-site.conf" + why);
    fs::remove(drop_in);
  }
  EXPECT_THAT(complaint("policy = { max_restarts = 4294967297L; };"), HasSubstr("a number from 0 to 1000"));
}

TEST_F(Configuration, LargeNumbersInCommentsTextsAndFractionsAreLeftAlone) {
  const Config config = load(R"(# 4294967297 "
    /* 4294967297 */ environment = ["A=\"4294967297 /* # @include"]; // 4294967297
    policy = { max_restarts = 0x10; };
    gemm = { floors = ({ model = "x"; tflops = 0.4294967297; }, { model = "y"; tflops = 4294967297e-7; }); };
    drills = ({ fault = "slow-gemm"; seed = 2147483647; });)");
  EXPECT_THAT(config.environment, ElementsAre("A=\"4294967297 /* # @include"));
  EXPECT_EQ(config.policy.max_restarts, 16);
  EXPECT_EQ(config.drills.at(0).drill.seed, 2147483647U);
}

TEST_F(Configuration, AnIncludedFileIsReadRightlyOrRefused) {
  const std::string include = "@include \"more.conf\"\n";
  write("more.conf", "# ours\r\npolicy = { max_restarts = 2; };\r\n");
  EXPECT_EQ(load(include).policy.max_restarts, 2);
  write("more.conf", "# ours\rpolicy = { max_restarts = 2; };\r\n");
  EXPECT_THAT(complaint(include), HasSubstr("more.conf: its lines end in CR alone"));
  write("more.conf", std::string(2 << 20, ' '));
  EXPECT_THAT(complaint(include), HasSubstr("more.conf: the file is larger than 1 MiB"));
  write("more.conf", include);
  EXPECT_THAT(complaint(include), HasSubstr("nesting too deep"));
  EXPECT_THAT(complaint("@include \"sanity-check.conf.d\"\n"), HasSubstr("sanity-check.conf.d: cannot be read"));
  EXPECT_THAT(complaint("@include \"absent.conf\"\n"), HasSubstr("cannot open include file"));
}

TEST_F(Configuration, AMisspeltKeyIsAnErrorWithFileLineAndSuggestion) {
  EXPECT_THAT(
      complaint("policy = {\r\n  brake = {\r\n    max_node = 3;\r\n  };\r\n};"),
      StartsWith("sanity-check.conf:3: policy.brake.max_node: unknown key 'max_node'. Did you mean 'max_nodes'?"));
  EXPECT_THAT(complaint("partitions = (\n{ name = \"a\";\n  mod = \"observe\"; });"),
              StartsWith("sanity-check.conf:3: partitions.[0].mod: unknown key"));
}

TEST_F(Configuration, ASyntaxErrorQuotesItsLine) {
  EXPECT_EQ(complaint("\npolicy = { mode = observe; };\n"),
            "sanity-check.conf:2: syntax error at 'policy = { mode = observe; };'.");
}

TEST_F(Configuration, ASyntaxErrorNamesWhatAWebPageLeftInItsLine) {
  for (const char* pasted : {"keep_reports =\u00a0\"7d\";", "keep_reports = \u201c7d\u201d;"}) {
    EXPECT_THAT(complaint(pasted), HasSubstr("retype any no-break space or curly quote")) << pasted;
  }
}

TEST_F(Configuration, ABadValueSaysWhatWouldDo) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"(policy = { timeout = 60; };)", "policy.timeout: a bare number could be seconds or minutes"},
      {R"(policy = { max_restarts = "3"; };)", "without quotes"},
      {R"(policy = { max_restarts = -1; };)", "a number from 0 to"},
      {R"(policy = { max_restarts = 2.5; };)", "a whole number"},
      {R"(policy = { default_checks = ["gem"]; };)", "Did you mean 'gemm'?"},
      {R"(policy = { on_fail = "stop"; on-fail = "warn"; };)", "'on_fail' is given twice"},
      {R"(policy = "observe";)", "policy: expected a group"},
      {R"(state_dir = "state";)", "state_dir: expected an absolute path"},
      {R"(environment = ["NCCL_DEBUG = INFO"];)", "NAME=VALUE"},
      {R"(partitions = ({ mode = "observe"; });)", "needs a 'name'"},
      {R"(partitions = ({ name = "a"; }, { name = "a"; });)", "'a' is given twice"},
      {R"(gemm = { floors = ({ model = "H200"; }); };)", "needs a 'model' and 'tflops'"},
      {R"(drills = ({ node = "n1"; });)", "needs a 'fault'"},
      {R"(drills = ({ node = ""; fault = "slow-gemm"; });)", "names no node"},
  };
  for (const auto& [text, advice] : cases) EXPECT_THAT(complaint(text), HasSubstr(advice)) << text;
}

TEST_F(Configuration, AMissingFileOrAFolderCannotBeRead) {
  EXPECT_THAT(refusal([&] { load_config(folder / "absent.conf"); }), HasSubstr("absent.conf: cannot be read"));
  EXPECT_THAT(refusal([&] { load_config(folder); }), HasSubstr("cannot be read"));
}

TEST_F(Configuration, DropInsApplyInOrderKeyByKeyAndReplaceLists) {
  write("sanity-check.conf.d/20-late.conf", R"(policy = { max_restarts = 2; }; environment = ["B=2"];)");
  write("sanity-check.conf.d/10-early.conf", R"(policy = { max_restarts = 1; timeout = "5m"; };)");
  const Config config = load(R"(policy = { on_fail = "stop"; max_restarts = 0; }; environment = ["A=1"];)");
  EXPECT_EQ(config.policy.on_fail, OnFail::stop);
  EXPECT_EQ(config.policy.timeout, 5min);
  EXPECT_EQ(config.policy.max_restarts, 2);
  EXPECT_THAT(config.environment, ElementsAre("B=2"));
}

TEST_F(Configuration, EditorsLeftoversAreNotDropIns) {
  for (const char* name : {"a.conf~", "a.conf.new", ".#a.conf"}) write("sanity-check.conf.d/"s + name, "junk");
  EXPECT_EQ(load("").policy.mode, Mode::enforce);
}

TEST_F(Configuration, AnErrorInADropInNamesTheDropIn) {
  write("sanity-check.conf.d/10-site.conf", "\nshard_dir = \"/x\";");
  EXPECT_THAT(complaint(""), StartsWith("sanity-check.conf.d/10-site.conf:2: shard_dir: "));
}

TEST_F(Configuration, APartitionInheritsTheFinalPolicy) {
  write("sanity-check.conf.d/10-site.conf", "policy = { max_restarts = 2; };");
  const Config config = load(R"(partitions = ({ name = "debug"; default_checks = ["none"]; });
                                policy = { on_fail = "stop"; default_checks = ["gemm"]; };)");
  const Policy& debug = config.partitions.at(0).policy;
  EXPECT_THAT(debug.default_checks, IsEmpty());
  EXPECT_EQ(debug.on_fail, OnFail::stop);
  EXPECT_EQ(debug.max_restarts, 2);
}

TEST_F(Configuration, ADrillActsOnlyOnItsNodesAndInItsStage) {
  const Config config = load(R"(drills = ({ node = "n[1-2]"; fault = "slow-gemm"; slowdown = 8; device = 3; },
                                          { fault = "wrong-allreduce"; stage = "gate"; });)");
  EXPECT_THAT(drills_for(config, "n2", Stage::prolog), ElementsAre(testing::FieldsAre("slow-gemm", 3, 8, 0U)));
  EXPECT_THAT(drills_for(config, "n3", Stage::prolog), IsEmpty());
  EXPECT_THAT(drills_for(config, "n3", Stage::gate), ElementsAre(testing::Field(&Drill::kind, "wrong-allreduce")));
}

}  // namespace
}  // namespace sanity
