#include "tools/doctor/rules.hpp"

#include <functional>

#include <gmock/gmock.h>

#include "tools/doctor/node_answers.hpp"

namespace sanity::doctor {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const std::string libexec = "/opt/sc/libexec/sanity-check/";
const std::string plugin = "/opt/sc/lib/slurm/sanity-check.so";

// As the manual describes it.
struct Installation {
  HostFacts host{
      .prefix = "/opt/sc",
      .config = {.file = "/etc/slurm/sanity-check.conf", .shared_dir = "/shared/sc"},
      .setting_lines = {{"policy.mode", {"/etc/slurm/sanity-check.conf", 24, "  mode = ", "; # a"}},
                        {"limits.prolog_budget", {"/etc/slurm/sanity-check.conf", 9, "prolog_budget = ", ";"}}},
      .brake = {.now = 100'000},
      .plugin = {.release = 2411},
      .missing_libraries = {{"stage", {}}, {"worker-cuda", {}}}};
  SlurmFacts slurm{.conf_file = "/etc/slurm/slurm.conf",
                   .written = SlurmConf(),
                   .version = "24.11.5",
                   .stack_file = "/etc/slurm/plugstack.conf",
                   .stack = {{"/etc/slurm/plugstack.conf", true, plugin}},
                   .mpi_plugins = {{"none", "pmi2", "pmix"}}};

  Installation() {
    host.config.policy.default_checks = {"host"};
    hook("prolog", libexec + "prolog");
    hook("epilog", libexec + "epilog");
    hook("healthcheckprogram", libexec + "sweep");
    set("healthcheckinterval", "300");
    set("prologflags", "Alloc,DeferBatch");
    set("batchstarttimeout", "600");
  }

  void set(const std::string& key, const std::string& value) { slurm.written->settings[key] = {value}; }
  void hook(const std::string& key, const std::string& path) {
    set(key, path);
    slurm.written->hooks[key] = path.starts_with(libexec) ? HookTrace{.calls = {{path}}} : HookTrace();
  }
  HookTrace& sites(const std::string& key, const std::string& path) {
    hook(key, path);
    return slurm.written->hooks[key];
  }
  void states(const char* version, const char* words) {
    slurm.version = version;
    host.plugin.release = 0;
    set("healthchecknodestate", words);
  }
  void drain(int count, std::time_t since) {
    slurm.nodes.emplace();
    for (int node = 0; node < 1000; ++node)
      (*slurm.nodes)[std::to_string(node)] = {node < count, "sanity: gemm slow", since};
  }
  void unset(const std::string& key) {
    slurm.written->settings.erase(key);
    slurm.written->hooks.erase(key);
  }
  PathFacts& path(Purpose purpose, unsigned mode, Inode above = {"/x"}) {
    return host.paths.emplace_back(PathFacts{purpose, "/x/y", {{.path = "/x/y", .mode = mode}, std::move(above)}});
  }
  Diagnostics judge() const { return judge_installation(slurm, host); }
};

using Change = std::function<void(Installation&)>;

struct Case {
  const char* name;
  Change change;
  const char* topic = "";
  std::string line;  // the first of those that set it right
  Severity severity = Severity::mistake;
};

using I = Installation;

const std::vector<Case> faults = {
    {"NoProlog", [](I& i) { i.unset("prolog"); }, "Prolog", "Prolog=" + libexec + "prolog"},
    {"TheSitesOwnProlog", [](I& i) { i.sites("prolog", "/etc/p.sh").own_script = "/etc/p.sh"; }, "Prolog",
     libexec + "prolog || exit"},
    {"AFolderWithoutOurProlog", [](I& i) { i.sites("prolog", "/etc/p.d/*").free_link = "/etc/p.d/sanity-check"; },
     "Prolog", "ln -s " + libexec + "prolog /etc/p.d/sanity-check"},
    {"AnOlderInstallationsProlog",
     [](I& i) { i.sites("prolog", "/old/prolog").calls = {{"/old/prolog", HookTarget::other}}; }, "Prolog",
     "Prolog=" + libexec + "prolog"},
    {"ThePrologTwice", [](I& i) { i.slurm.written->hooks["prolog"].calls.emplace_back(); }, "Prolog"},
    {"APrologThatMayNotRun", [](I& i) { i.slurm.written->hooks["prolog"].calls[0].flow.reach = Reach::maybe; },
     "Prolog", "", Severity::warning},
    {"ASweepThatIsNeverReached",
     [](I& i) { i.sites("healthcheckprogram", "/h") = {.calls = {{.flow = {Reach::never}}}, .own_script = "/h"}; },
     "HealthCheckProgram", libexec + "sweep || exit"},
    {"APrologOfTheNodesAlone", [](I& i) { i.sites("prolog", "/etc/sanity.sh").absent = {"/etc/sanity.sh"}; }, "Prolog",
     "", Severity::warning},
    {"APrologOfTheNodesAloneOnALoginNodeWithAGpu",
     [](I& i) {
       i.host.runs_jobs = true;
       i.sites("prolog", "/p").absent = {"/p"};
     },
     "Prolog", "", Severity::warning},
    {"APrologThatANodeLacks",
     [](I& i) {
       i.slurm.host_is_node = true;
       i.sites("prolog", "/p").absent = {"/p"};
     },
     "Prolog"},
    {"AFolderOfTheNodesAlone", [](I& i) { i.sites("prolog", "/p") = {.unseen = {"/p.d"}, .own_script = "/p"}; },
     "Prolog", "", Severity::warning},
    {"APrologForRootsEyes", [](I& i) { i.sites("prolog", "/p").unreadable = {"/p"}; }, "Prolog", "", Severity::warning},
    {"NoEpilog", [](I& i) { i.unset("epilog"); }, "Epilog", "Epilog=" + libexec + "epilog", Severity::warning},
    {"NoSweep", [](I& i) { i.unset("healthcheckprogram"); }, "HealthCheckProgram",
     "HealthCheckProgram=" + libexec + "sweep", Severity::note},
    {"ASweepWithNoInterval", [](I& i) { i.unset("healthcheckinterval"); }, "HealthCheckInterval",
     "HealthCheckInterval=300"},
    {"ASweepOfBusyNodes", [](I& i) { i.set("healthchecknodestate", "ALLOC"); }, "HealthCheckNodeState",
     "HealthCheckNodeState=ALLOC,IDLE"},
    {"ASweepAtStartAlone", [](I& i) { i.states("25.11.0", "START_ONLY"); }, "HealthCheckNodeState",
     "HealthCheckNodeState=IDLE"},
    {"ASweepAtBootAlone", [](I& i) { i.states("26.05.1", "reboot_only"); }, "HealthCheckNodeState",
     "HealthCheckNodeState=IDLE"},
    {"StatesThatAreFatalAlready", [](I& i) { i.states("25.11.0", "CYCLE,START_ONLY,IDLE"); }, "HealthCheckNodeState",
     "HealthCheckNodeState=IDLE,CYCLE"},
    {"AStateThatALaterSlurmWouldDieOf", [](I& i) { i.states("22.05.8", "START_ONLY,MIXED"); }, "HealthCheckNodeState",
     "HealthCheckNodeState=MIXED,IDLE"},
    {"StatesForAnUnknownSlurm", [](I& i) { i.states("", "START_ONLY"); }, "HealthCheckNodeState",
     "HealthCheckNodeState=IDLE"},
    {"AStateThatThisSlurmIgnores", [](I& i) { i.states("22.05.8", "ALLOC,NONDRAINED_IDLE"); }, "HealthCheckNodeState",
     "HealthCheckNodeState=ALLOC,IDLE"},
    {"AShortTimeoutForTheEpilogAlone", [](I& i) { i.set("epilogtimeout", "60"); }, "EpilogTimeout",
     "EpilogTimeout=600"},
    {"ABudgetBeyondAnyTimeout", [](I& i) { i.host.config.limits.prolog_budget = std::chrono::days(1); },
     "BatchStartTimeout", R"(prolog_budget = "120s";)"},
    {"TheBrakeIsOn", [](I& i) { i.host.brake.setting.on = true; }, "brake", "/opt/sc/bin/sanity-check brake off"},
    {"TheBrakeHasTripped", [](I& i) { i.drain(16, 99'990); }, "brake", "/opt/sc/bin/sanity-check brake off"},
    {"TooManyNodesAreDrained", [](I& i) { i.drain(100, 1); }, "brake"},
    {"APartitionObserves", [](I& i) { i.host.config.partitions = {{"debug", {.mode = Mode::observe}}}; }, "mode", "",
     Severity::note},
    {"ACheckObserves", [](I& i) { i.host.config.policy.observe_checks = {"gemm"}; }, "observe_checks", "",
     Severity::note},
    {"FailuresOnlyWarn", [](I& i) { i.host.config.policy.on_fail = OnFail::warn; }, "on_fail", "", Severity::note},
    {"NoDefaultChecks", [](I& i) { i.host.config.policy.default_checks.clear(); }, "default_checks", "",
     Severity::note},
    {"NoFlags", [](I& i) { i.unset("prologflags"); }, "PrologFlags", "PrologFlags=Alloc,DeferBatch"},
    {"NoDeferBatch", [](I& i) { i.set("prologflags", "Contain"); }, "PrologFlags", "PrologFlags=Contain,DeferBatch"},
    {"NoHold", [](I& i) { i.set("prologflags", "alloc,nohold,deferbatch"); }, "PrologFlags",
     "PrologFlags=alloc,deferbatch"},
    {"AShortTimeout", [](I& i) { i.set("prologepilogtimeout", "359"); }, "PrologEpilogTimeout",
     "PrologEpilogTimeout=600"},
    {"AShortTimeoutForThePrologAlone", [](I& i) { i.set("prologtimeout", "60"); }, "PrologTimeout",
     "PrologTimeout=600"},
    {"TheDefaultBatchStartTimeout", [](I& i) { i.unset("batchstarttimeout"); }, "BatchStartTimeout",
     "BatchStartTimeout=600"},
    {"ABudgetBeyondTheTimeout", [](I& i) { i.host.config.limits.prolog_budget = std::chrono::seconds(900); },
     "BatchStartTimeout", "BatchStartTimeout=1140"},
    {"ARebootWithNoProgram",
     [](I& i) {
       i.host.config.remedies.reboot = true;
       i.set("resumetimeout", "600");
     },
     "remedies.reboot", "RebootProgram=/sbin/reboot", Severity::warning},
    {"ARebootUnderTheDefaultResumeTimeout",
     [](I& i) {
       i.host.config.remedies.reboot = true;
       i.set("rebootprogram", "/r");
     },
     "remedies.reboot", "ResumeTimeout=1800", Severity::warning},
    {"AControllerThatWasNotRestarted", [](I& i) { (i.slurm.running = i.slurm.written)->settings.erase("prologflags"); },
     "PrologFlags", SANITY_SLURM_BIN_DIR "/scontrol reconfigure"},
    {"AControllerThatIsDown", [](I& i) { i.slurm.controller_error = "down"; }, "controller", "", Severity::warning},
    {"NoSlurm", [](I& i) { i.slurm.written.reset(); }, "slurm.conf"},
    {"NoPlugin", [](I& i) { i.slurm.stack.clear(); }, "plugstack", "required " + plugin},
    {"AnOptionalPlugin", [](I& i) { i.slurm.stack[0].required = false; }, "plugstack", "required " + plugin},
    {"ACopiedPlugin", [](I& i) { i.slurm.stack[0].plugin = "/lib/sanity-check.so"; }, "plugstack",
     "required " + plugin},
    {"ThePluginTwice", [](I& i) { i.slurm.stack.push_back(i.slurm.stack[0]); }, "plugstack", "required " + plugin},
    {"PyxisFirst", [](I& i) { i.slurm.stack.insert(i.slurm.stack.begin(), {.plugin = "/lib/spank_pyxis.so"}); },
     "plugstack", "required " + plugin},
    {"ASlurmThatThePluginDoesNotKnow", [](I& i) { i.slurm.version = "26.11.1"; }, "plugin"},
    {"NoBridgeToMpi", [](I& i) { i.host.runs_jobs = !(i.host.has_mpi = false); }, "MPI", "", Severity::note},
    {"NoCurlForAWebhook",
     [](I& i) {
       i.host.runs_jobs = true;
       i.host.config.notify.webhooks.emplace_back();
       i.host.missing_libraries["notify"] = {"libcurl.so.4"};
     },
     "libraries"},
    {"APluginThatDoesNotLoad", [](I& i) { i.host.plugin = {"GLIBC_2.38 not found"}; }, "plugin"},
    {"NoPmix", [](I& i) { i.slurm.mpi_plugins->pop_back(); }, "PMIx", "", Severity::note},
    {"LinuxNamespaces", [](I& i) { i.set("namespacetype", "namespace/linux"); }, "NamespaceType", "",
     Severity::warning},
    {"TheEntireStepInANamespace",
     [](I& i) {
       i.set("jobcontainertype", "job_container/tmpfs");
       i.slurm.entire_step_in_namespace = true;
     },
     "EntireStepInNS", "", Severity::warning},
    {"PluginsInANamespace",
     [](I& i) {
       i.set("namespacetype", "namespace/tmpfs");
       i.set("slurmdparameters", "config_overrides,contain_spank");
     },
     "SlurmdParameters", "", Severity::warning},
    {"SlingshotInTheFileAndTheController",
     [](I& i) {
       i.set("switchtype", "switch/hpe_slingshot");
       i.slurm.running = i.slurm.written;
     },
     "SwitchType", "", Severity::warning},
    {"Imex", [](I& i) { i.set("switchtype", "switch/nvidia_imex"); }, "SwitchType", "", Severity::warning},
    {"ThePrologInTheJob", [](I& i) { i.set("prologflags", "RunInJob,DeferBatch"); }, "RunInJob", "", Severity::note},
    {"ABrokenSrun", [](I& i) { i.slurm.mpi_plugins.reset(); }, "srun"},
    {"ABrokenConfiguration", [](I& i) { i.host.config_error = "1: unknown key"; }, "configuration"},
    {"ObserveMode", [](I& i) { i.host.config.policy.mode = Mode::observe; }, "mode", R"(  mode = "enforce"; # a)",
     Severity::warning},
    {"ADrillLeftOn", [](I& i) { i.host.config.drills.emplace_back(); }, "drills", "", Severity::warning},
    {"AUsersProgram", [](I& i) { i.path(Purpose::program, 0755).chain[0].root_owns = false; }, "programs",
     "chown root /x/y"},
    {"AProgramInAnOpenFolder", [](I& i) { i.path(Purpose::program, 0755, {.path = "/x", .mode = 0777}); }, "programs",
     "chmod go-w /x"},
    {"AProgramForRootAlone", [](I& i) { i.path(Purpose::program, 0700); }, "programs", "chmod a+rx /x/y"},
    {"AMissingProgram", [](I& i) { i.path(Purpose::program, 0).chain.clear(); }, "programs"},
    {"AConfigurationForRootAlone", [](I& i) { i.path(Purpose::settings, 0600); }, "files", "chmod a+r /x/y"},
    {"ASecretForAll", [](I& i) { i.path(Purpose::secret, 0644); }, "notify", "chmod 600 /x/y", Severity::warning},
    {"AnOpenSharedDir", [](I& i) { i.path(Purpose::shared, 01777); }, "shared_dir", "chmod go-w /x/y"},
    {"ASharedDirThatSquashesRoot", [](I& i) { i.path(Purpose::shared, 0755).refuses_root = true; }, "shared_dir"},
    {"ASharedDirThatHangs", [](I& i) { i.host.paths = {{.purpose = Purpose::shared, .error = "no answer"}}; },
     "shared_dir"},
    {"AStateDirOnNfs", [](I& i) { i.path(Purpose::state, 0755).on_network = true; }, "state_dir"},
    {"OneFolderForBoth", [](I& i) { i.host.config.state_dir = "/shared/sc/"; }, "state_dir"},
    {"NoWorkersOnALoginNode",
     [](I& i) { i.host.paths = {{Purpose::node_program, "/x/worker-cpu"}, {Purpose::node_program, "/x/worker-node"}}; },
     "programs", "", Severity::note},
    {"NoWorkerOnAComputeNode",
     [](I& i) {
       i.host.runs_jobs = true;
       i.host.paths = {{Purpose::node_program, "/x/worker-cpu"}};
     },
     "programs"},
    {"NoCudaOnAGpuNode",
     [](I& i) {
       i.host.has_gpu = i.host.runs_jobs = true;
       i.host.missing_libraries["worker-cuda"] = {"libcublasLt.so.13"};
     },
     "libraries"},
};

const std::vector<Case> variants = {
    {"AsInTheManual", [](I&) {}},
    {"AScriptThatCallsOurs", [](I& i) { i.sites("prolog", "/p.sh").calls = {{libexec + "prolog"}}; }},
    {"AStateThatMeansAnyToThisSlurm", [](I& i) { i.states("24.11.5", "START_ONLY"); }},
    {"IdleNodesThatAreNotDrained", [](I& i) { i.states("23.02.1", "NONDRAINED_IDLE,CYCLE"); }},
    {"NoLimitToAStart", [](I& i) { i.set("batchstarttimeout", "UNLIMITED"); }},
    {"DrainsOfLongAgo", [](I& i) { i.drain(16, 1); }},
    {"PrivateTmpAlone", [](I& i) { i.set("jobcontainertype", "job_container/tmpfs"); }},
    {"NamespaceOptionsWithoutTheirPlugin",
     [](I& i) {
       i.set("slurmdparameters", "contain_spank");
       i.slurm.entire_step_in_namespace = true;
     }},
    {"AnUpgradedSlurm", [](I& i) { i.slurm.version = "25.05.1"; }},
    {"NoCurlAndNobodyToNotify", [](I& i) { i.host.missing_libraries["notify"] = {"libcurl.so.4"}; }},
    {"NoMungeAndNoDaemon", [](I& i) { i.host.missing_libraries["launch"] = {"libmunge.so.2"}; }},
    {"NoTimeout", [](I& i) { i.set("prologepilogtimeout", "65534"); }},
    {"PyxisSecond", [](I& i) { i.slurm.stack.push_back({.plugin = "/lib/spank_pyxis.so"}); }},
    {"NoCudaOnALoginNode", [](I& i) { i.host.missing_libraries["worker-cuda"] = {"libcublasLt.so.13"}; }},
    {"AStickyFolderAbove", [](I& i) { i.path(Purpose::shared, 0755, {.path = "/x", .mode = 01777}); }},
    {"AStateDirNotYetMade", [](I& i) { i.path(Purpose::state, 0).chain.clear(); }},
};

Diagnostics diagnostics_on(const Case& test) {
  Installation installation;
  test.change(installation);
  return installation.judge();
}

TEST(Doctor, NamesEachMistakeAloneWithTheLineThatMendsIt) {
  for (const Case& test : faults) {
    SCOPED_TRACE(test.name);
    const Diagnostics diagnostics = diagnostics_on(test);
    EXPECT_EQ(diagnostics.size(), 1);
    for (const Diagnostic& diagnostic : diagnostics) {
      EXPECT_EQ(diagnostic.topic, test.topic);
      EXPECT_EQ(diagnostic.severity, test.severity);
      const Lines lines = diagnostic.cure.main_step().lines;
      EXPECT_EQ(lines.empty() ? "" : lines[0], test.line);
    }
  }
}

TEST(Doctor, AcceptsEachRightWayToInstall) {
  for (const Case& test : variants) EXPECT_THAT(diagnostics_on(test), IsEmpty()) << test.name;
}

TEST(Doctor, SaysWhetherTheChecksAct) {
  const auto enforcing = [](const Change& change) {
    Installation installation;
    change(installation);
    return enforcing_of(installation.slurm, installation.host);
  };
  EXPECT_EQ(enforcing([](I&) {}), Enforcing::yes);
  EXPECT_EQ(enforcing([](I& i) { i.host.config.policy.observe_checks = {"gemm"}; }), Enforcing::partly);
  EXPECT_EQ(enforcing([](I& i) { i.host.config.policy.mode = Mode::observe; }), Enforcing::no);
  EXPECT_EQ(enforcing([](I& i) { i.host.brake.setting.on = true; }), Enforcing::no);
  EXPECT_EQ(enforcing([](I& i) { i.drain(16, 99'990); }), Enforcing::no);
}

TEST(Comparison, NamesTheOddTheSilentAndTheCutOff) {
  const NodeAnswer usual{{{"driver", "580.65"}, {"configuration", "a"}}};
  const NodeAnswer odd{
      {{"driver", "570.1"}, {"configuration", "b"}},
      {{Severity::mistake, "files", "f is closed.", {CureKind::open_to_readers, {to_run({"chmod a+r f"})}}}}};
  const NodeAnswers answers = {{"n1", Json(odd).get<NodeAnswer>()}, {"n2", usual}, {"n3", usual}};
  const NodeAnswer here{{{"driver", "the login node's"}, {"configuration", "a"}}};

  const Diagnostics diagnostics = compare_nodes({"n1", "n2", "n3", "n4", "n5"}, answers, here);
  ASSERT_EQ(diagnostics.size(), 4);
  EXPECT_THAT(diagnostics[0].text, HasSubstr("n4, n5: no answer"));
  EXPECT_EQ(diagnostics[1], (Diagnostic{Severity::mistake, "configuration", "n1: b, against a on n2 and 2 more."}));
  EXPECT_EQ(diagnostics[2], (Diagnostic{Severity::warning, "driver", "n1: 570.1, against 580.65 on n2 and 1 more."}));
  EXPECT_EQ(diagnostics[3].text, "n1: f is closed.");
  EXPECT_THAT(diagnostics[3].cure.main_step().lines, ElementsAre("chmod a+r f"));
}

TEST(Comparison, DoesNotRepeatWhatThisHostSaid) {
  const NodeAnswer same{{}, {{Severity::warning, "mode", "The checks only observe."}}};
  EXPECT_THAT(compare_nodes({"n1"}, {{"n1", same}}, same), IsEmpty());
}

}  // namespace
}  // namespace sanity::doctor
