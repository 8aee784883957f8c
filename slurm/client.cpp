#include "slurm/client.hpp"

#include <syslog.h>

#include <algorithm>
#include <limits>

#include <fmt/format.h>

#include "core/config/hostlist.hpp"
#include "core/protocol/plugin.hpp"

namespace sanity::slurm {
namespace {

std::uint32_t number(const std::string& text) {
  return static_cast<std::uint32_t>(std::strtoul(text.c_str(), nullptr, 10));
}

Job job_from(Row& row) {
  Job job{.id = number(row["JobID"]),
          .leader = number(row[row["HetJobID"].empty() ? "JobID" : "HetJobID"]),
          .array_id = row["ArrayJobID"],
          .array_task = row["ArrayTaskID"],
          .state = row["State"],
          .state_reason = row["Reason"],
          .restart = static_cast<int>(number(row["RestartCnt"])),
          .priority = number(row["PriorityLong"]),
          .batch = row["BatchFlag"] != "0",
          .requeue_allowed = row["Requeue"] != "0",
          .user = row["UserName"],
          .partition = row["Partition"],
          .hostlist = row["NodeList"],
          .node_count = number(row["NumNodes"]),
          .nodes = expand_hostlist(row["NodeList"]),
          .required_nodes = expand_hostlist(row["ReqNodes"]),
          .restart_log = parse_restart_log(row["admin_comment"])};
  for (const std::string& resource : split(row["tres-per-node"], ",")) {
    // The prefix is "gres:" or "gres/", by Slurm's release.
    const std::string gres = resource.substr(resource.starts_with("gres") ? 5 : 0);
    if (split(gres, ":=").at(0) != "gpu") job.other_gres.push_back(gres);
  }
  // One task of an array has the array's own id, and that bare number stands for the whole array.
  job.address = job.whole_address =
      job.array_task.empty() ? std::to_string(job.leader) : job.array_id + "_" + job.array_task;
  if (!row["HetJobID"].empty()) job.address += "+" + row["HetJobOffset"];
  return job;
}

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

// What follows the key in scontrol's KEY=VALUE words; empty if it has no such key.
std::string value_of(const std::string& text, std::string_view key, std::string_view separators = " \n") {
  for (const std::string& word : split(text, separators)) {
    if (word.starts_with(key)) return word.substr(key.size());
  }
  return "";
}

}  // namespace

Client::Client(const Config& config, bool waits)
    : controller_wait_(config.limits.controller_wait),
      commands_(config.slurm_bin_dir, waits ? controller_wait_ : std::chrono::seconds()) {}

void Client::persist() {
  if (std::exchange(persists_, true)) return;
  // A bin_dir that an upgrade of Slurm has emptied must not leave a job on a bad node.
  const bool stale = !commands_.exist();
  if (stale) syslog(LOG_ERR, "slurm.bin_dir has no scontrol; trying %s", SANITY_SLURM_BIN_DIR);
  commands_ = {stale ? SANITY_SLURM_BIN_DIR : commands_.bin_dir(), controller_wait_};
}

std::vector<Job> Client::jobs(Arguments filter) const {
  std::vector<Job> found;
  for (Row& row : commands_.table("squeue", std::move(filter),
                                  {"JobID", "ArrayJobID", "ArrayTaskID", "HetJobID", "HetJobOffset", "State", "Reason",
                                   "RestartCnt", "PriorityLong", "BatchFlag", "Requeue", "UserName", "Partition",
                                   "NumNodes", "tres-per-node", "NodeList", "ReqNodes", "admin_comment"})) {
    found.push_back(job_from(row));
  }
  return found;
}

std::vector<Job> Client::components(std::uint32_t id) const {
  auto found = jobs({"--states=all", fmt::format("--jobs={}", id)});
  std::erase_if(found, [&](const Job& job) { return job.id != id && job.leader != id; });
  if (found.empty()) throw Error(fmt::format("Slurm does not know job {}", id));
  std::ranges::sort(found, {}, &Job::id);
  for (Job& component : found) component.restart_log = found.front().restart_log;
  return found;
}

Job Client::job(std::uint32_t id) const {
  Job found = components(id).front();
  if (found.leader != id) found.restart_log = components(found.leader).front().restart_log;
  return found;
}

std::vector<Job> Client::held_jobs() const {
  auto found = jobs({"--all", "--states=pending,requeue_hold"});
  std::erase_if(found, [](const Job& job) {
    const auto& entries = job.restart_log.entries;
    return !job.is_held() || job.id != job.leader || entries.empty() || entries.back().action != JobAction::held ||
           entries.back().restart + 1 != job.restart;
  });
  return found;
}

std::uint32_t Client::id_of_task(const std::string& address) const {
  const auto found = jobs({"--states=all", "--jobs=" + address});
  if (found.empty()) throw Error("Slurm does not know job " + address);
  return found.front().id;
}

std::string Client::job_name(const Job& job) const {
  const std::string names =
      commands_.call("squeue", {"--noheader", "--states=all", "--jobs=" + job.whole_address, "--format=%j"});
  return names.substr(0, names.find('\n'));
}

NodeStates Client::node_states(const std::string& hostlist) const {
  Arguments filter = {"--all", "--Node"};
  if (!hostlist.empty()) filter.push_back("--nodes=" + hostlist);
  NodeStates states;
  for (Row& row : commands_.table("sinfo", filter, {"NodeList", "TimeStamp", "StateLong", "StateComplete", "Reason"})) {
    const bool out = is_out_of_service(row);
    states[row["NodeList"]] = {out, out ? row["Reason"] : "", number(row["TimeStamp"]), row["StateLong"],
                               is_unused(row)};
  }
  return states;
}

Names Client::excluded_nodes(const Job& job) const {
  // --Format has no name for this field in Slurm 22.05.
  const std::string lines =
      commands_.call("squeue", {"--noheader", "--states=all", "--jobs=" + job.address, "--format=%x"});
  return expand_hostlist(lines.substr(0, lines.find('\n')));
}

Names Client::usable_nodes(const Job& job) const {
  std::set<std::string> usable;
  for (Row& row :
       commands_.table("sinfo", {"--Node", "--partition=" + job.partition}, {"NodeList", "StateComplete", "Reason"})) {
    if (!is_out_of_service(row)) usable.insert(row["NodeList"]);
  }
  for (const std::string& node : excluded_nodes(job)) usable.erase(node);
  return {usable.begin(), usable.end()};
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

Names Client::idle_likes(const std::string& node) const {
  auto rows = commands_.table("sinfo", {"--Node", "--partition=" + join(partitions_of(node), ",")},
                              {"NodeList", "StateComplete", "Gres"});
  const auto own = std::ranges::find(rows, node, [](const Row& row) { return row.at("NodeList"); });
  std::set<std::pair<bool, std::string>> likes;
  for (Row& row : rows) {
    const bool maintained = has_state(row, {"maintenance"});
    // Any other reservation is somebody's, and the node may be needed at any moment.
    const bool taken = has_state(row, {"down", "drain", "fail"}) || (has_state(row, {"reserved"}) && !maintained);
    if (own != rows.end() && row["NodeList"] != node && is_unused(row) && !taken && row["Gres"] == own->at("Gres"))
      likes.emplace(maintained, row["NodeList"]);
  }
  Names ordered;
  for (const auto& [maintained, name] : likes) ordered.push_back(name);
  return ordered;
}

std::set<std::string> Client::busy_nodes(const Job& job) const {
  std::set<std::string> busy;
  for (const Job& other : jobs({"--all", "--states=running", "--nodelist=" + job.hostlist})) {
    if (other.id != job.id) busy.insert(other.nodes.begin(), other.nodes.end());
  }
  // The step that waits for us is the batch step, or else one numbered step.
  int waiting = job.batch ? 0 : 2;
  for (Row& step : commands_.table("squeue", {"--steps", "--jobs=" + job.whole_address}, {"StepID", "Nodes"})) {
    const std::string name = step["StepID"].substr(step["StepID"].find('.') + 1);
    if (name == "batch" || name == "extern" || name == "interactive" || waiting-- > 0) continue;
    for (const std::string& node : expand_hostlist(step["Nodes"])) busy.insert(node);
  }
  return busy;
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

void Client::reserve(const std::string& name, const Names& nodes, std::chrono::minutes length) {
  // A node under repair is usually in a reservation already.
  commands_.call("scontrol",
                 {"create", "reservation", "ReservationName=" + name, "Users=root", "StartTime=now", "Flags=OVERLAP",
                  fmt::format("Duration={}", length.count()), "Nodes=" + join(nodes, ",")});
}

void Client::unreserve(const std::string& name) {
  commands_.call("scontrol", {"delete", "ReservationName=" + name});
}

void Client::write_restart_log(const Job& job) {
  commands_.call("scontrol",
                 {"update", "JobId=" + job.whole_address, "AdminComment=" + format_restart_log(job.restart_log)});
}

void Client::requeue(const Job& job, bool hold) {
  // Without Incomplete, a job that its owner has just cancelled would come back.
  commands_.call("scontrol", {hold ? "requeuehold" : "requeue", "Incomplete", job.whole_address});
}

void Client::requeue_ended(const Job& job) {
  commands_.call("scontrol", {"requeue", job.whole_address});
}

void Client::exclude(const Job& job, const Names& nodes) {
  Names all = excluded_nodes(job);
  all.insert(all.end(), nodes.begin(), nodes.end());
  commands_.call("scontrol", {"update", "JobId=" + job.address, "ExcNodeList=" + join(all, ",")});
}

void Client::move_to_head(const Job& job) {
  // Above all that a priority plugin hands out, and below the values that Slurm reserves.
  constexpr auto head = std::numeric_limits<std::uint32_t>::max() - 255;
  if (job.priority == head && !job.is_running()) return;  // Another node's prolog has done it.
  commands_.call("scontrol", {"update", "JobId=" + job.whole_address, fmt::format("Priority={}", head)});
}

void Client::release(const Job& job) {
  commands_.call("scontrol", {"release", job.whole_address});
}

void Client::cancel(const Job& job) {
  commands_.call("scancel", {job.whole_address});
}

Arguments Client::inside(const Job& job) {
  Arguments arguments = {fmt::format("--jobid={}", job.leader), "--overlap"};
  if (const auto plus = job.address.find('+'); plus != std::string::npos)
    arguments.push_back("--het-group=" + job.address.substr(plus + 1));
  return arguments;
}

// By itself a step gets only a count of GPUs that was typed for the job.
Arguments Client::with_all_gpus(const Job& job) const {
  // squeue knows of them only where GPUs are accounted. A job's name could forge this line, to its owner's harm alone.
  const std::string details = commands_.call("scontrol", {"--details", "show", "job", job.address});
  const auto is_gpu = [](const std::string& gres) { return gres.starts_with("gpu:"); };
  Arguments arguments = inside(job);
  if (std::ranges::none_of(split(value_of(details, "JOB_GRES=", "\n"), ","), is_gpu)) return arguments;
  // Slurm does not count sockets for a step, and gives it whatever the job has on each node. A total (--gpus) would
  // be dealt out wrongly to an overlapping step, and a count for each node fails where the nodes differ.
  arguments.emplace_back("--gpus-per-socket=1");
  // A step that names any GRES inherits none.
  if (!job.other_gres.empty()) arguments.push_back("--gres=" + join(job.other_gres, ","));
  return arguments;
}

std::chrono::seconds Client::credential_lifetime() const {
  const std::string set = value_of(lower(commands_.call("scontrol", {"show", "config"})), "cred_expire=", " ,\n");
  // Slurm's default, which also replaces a value below 5.
  return std::chrono::seconds(number(set) < 5 ? 120 : number(set));
}

Launch Client::srun(Arguments arguments) const {
  arguments.insert(arguments.begin(), {"--job-name=sanity-check", "--chdir=/", "--cpu-bind=none", "--export=ALL"});
  Launch launch = commands_.launch("srun", std::move(arguments));
  launch.environment[own_step_variable] = "1";
  return launch;
}

std::unique_ptr<Step> Client::start_step(const Job& job, Placement placement, const std::string& mpi,
                                         const Arguments& command) {
  // Root's tasks keep slurmd's limits, such as that on locked memory, and not those of an administrator's shell.
  Arguments arguments = {"--no-allocate", "--nodelist=" + job.hostlist, "--propagate=NONE"};
  if (placement == Placement::in_job) {
    arguments = with_all_gpus(job);
    arguments.emplace_back("--ntasks-per-node=1");
  }
  arguments.insert(arguments.end(),
                   {fmt::format("--nodes={}", job.nodes.size()), fmt::format("--ntasks={}", job.nodes.size()),
                    "--input=all", "--kill-on-bad-exit=0", "--wait=0", "--quiet", "--disable-status", "--mpi=" + mpi});
  arguments.insert(arguments.end(), command.begin(), command.end());
  return launch_step(srun(std::move(arguments)));
}

}  // namespace sanity::slurm
