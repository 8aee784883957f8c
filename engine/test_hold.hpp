// The reservation that keeps jobs off nodes in service while root tests them, or waits to.
#pragma once

#include "base/process.hpp"
#include "slurm/scheduler.hpp"

namespace sanity::engine {

constexpr std::string_view test_hold_prefix = "sanity-retest-";

// Whether it is the site's own, and not one that the checks have made.
bool is_sites_own(const slurm::ListedReservation& reservation);
// Unless the name is empty or that of one of the site's reservations, throws InputError.
void require_reservation(const slurm::Scheduler& slurm, const std::string& name);

// It overlaps other reservations and running jobs, which go on. So a node is ours only once Slurm shows it unused
// after it was held, and in no other hold.
class TestHold {
 public:
  // `node` is the first of those to test, for the name. The hold ends by itself `length` after it was last changed.
  TestHold(slurm::Scheduler& slurm, const std::string& node, std::chrono::seconds length);
  // This one lasts until the process ends, in whatever way. A process of its own renews it, and then removes it.
  TestHold(slurm::Scheduler& slurm, const std::string& node);
  TestHold(const TestHold&) = delete;
  TestHold& operator=(const TestHold&) = delete;
  ~TestHold();

  const std::string& name() const { return name_; }
  const std::set<std::string>& nodes() const { return nodes_; }
  // These and no others. Throws slurm::Error.
  void keep(const std::set<std::string>& nodes);
  // Notices if it has run out while the controller was away, or if an administrator has deleted it.
  void compare_with(const std::vector<slurm::ListedReservation>& in_force);

 private:
  slurm::Scheduler& slurm_;
  std::string name_;
  std::chrono::seconds length_;
  std::set<std::string> nodes_;
  bool made_ = false;
  bool renewed_ = false;
  Descriptor lifeline_;  // the keeper acts when this closes
  std::optional<Process> keeper_;
};

}  // namespace sanity::engine
