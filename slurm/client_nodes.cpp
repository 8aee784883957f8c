// Asking about nodes, and draining and reserving them.
#include <algorithm>
#include <ctime>
#include <limits>

#include <fmt/format.h>

#include "core/config/hostlist.hpp"
#include "probes/transport/socket.hpp"
#include "slurm/client.hpp"
#include "slurm/node_addresses.hpp"

namespace sanity::slurm {
namespace {

// sinfo's one word for a node can be "planned" or "maint", and hide all else, so its whole state decides.
bool has_state(Row& row, std::initializer_list<std::string_view> any_of) {
  const auto flags = split(lower(row["StateComplete"]), "+");
  return std::ranges::find_first_of(flags, any_of) != flags.end();
}

// Slurm 24.11 leaves the reason on a node that was resumed. A drain without a reason is Slurm's own, before a
// power-down, and ends by itself.
bool is_out_of_service(Row& row) {
  return has_state(row, {"down", "drain", "fail"}) && !row["Reason"].empty() && row["Reason"] != "none";
}

bool is_unused(Row& row) {
  const bool without_job = has_state(row, {"idle"}) || (has_state(row, {"down"}) && has_state(row, {"drain"}));
  return without_job && !has_state(row, {"completing", "not_responding", "powered_down", "powering_down", "powering_up",
                                         "reboot_issued"});
}

// Only its reason tells why Slurm set down a node that has come back since.
bool has_died(Row& row) {
  const bool by_slurm = row["Reason"] == "Not responding" || row["Reason"].starts_with("Node unexpectedly rebooted");
  return has_state(row, {"down"}) && (by_slurm || has_state(row, {"not_responding"}));
}

std::string_view flags_for(ReservedFor purpose) {
  // A node under repair is usually in a reservation already. A job must never have OVERLAP, with which it could use the
  // nodes of other people's reservations. Without FLEX, it would be killed at the end of ours.
  return purpose == ReservedFor::job ? "FLEX,IGNORE_JOBS,NO_HOLD_JOBS_AFTER_END" : "OVERLAP,IGNORE_JOBS";
}

Arguments describe(std::string_view verb, const Reservation& reservation) {
  Arguments arguments = {std::string(verb), "ReservationName=" + reservation.name,
                         fmt::format("EndTime=now+{}", reservation.length.count())};
  if (!reservation.nodes.empty()) arguments.push_back("Nodes=" + compress_hostlist(reservation.nodes));
  return arguments;
}

}  // namespace

NodeStates Client::node_states(const std::string& hostlist) const {
  Arguments filter = {"--all", "--Node"};
  if (!hostlist.empty()) filter.push_back("--nodes=" + hostlist);
  NodeStates states;
  for (Row& row : commands_.table("sinfo", filter, {"NodeList", "TimeStamp", "StateLong", "StateComplete", "Reason"})) {
    const bool out = is_out_of_service(row);
    states[row["NodeList"]] = {out,
                               out ? row["Reason"] : "",
                               number(row["TimeStamp"]),
                               row["StateLong"],
                               is_unused(row),
                               has_state(row, {"down"}),
                               has_died(row)};
  }
  return states;
}

Names Client::excluded_nodes(const Job& job) const {
  // --Format has no name for this field in Slurm 22.05.
  const std::string lines =
      commands_.call("squeue", {"--noheader", "--states=all", "--jobs=" + job.address, "--format=%x"});
  return expand_hostlist(lines.substr(0, lines.find('\n')));
}

std::vector<UsableNode> Client::usable_nodes(const Job& job) const {
  const Names excluded = excluded_nodes(job);
  // A node of several partitions is listed for each.
  std::set<std::string> seen(excluded.begin(), excluded.end());
  std::vector<UsableNode> usable;
  for (Row& row : commands_.table("sinfo", {"--Node", "--partition=" + job.partition},
                                  {"NodeList", "StateComplete", "Gres", "Reason"})) {
    if (!is_out_of_service(row) && seen.insert(row["NodeList"]).second)
      usable.push_back({row["NodeList"], row["Gres"], is_unused(row)});
  }
  return usable;
}

Names Client::allowed_nodes(const Job& job) const {
  Names nodes = expand_hostlist(value_of(commands_.call("scontrol", {"show", "partition", job.partition}), "Nodes="));
  const Names excluded = excluded_nodes(job);
  std::erase_if(nodes, [&](const std::string& node) { return std::ranges::count(excluded, node) > 0; });
  return nodes;
}

Names Client::partitions_of(const std::string& node) const {
  Names partitions;
  for (Row& row : commands_.table("sinfo", {"--all", "--Node", "--nodes=" + node}, {"PartitionName"}))
    partitions.push_back(row["PartitionName"]);
  return partitions;
}

std::map<std::string, NodeKind> Client::node_kinds() const {
  std::map<std::string, NodeKind> kinds;
  for (Row& row : commands_.table("sinfo", {"--all", "--Node"}, {"NodeList", "PartitionName", "Gres"})) {
    NodeKind& kind = kinds[row["NodeList"]];
    kind.partitions.push_back(row["PartitionName"]);
    kind.gres = row["Gres"];
  }
  return kinds;
}

std::map<std::string, Tenancy> Client::tenancies() const {
  std::map<std::string, Tenancy> found;
  for (Row& row : commands_.table("squeue", {"--all", "--states=running,configuring,completing"},
                                  {"NodeList", "StartTime", "EndTime"})) {
    // A job with no limit has a word there.
    const std::time_t end = number(row["EndTime"]);
    for (const std::string& node : expand_hostlist(row["NodeList"])) {
      Tenancy& jobs = found[node];
      jobs.ends_by = std::max(jobs.ends_by, end == 0 ? std::numeric_limits<std::time_t>::max() : end);
      jobs.last_start = std::max<std::time_t>(jobs.last_start, number(row["StartTime"]));
    }
  }
  return found;
}

std::set<std::string> Client::nodes_of_other_jobs(const Job& job) const {
  std::set<std::string> busy;
  for (const Job& other : jobs({"--all", "--states=running", "--nodelist=" + job.hostlist})) {
    if (other.id != job.id) busy.insert(other.nodes.begin(), other.nodes.end());
  }
  return busy;
}

std::set<std::string> Client::busy_nodes(const Job& job) const {
  std::set<std::string> busy = nodes_of_other_jobs(job);
  // The step that waits for us is the batch step, or else one numbered step.
  int waiting = job.batch || !job.is_running() ? 0 : 2;
  for (Row& step : numbered_steps(job)) {
    if (waiting-- > 0) continue;
    for (const std::string& node : expand_hostlist(step["Nodes"])) busy.insert(node);
  }
  return busy;
}

Names Client::unreachable(const Names& nodes) const {
  // slurmd logs an error for each connection that says nothing, so the daemon's port comes first, open or not.
  const auto addresses = read_node_addresses();
  std::map<std::string, std::string> endpoints;
  for (const std::string& node : nodes) endpoints[node] = endpoint_of(addresses, node, daemon_port_);
  const Names quiet = probes::silent_among(endpoints, 500ms);
  if (quiet.empty()) return {};
  // A firewall may hide that port, and only the controller knows the address of a node in a cloud.
  endpoints.clear();
  for (Row& row : commands_.table("sinfo", {"--all", "--Node", "--nodes=" + compress_hostlist(quiet)},
                                  {"NodeList", "NodeAddr", "Port"}))
    endpoints[row["NodeList"]] = row["NodeAddr"] + ":" + row["Port"];
  return probes::silent_among(endpoints, 2200ms);
}

void Client::set_down(const Names& nodes, const std::string& reason) {
  commands_.call("scontrol", {"update", "NodeName=" + compress_hostlist(nodes), "State=DOWN", "Reason=" + reason});
}

Topology Client::topology() const {
  Topology topology;
  try {
    for (const std::string& line : split(commands_.call_once("scontrol", {"show", "topology"}), "\n")) {
      std::map<std::string, std::string> keys;
      for (const std::string& word : split(line, " "))
        keys[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
      const std::string name = keys["Level"] == "0" ? keys["SwitchName"] : keys["BlockName"];
      if (name.empty()) continue;
      for (const std::string& node : expand_hostlist(keys["Nodes"])) topology.emplace(node, name);
    }
  } catch (const std::runtime_error&) {
    return {};
  }
  return topology;
}

void Client::drain(const Names& nodes, const std::string& reason) {
  commands_.call("scontrol", {"update", "NodeName=" + join(nodes, ","), "State=DRAIN", "Reason=" + reason});
}

void Client::undrain(const Names& nodes) {
  commands_.call("scontrol", {"update", "NodeName=" + join(nodes, ","), "State=UNDRAIN"});
}

void Client::resume(const Names& nodes) {
  commands_.call("scontrol", {"update", "NodeName=" + join(nodes, ","), "State=RESUME"});
}

std::vector<ListedReservation> Client::list_reservations(std::chrono::seconds within) const {
  std::vector<ListedReservation> found;
  const Lines lines = split(commands_.call("scontrol", {"--oneliner", "show", "reservation"}), "\n");
  const std::time_t now = std::time(nullptr);
  for (const std::string& line : lines) {
    const auto list_of = [&](std::string_view key) {
      return value_of(line, key) == "(null)" ? "" : value_of(line, key);
    };
    const std::time_t start = number(value_of(line, "StartTime="));
    const std::time_t end = number(value_of(line, "EndTime="));
    // The controller's clock may be ahead of ours.
    const bool begun = start <= now || value_of(line, "State=") == "ACTIVE";
    if ((!begun && start > now + within.count()) || end <= now) continue;
    const Names nodes = expand_hostlist(list_of("Nodes="));
    const auto is_roots = [&](std::string_view key) {
      return list_of(key).empty() || list_of(key) == "root" || list_of(key) == "0";
    };
    found.push_back({.name = value_of(line, "ReservationName="),
                     .nodes = {nodes.begin(), nodes.end()},
                     .begun = begun,
                     .maintenance = std::ranges::count(split(list_of("Flags="), ","), "MAINT") > 0,
                     .only_root = is_roots("Users=") && is_roots("Accounts=") && list_of("Groups=").empty()});
  }
  return found;
}

void Client::reserve(const Reservation& reservation) {
  Arguments arguments = describe("create", reservation);
  arguments.insert(arguments.end(), {"StartTime=now", fmt::format("Users={}", reservation.user),
                                     fmt::format("Flags={}", flags_for(reservation.purpose))});
  commands_.call("scontrol", arguments);
}

void Client::renew(const Reservation& reservation) {
  commands_.call("scontrol", describe("update", reservation));
}

void Client::unreserve(const std::string& name) {
  commands_.call("scontrol", {"delete", "ReservationName=" + name});
}

}  // namespace sanity::slurm
