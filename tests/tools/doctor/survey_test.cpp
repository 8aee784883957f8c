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
}

TEST(SlurmFiles, MpiPluginsIncludeTheVersionsOfPmix) {
  EXPECT_THAT(parse_mpi_list("MPI plugin types are...\n\tnone\n\tpmix\nspecific pmix plugin versions available: "
                             "pmix_v4,pmix_v5\n"),
              ElementsAre("none", "pmix", "pmix_v4", "pmix_v5"));
}

TEST(Survey, FollowsPatternsLinksAndScripts) {
  const Scratch folder;
  const HostFacts host{.prefix = fs::canonical(folder.path())};
  folder.write("libexec/sanity-check/prolog", "");
  const std::string ours = host.program("prolog");
  folder.write("d/a", "#!/bin/sh\n" + ours + " || exit\n");
  folder.write("d/b", "#!/bin/sh\n# " + ours + "\n");
  fs::create_symlink(ours, folder.path() / "d/c");
  const auto found = with_hooks({{"prolog", {folder.path() / "d/*"}}}, host).hooks.at("prolog");
  ASSERT_EQ(found.size(), 3);
  EXPECT_TRUE(found[0].calls_ours);
  EXPECT_FALSE(found[1].calls_ours);
  EXPECT_EQ(found[2].target, ours);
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
  EXPECT_EQ(survey_plugin(SANITY_PLUGIN).release, fmt::format("{}.{:02}", SLURM_VERSION_MAJOR(SLURM_VERSION_NUMBER),
                                                              SLURM_VERSION_MINOR(SLURM_VERSION_NUMBER)));
}

}  // namespace
}  // namespace sanity::doctor
