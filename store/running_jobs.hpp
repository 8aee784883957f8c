// The jobs that are between their prolog and their epilog on this node. The daemon reads the list under /run. Its copy
// in state_dir outlasts a crash, and then tells which jobs the node died under.
#pragma once

#include "core/config/config.hpp"
#include "core/config/hostlist.hpp"
#include "core/policy/plan.hpp"

namespace sanity::store {

// All of it is slurmd's word but the request, which has been parsed and written again.
struct RunningJob {
  std::uint32_t id = 0;
  int restart = 0;
  std::string node;  // this one
  std::string hostlist;
  std::string partition;
  std::string user;
  std::uint32_t uid = 0;
  std::string request;
  std::string boot;

  Names nodes() const { return expand_hostlist(hostlist); }
  Plan plan(const Config& config) const { return make_plan(config, decode_request(request), partition, restart); }
};

// A failure to write is only logged, and an entry that cannot be read is left out.
class RunningJobs {
 public:
  explicit RunningJobs(const Config& config);

  void add(RunningJob job) const;
  void remove(std::uint32_t job) const;
  // Removes those whose folders have been pruned, as where no epilog runs, and copies that an epilog could not remove.
  void prune() const;
  std::optional<RunningJob> find(std::uint32_t job) const;
  // By id.
  std::vector<RunningJob> all() const;
  // It changes whenever the list does.
  const fs::path& folder() const { return folder_; }

  // Those of an earlier boot that have not been set aside yet.
  std::vector<RunningJob> interrupted() const;
  void set_aside(const RunningJob& job) const;
  // Set aside or not.
  std::optional<RunningJob> find_interrupted(std::uint32_t job) const;

 private:
  fs::path run_dir_;
  fs::path folder_;
  fs::path copy_;
  fs::path sysroot_;
};

}  // namespace sanity::store
