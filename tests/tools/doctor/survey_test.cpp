#include "tools/doctor/survey.hpp"

#include <unistd.h>

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <slurm/slurm_version.h>

#include "base/subprocess.hpp"
#include "tests/support/scratch.hpp"
#include "tools/doctor/slurm_files.hpp"

namespace sanity::doctor {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;

TEST(SlurmFiles, ShownSettingsLoseTheirUnitsAndIndices) {
  const SlurmSettings settings = parse_shown_config(
      "Configuration data as of today\nBatchStartTimeout       = 10 sec\nEpilog                  = (null)\n"
      "Prolog[0]               = /a\nProlog[1]               = /b/*\nAuthInfo = cred_expire=5\n");
  EXPECT_EQ(settings, (SlurmSettings{
                          {"batchstarttimeout", {"10"}}, {"prolog", {"/a", "/b/*"}}, {"authinfo", {"cred_expire=5"}}}));
}

TEST(SlurmFiles, SlurmConfIsReadWithItsIncludesEvenIfTheyLoop) {
  const Scratch folder;
  folder.write("more.conf", "prologflags = Alloc,\\\nDeferBatch # Prolog=/no\nInclude slurm.conf\n");
  const auto settings = read_slurm_conf(folder.write("slurm.conf", "#Epilog=/no\nProlog=\"/a\"\nInclude more.conf\n"));
  EXPECT_EQ(setting(settings, "Prolog"), "/a");
  EXPECT_EQ(setting(settings, "PrologFlags"), "Alloc,DeferBatch");
  EXPECT_EQ(setting(settings, "Epilog"), "");
}

TEST(SlurmFiles, EntireStepInNsIsFoundOnAnyNodesLine) {
  const Scratch folder;
  EXPECT_TRUE(sets_entire_step_in_ns(folder.write("a", "NodeName=n1 BasePath=/x EntireStepInNS = True\n")));
  EXPECT_FALSE(sets_entire_step_in_ns(folder.write("b", "EntireStepInNS=false\nShared=true\n")));
  EXPECT_FALSE(sets_entire_step_in_ns(folder.path() / "absent"));
}

TEST(SlurmFiles, PluginsComeInTheOrderOfLoading) {
  const Scratch folder;
  const fs::path ours = folder.write("real/sanity-check.so", "");
  fs::create_symlink(ours, folder.path() / "link.so");
  const fs::path second = folder.write("d/20.conf", "required link.so\n");
  folder.write("d/10.conf", "# required /no.so\noptional /spank_pyxis.so runtime_path=/run\n");
  const auto stack = read_plugstack(folder.write("plugstack.conf", "include d/*\n"), "/none:" + folder.path().string());
  ASSERT_EQ(stack.size(), 2);
  EXPECT_EQ(stack[0].plugin, "/spank_pyxis.so");
  EXPECT_FALSE(stack[0].required);
  EXPECT_EQ(stack[1].plugin, fs::canonical(ours));
  EXPECT_EQ(stack[1].file, second);
  EXPECT_EQ(std::pair(stack[0].line, stack[0].top_line), std::pair(2, 1));
}

TEST(SlurmFiles, MpiPluginsIncludeTheVersionsOfPmix) {
  EXPECT_THAT(parse_mpi_list("MPI plugin types are...\n\tnone\n\tpmix\nspecific pmix plugin versions available: "
                             "pmix_v4,pmix_v5\n"),
              ElementsAre("none", "pmix", "pmix_v4", "pmix_v5"));
}

TEST(SlurmFiles, AKeyIsFoundInTheFileThatSetsItLast) {
  const Scratch folder;
  const fs::path more =
      folder.write("big.conf", "Prolog=/b\n  prologflags = Alloc # Epilog=/no\nBatchStartTimeout=1\n");
  const auto files =
      keys_in_includes(folder.write("slurm.conf", "Prolog=/a\ninclude %c.conf\nBatchStartTimeout=2\n"), "Big");
  EXPECT_EQ(files, (std::map<std::string, fs::path>{{"prolog", more}, {"prologflags", more}}));
}

TEST(Survey, OnlyALaterSlurmRunsSeveralPrologs) {
  const HostFacts host{.prefix = "/opt/sc"};
  const SlurmSettings settings = {{"prolog", {host.program("prolog"), "/absent/site"}}};
  const auto calls = [&](const char* version) {
    return with_hooks(settings, {.version = version}, host).hooks.at("prolog").calls.size();
  };
  EXPECT_EQ(calls("23.11.4"), 0);
  EXPECT_EQ(calls("24.05.1"), 1);
}

TEST(Survey, FindsTheValueThatCountsHoweverItIsWritten) {
  const auto marked = [](const std::string& main, const std::string& drop_in = "") {
    const Scratch folder;
    folder.write("more", "\nmode = \"observe\";\n");
    folder.write("s.conf.d/10.conf", drop_in);
    const auto place = find_setting_line(folder.write("s.conf", main), "policy", "mode");
    return place
               ? fmt::format("{}:{}:{}<>{}", place->file.filename().string(), place->line, place->before, place->after)
               : "none";
  };
  EXPECT_EQ(marked("# mode = \"observe\";\npolicy = {\n  mode = \"observe\"; # or \"observe\"\n};"),
            "s.conf:3:  mode = <>; # or \"observe\"");
  EXPECT_EQ(marked("\r\nPolicy : { MODE :\r\n\"Observe\" }\r\n"), "s.conf:3:<> }");
  EXPECT_EQ(marked(R"(partitions = ({ mode = "observe"; }); policy = { mode = "observe"; };)"),
            R"(s.conf:1:partitions = ({ mode = "observe"; }); policy = { mode = <>; };)");
  EXPECT_EQ(marked(R"(policy = { mode = "enforce"; };)", R"(policy = { mode = "observe"; };)"),
            "10.conf:1:policy = { mode = <>; };");
  EXPECT_EQ(marked("policy = {\n@include \"more\"\n};"), "more:2:mode = <>;");
  EXPECT_EQ(marked("policy = {};"), "none");
}

TEST(Survey, SeesAFileAndTheFoldersAboveIt) {
  const Scratch folder;
  const fs::path file = folder.write("a folder/file", "");
  fs::permissions(file, fs::perms::owner_read);
  const PathFacts facts = survey_path(Purpose::settings, file);
  ASSERT_GE(facts.chain.size(), 3);
  EXPECT_EQ(facts.chain[0].mode, 0400);
  EXPECT_EQ(facts.chain[1].path, fs::canonical(file.parent_path()));
  EXPECT_EQ(survey_path(Purpose::state, folder.path() / "absent").error, "");
  EXPECT_NE(survey_path(Purpose::state, file / "beneath").error, "");
}

TEST(Survey, ReadsThePluginsReleaseAndSaysWhyAFileDoesNotLoad) {
  const Scratch folder;
  EXPECT_NE(survey_plugin(folder.write("sanity-check.so", "text")).load_error, "");
  EXPECT_EQ(survey_plugin(SANITY_PLUGIN).release,
            (SLURM_VERSION_MAJOR(SLURM_VERSION_NUMBER) * 100 + SLURM_VERSION_MINOR(SLURM_VERSION_NUMBER)));
}

}  // namespace
}  // namespace sanity::doctor
