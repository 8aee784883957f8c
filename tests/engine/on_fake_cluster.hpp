// A test's fixture: the fake scheduler, and a site that keeps its files in a scratch folder.
#pragma once

#include <gmock/gmock.h>

#include "tests/engine/fake_scheduler.hpp"
#include "tests/support/scratch.hpp"

namespace sanity::engine {

class OnFakeCluster : public testing::Test {
 protected:
  Names drained_nodes() const {
    Names names;
    for (const auto& [name, reason] : slurm.drained()) names.push_back(name);
    return names;
  }

  std::string admin_comment() const { return format_restart_log(slurm.the_job.restart_log); }

  Scratch folder;
  Config config{.file = "sanity-check.conf", .state_dir = folder.path() / "state", .run_dir = folder.path() / "run"};
  FakeScheduler slurm;
};

}  // namespace sanity::engine
