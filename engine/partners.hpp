// Which nodes a retest is run with.
#pragma once

#include <functional>

#include "slurm/scheduler.hpp"

namespace sanity::engine {

struct PartnerNeed {
  std::size_t least = 0;
  std::size_t most = 0;  // it gets these if they are idle, and does not wait for them
  bool near = false;     // those on its own switch come first
};

// What Slurm shows at one moment.
struct ClusterView {
  NodeStates states;
  std::map<std::string, slurm::NodeKind> kinds;
  Topology topology;
  std::vector<slurm::ListedReservation> reservations;  // of others, that begin before a test would end
  std::map<std::string, slurm::Tenancy> tenancies;     // empty unless the command may wait for jobs
  std::set<std::string> held;                          // by this command
};

struct PartnerRules {
  std::string reservation;        // one of the site's whose nodes may be borrowed
  std::set<std::string> taken;    // by this command's other tests
  std::set<std::string> awaited;  // by those that cannot start yet
  std::set<std::string> unfit;    // these have failed
  // Whether it is a suspect too, or is yet to be tested. Such a node is never the only partner.
  std::function<bool(const std::string&)> is_in_doubt = [](const std::string&) { return false; };
};

enum class PartnerOutlook : std::uint8_t {
  idle,          // the test can start with these
  busy,          // it can once the jobs on these have ended
  after_others,  // it can once this command's other tests have done with these
  none,
};

struct PartnerChoice {
  PartnerOutlook outlook = PartnerOutlook::none;
  Names partners;
  std::string lack;  // why there are none, for people
};

// The other nodes that share a partition and the GRES with it, in whatever state.
Names likes_of(const std::map<std::string, slurm::NodeKind>& kinds, const std::string& node);

// Likes that are in service, and in nobody's reservation. Of busy ones, those that are sure to be free first.
PartnerChoice choose_partners(const ClusterView& view, const std::string& node, const PartnerNeed& need,
                              const PartnerRules& rules);

}  // namespace sanity::engine
