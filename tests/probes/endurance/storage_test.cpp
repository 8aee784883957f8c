#include <fstream>

#include "core/config/storage_dir.hpp"
#include "probes/checks/endurance/metadata.hpp"
#include "tests/probes/communication/on_a_team.hpp"
#include "tests/support/scratch.hpp"

namespace sanity::probes {
namespace {

using testing::HasSubstr;

class Storing : public OnATeam {
 protected:
  Storing() { scratch.write("thesis.tex", "the user's own"); }

  // The last node gets the drills.
  Workers start_writers(int size, const std::vector<Drill>& drills = {}) const {
    const LoopbackTeam team(size);
    Workers workers;
    for (int rank = 0; rank < size; ++rank) {
      WorkOrder work{.checks = {"storage"}, .settings = settings, .team = team.member(rank)};
      if (rank + 1 == size) work.drills = drills;
      workers.push_back(std::make_unique<WorkerProcess>(program, work, team.listeners[rank].get(),
                                                        std::vector{storage_dir_setting(folder)}));
    }
    return workers;
  }

  std::ptrdiff_t entries() const { return std::distance(std::filesystem::directory_iterator(scratch.path()), {}); }

  Scratch scratch;
  std::filesystem::path folder = scratch.path();
  Settings settings{{"storage.size", 8 << 20}, {"storage.streams", 2}, {"storage.rounds", 2}, {"storage.files", 20}};
};

TEST_P(Storing, AllNodesWriteAndOnlyTheUsersFilesRemain) {
  for (const auto& found : finish(start_writers(3))) {
    ASSERT_EQ(found.at(0).outcome, Outcome::verified) << found.at(0).detail;
    const auto& figures = found.at(0).figures;
    EXPECT_NEAR(figures.at("checkpoint_bytes"), 3 * (8 << 20), 1);
    for (const char* key : {"gb_per_s", "read_gb_per_s", "gb_per_s_from_1", "gb_per_s_from_2", "remove_p99_ms"}) {
      EXPECT_GT(figures.at(key), 0) << key;
    }
  }
  EXPECT_EQ(entries(), 1);
}

TEST_P(Storing, OneChangedBitIsFoundOnItsNode) {
  const auto found = finish(start_writers(2, {{.kind = "wrong-storage"}}));
  EXPECT_EQ(found.at(0).at(0).outcome, Outcome::verified);
  EXPECT_EQ(found.at(1).at(0).outcome, Outcome::wrong);
  EXPECT_THAT(found.at(1).at(0).detail, HasSubstr("changed at offset"));
}

TEST_P(Storing, ItLooksForSpaceForAllNodesFirst) {
  // Enough for one of them.
  settings["storage.size"] = static_cast<std::int64_t>(std::filesystem::space(folder).available / 3 * 2);
  const Measurement found = finish(start_writers(2)).at(0).at(0);
  EXPECT_EQ(found.outcome, Outcome::checker_error);
  EXPECT_THAT(found.detail, HasSubstr("GB are free"));
  EXPECT_EQ(entries(), 1);
}

TEST_P(Storing, AMissingFolderIsNamedAndNotMade) {
  folder /= "absent";
  EXPECT_THAT(finish(start_writers(1)).at(0).at(0).detail, HasSubstr("cannot make a folder in " + folder.string()));
  EXPECT_EQ(entries(), 1);
}

TEST_P(Storing, AWorkerThatIsKilledLeavesNothing) {
  settings["storage.files"] = 100'000;
  Workers workers = start_writers(1);
  workers.front()->progress_in("the operations on metadata");
  EXPECT_EQ(entries(), 2);
  workers.clear();
  for (int tries = 0; tries < 3000 && entries() > 1; ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  EXPECT_EQ(entries(), 1);
}

TEST(StorageFolder, WhatTakesItsNameIsNeitherUsedNorRemoved) {
  namespace fs = std::filesystem;
  const Scratch scratch;
  const fs::path moved = scratch.path() / "moved";
  scratch.write("theirs/0", "the user's own");
  fs::path name;
  {
    const OwnFolder folder(scratch.path());
    name = folder.path();
    std::ofstream(name / "left over").put('x');
    fs::rename(name, moved);
    fs::rename(scratch.path() / "theirs", name);
    std::atomic<std::int64_t> done = 0;
    time_metadata(folder, 1, done);
  }
  EXPECT_TRUE(fs::exists(name / "0"));
  EXPECT_TRUE(fs::is_empty(moved));
}

INSTANTIATE_TEST_SUITE_P(Cpu, Storing, testing::Values(DeviceKind::cpu));

}  // namespace
}  // namespace sanity::probes
