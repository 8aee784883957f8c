// The site's own scripts, from the configuration's text to what becomes of the job and the node.
#include "engine/node/scripts.hpp"

#include <thread>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "base/system_files.hpp"
#include "core/judge/assess.hpp"
#include "core/policy/decision.hpp"
#include "core/policy/scripts.hpp"
#include "engine/node/passive.hpp"
#include "engine/node/sweep_lock.hpp"
#include "tests/support/refusal.hpp"
#include "tests/support/scratch.hpp"

namespace sanity::engine {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

class SiteScripts : public testing::Test {
 protected:
  void configure(const std::string& entries, const std::string& more = "") {
    config = load_config(folder.write("sanity-check.conf", "host = { scripts = ( " + entries + " ); };" + more));
    config.state_dir = folder.path() / "state";
    config.run_dir = folder.path() / "run";
  }

  // An entry whose shell code runs in the test's folder.
  std::string entry(const std::string& name, const std::string& code, const std::string& keys = "",
                    const std::string& timeout = "60s") const {
    const fs::path file = folder.write(name + ".sh", "cd " + folder.path().string() + "\n" + code);
    return fmt::format(R"({{ name = "{}"; command = ["/bin/sh", "{}"]; timeout = "{}"; {} }})", name, file.string(),
                       timeout, keys);
  }

  Findings findings(Stage stage = Stage::prolog, const WaitLimit& limit = {}) const {
    Measurement host{.check = "host", .node = "n1", .outcome = Outcome::verified};
    host.readings = run_scripts({config, "n1", stage, {}, {}, limit});
    assess(host, {});
    return judge({host}, {});
  }

  Lines said(Stage stage = Stage::prolog, const WaitLimit& limit = {}) const {
    Lines lines;
    for (const Finding& finding : findings(stage, limit)) {
      if (finding.verdict != Verdict::pass)
        lines.push_back(fmt::format("{} {}", name_of(finding.verdict), finding.summary()));
    }
    return lines;
  }

  Names due(const ScriptOccasion& occasion, const ScriptPasts& pasts = {}) const {
    Names names;
    for (const SiteScript& script : scripts_due(config.site, occasion, pasts)) names.push_back(script.name);
    return names;
  }

  void configure_each_stage() {
    configure(join(Lines{entry("any", ""), entry("nhc", "", R"(stages = "Prolog"; required = true;)"),
                         entry("diag", "", R"(stages = ["sweep"]; interval = "1d";)", "30m"),
                         entry("long", "", R"(stages = ["resume"];)", "2h")}));
  }

  bool has(const std::string& file) const { return fs::exists(folder.path() / file); }

  Scratch folder;
  Config config;
};

TEST_F(SiteScripts, AFailureIsQuotedByItsLastLine) {
  configure(entry("disk", R"(seq 100000; printf '/tmp is full\r\n\n' >&2; exit 3)") + "," +
            entry("clock", "printf \"$SANITY_NODE $SANITY_STAGE\"; exit 1", R"(on_fail = "warn";)"));
  EXPECT_THAT(said(), ElementsAre("fault disk exited 3: /tmp is full", "warn clock exited 1: n1 prolog"));
  EXPECT_THAT(said(Stage::epilog), IsEmpty());
}

TEST_F(SiteScripts, OneThatItselfFailsNeverDrains) {
  configure(join(Lines{R"({ command = "/no/such/absent"; })", entry("typo", "no-such-program"),
                       entry("killed", "kill -9 $$"), entry("chatty", "yes", "", "1s")}));
  EXPECT_THAT(said(), ElementsAre("inconclusive absent could not be started: No such file or directory",
                                  StartsWith("inconclusive typo could not be started"),
                                  "inconclusive killed was ended by signal 9",
                                  StartsWith("inconclusive chatty timed out after 1 s")));
}

TEST_F(SiteScripts, ItsChildrenNeitherHoldUsUpNorOutliveIt) {
  configure(entry("daemon", "sleep 600 & echo $! >pid"));
  EXPECT_THAT(said(), IsEmpty());
  const std::string pid = first_line(folder.path() / "pid");
  ASSERT_FALSE(pid.empty());
  // A dead process has no program, even while nobody has reaped it.
  for (std::error_code gone; fs::exists("/proc/" + pid + "/exe", gone);) std::this_thread::yield();
}

TEST_F(SiteScripts, OnlyTheListedStatusesAreFaultsAndTheChosenLineIsQuoted) {
  const std::string keys = R"(fail_statuses = [205, 226]; quote = "Fail";)";
  configure(entry("diag", R"(printf '| pcie | Pass |\n| memory   | Fail    |\n+---+\n'; exit 226)", keys) + "," +
            entry("down", "echo no host engine; exit 235", keys) + "," + entry("fine", "echo Fail", keys));
  EXPECT_THAT(said(), ElementsAre("fault diag exited 226: memory Fail",
                                  "inconclusive down could not check, and exited 235: no host engine"));
}

TEST_F(SiteScripts, ARequiredOneWithoutAnAnswerMovesTheJobAndDrainsNothing) {
  for (const char* code : {"trap 'exit 0' TERM; sleep 600 & wait", "no-such-program", "kill -9 $$"}) {
    configure(entry("nhc", code, "required = true;", "1s"));
    const Plan plan = make_plan(config, {.on_fail = OnFail::warn}, "", 0);
    const Decision decision = decide(findings(), plan, {.usable_nodes = {"n1", "n2"}});
    EXPECT_EQ(decision.action, JobAction::requeued) << code;
    EXPECT_THAT(decision.avoid, ElementsAre("n1"));
    EXPECT_THAT(decision.drains, IsEmpty());
  }
}

TEST_F(SiteScripts, ARequiredOneRunsThoughTheRestOfHostCannot) {
  configure(entry("nhc", "exit 1", "required = true;"));
  config.state_dir_trouble = "is full";
  EXPECT_EQ(overall(judge(look({config, "n1", Stage::prolog}, {"host"}), {})), Verdict::fault);
}

TEST_F(SiteScripts, NoneDropsAllButTheRequired) {
  configure_each_stage();
  const Plan plan = make_plan(config, {.drop_defaults = true}, "", 0);
  EXPECT_THAT(plan.node_checks, ElementsAre("host"));
  EXPECT_THAT(due({.only_required = plan.only_required_scripts}), ElementsAre("nhc"));
  EXPECT_FALSE(make_plan(config, {}, "", 0).only_required_scripts);
  configure(entry("any", ""));
  EXPECT_THAT(make_plan(config, {.drop_defaults = true}, "", 0).node_checks, IsEmpty());
}

TEST_F(SiteScripts, EachRunsInItsOwnStages) {
  configure_each_stage();
  EXPECT_THAT(due({Stage::prolog}), ElementsAre("any", "nhc"));
  EXPECT_THAT(due({Stage::run}), ElementsAre("any", "nhc"));
  EXPECT_THAT(due({Stage::confirm}), ElementsAre("any"));
  EXPECT_THAT(due({Stage::sweep}), ElementsAre("any", "diag"));
  EXPECT_THAT(due({.stage = Stage::sweep, .out_of_service = true}), IsEmpty());
  EXPECT_THAT(due({.stage = Stage::retest, .out_of_service = true}), ElementsAre("any", "long"));
  EXPECT_THAT(due({Stage::retest}), ElementsAre("any"));
  EXPECT_THAT(due({Stage::daemon}), IsEmpty());

  EXPECT_EQ(time_for_scripts(config, "n1", Stage::prolog), 65s);
  EXPECT_EQ(time_for_scripts(config, "n1", Stage::sweep), 2h + 5s);
  EXPECT_EQ(time_for_scripts(config, "n1", Stage::retest), 2h + 5s);
  EXPECT_EQ(time_for_scripts(config, "n1", Stage::epilog), 0s);
}

TEST_F(SiteScripts, TheSweepLeavesAnIntervalAfterAnythingButAFault) {
  configure_each_stage();
  const auto swept = [&](Verdict verdict) {
    return ScriptPasts{{"diag", after_run({}, config.site.scripts.at(2), {Stage::sweep, 100'000}, verdict)}};
  };
  EXPECT_THAT(due({Stage::sweep, 186'399}, swept(Verdict::pass)), ElementsAre("any"));
  EXPECT_THAT(due({Stage::sweep, 186'400}, swept(Verdict::pass)), ElementsAre("any", "diag"));
  EXPECT_THAT(due({Stage::sweep, 5}, swept(Verdict::pass)), ElementsAre("any", "diag"));
  EXPECT_THAT(due({Stage::sweep, 100'001}, swept(Verdict::fault)), ElementsAre("any", "diag"));
}

TEST_F(SiteScripts, TheOneThatDrainedANodeRunsAtItsResume) {
  configure_each_stage();
  const SiteScript& diag = config.site.scripts.at(2);
  ScriptOccasion resume{.stage = Stage::retest, .out_of_service = true};
  ScriptPast past = after_run({}, diag, {Stage::sweep}, Verdict::fault);
  past = after_run(past, diag, resume, Verdict::pass);
  EXPECT_THAT(due(resume, {{"diag", past}}), ElementsAre("any", "diag", "long"));
  past = after_run(past, diag, {Stage::sweep}, Verdict::pass);
  EXPECT_THAT(due(resume, {{"diag", past}}), ElementsAre("any", "long"));

  // A node that has lost its state_dir.
  resume.drain = parse_drain_reason("sanity: host diag exited 226: memory Fail (idle sweep)");
  EXPECT_THAT(due(resume), ElementsAre("any", "diag", "long"));
  resume.drain = parse_drain_reason("sanity: host /home is not mounted (job 7)");
  EXPECT_THAT(due(resume), ElementsAre("any", "long"));
}

TEST_F(SiteScripts, OneThatMustGiveWayIsAskedToStopFirst) {
  configure(entry("diag", "trap 'touch stopped; exit 1' TERM; touch started; sleep 600 & wait"));
  struct Arrival {};
  const auto arrive = [&] {
    if (has("started")) throw Arrival();
  };
  EXPECT_THROW(said(Stage::sweep, {.tick = arrive}), Arrival);
  EXPECT_TRUE(has("stopped"));
}

TEST_F(SiteScripts, ASweepsGiveWayToARetest) {
  configure(entry("diag", "touch started; sleep 600; exit 1"));
  std::jthread retest([&] {
    while (!has("started")) std::this_thread::sleep_for(10ms);
    push_sweep_aside(config, SweepPart::scripts);
  });
  EXPECT_THAT(said(Stage::sweep), IsEmpty());
}

TEST_F(SiteScripts, TheStagesDeadlineCutsOneShort) {
  configure(entry("slow", "sleep 600"));
  EXPECT_THAT(said(Stage::prolog, {Clock::now()}), ElementsAre("inconclusive slow timed out after 1 s"));
}

TEST_F(SiteScripts, WhatCannotWorkIsRefusedAtLoad) {
  const auto refused = [&](const std::string& entries, const std::string& more = "") {
    return refusal([&] { configure(entries, more); });
  };
  EXPECT_THAT(refused(entry("a", "", "required = true;", "108s")), HasSubstr("prolog_budget of 121 s or more"));
  EXPECT_THAT(refused(entry("a", "", R"(required = true; stages = "sweep";)")), HasSubstr("lack \"prolog\""));
  EXPECT_THAT(refused(entry("a", "", R"(interval = "1h";)")), HasSubstr("name \"sweep\""));
  EXPECT_THAT(refused(entry("a", "", R"(stages = "sweep";)"), R"(sweep = { checks = "gpu"; };)"), HasSubstr("never"));
  EXPECT_THAT(refused(entry("a", "", R"(stages = "epilog";)")), HasSubstr("prolog, sweep"));
  EXPECT_THAT(refused(entry("a", "", "stages = [];")), HasSubstr("no stage"));
  EXPECT_THAT(refused(entry("a", "", "fail_statuses = [0];")), HasSubstr("fail_statuses"));
  EXPECT_THAT(refused(entry("a", "") + "," + entry("a", "", R"(stages = "sweep";)")), HasSubstr("two scripts"));

  EXPECT_THAT(refused("", R"(node_groups = ( { nodes = "n1"; host = { scripts = ( )" +
                              entry("a", "", R"(stages = "prolog";)", "1h") + " ); }; } );"),
              HasSubstr("prolog_budget"));

  configure(entry("a", "", "required = true;", "107s"));
  configure(entry("a", "", "required = true;", "3m"), R"(limits = { prolog_budget = "4m"; };)");
  // As release 0.1.0 accepted it.
  configure(entry("a", "", "", "1h") + "," + entry("a", ""));
}

}  // namespace
}  // namespace sanity::engine
