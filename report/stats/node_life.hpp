// One node's faults and outages, put together from its incidents, Slurm's events and its present state.
#pragma once

#include "report/stats/sources.hpp"

namespace sanity::report::stats {

// One fault, however many stages and jobs met it.
struct NodeFault {
  std::int64_t time = 0;  // when it was first seen
  std::string cause;      // the name of a finding's reason, or "crash"
  std::string check;
  std::string summary;  // for people
  bool drill = false;
  bool not_ready = false;
  bool only_observed = false;
  bool remedied = false;
  std::vector<std::pair<std::uint32_t, std::int64_t>> jobs;  // that met it, each with the time
};

// How the end of an outage is known. One that is `noticed` came no later than its time, and one that is `unknown` too.
enum class OutageEnd : std::uint8_t { recorded, noticed, unknown, open, presumed_open };

struct NodeOutage {
  std::int64_t start = 0;
  std::int64_t end = 0;
  OutageEnd how = OutageEnd::recorded;
  std::optional<std::size_t> fault;  // unset if someone else took the node out
};

struct NodeLife {
  std::vector<NodeFault> faults;
  std::vector<NodeOutage> outages;
};

struct SlurmsView {
  std::vector<slurm::NodeEvent> events;
  bool answered = false;
  std::optional<NodeState> state;  // unset also if the node has left the cluster
};

NodeLife trace_node(const store::NodeIncidents& incidents, const SlurmsView& slurm, std::int64_t now);

}  // namespace sanity::report::stats
