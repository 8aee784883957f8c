// Asking about jobs, and changing them.
#include <algorithm>

#include <fmt/format.h>

#include "core/config/hostlist.hpp"
#include "slurm/client.hpp"

namespace sanity::slurm {
namespace {

Job job_from(Row& row) {
  Job job{.id = number(row["JobID"]),
          .leader = number(row[row["HetJobID"].empty() ? "JobID" : "HetJobID"]),
          .array_id = row["ArrayJobID"],
          .array_task = row["ArrayTaskID"],
          .state = row["State"],
          .state_reason = row["Reason"],
          .restart = static_cast<int>(number(row["RestartCnt"])),
          .priority = number(row["PriorityLong"]),
          .nice = static_cast<int>(std::strtol(row["Nice"].c_str(), nullptr, 10)),
          .batch = row["BatchFlag"] != "0",
          .requeue_allowed = row["Requeue"] != "0",
          .preempted = number(row["PreemptTime"]) > 0,
          .end_time = number(row["EndTime"]),
          .user = row["UserName"],
          .uid = number(row["UserID"]),
          .gid = number(row["GroupID"]),
          .partition = row["Partition"],
          .reservation = row["Reservation"],
          .batch_host = row["BatchHost"],
          .hostlist = row["NodeList"],
          .node_count = number(row["NumNodes"]),
          .nodes = expand_hostlist(row["NodeList"]),
          .required_nodes = expand_hostlist(row["ReqNodes"]),
          .restart_log = parse_restart_log(row["admin_comment"])};
  // Slurm picks it only when it launches the script, and then the first unless --batch says otherwise.
  if (!job.nodes.empty() && std::ranges::count(job.nodes, job.batch_host) == 0) job.batch_host = job.nodes.front();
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

}  // namespace

std::vector<Job> Client::jobs(Arguments filter) const {
  std::vector<Job> found;
  for (Row& row : commands_.table(
           "squeue", std::move(filter),
           {"JobID",      "ArrayJobID",   "ArrayTaskID", "HetJobID",     "HetJobOffset", "State",         "Reason",
            "RestartCnt", "PriorityLong", "BatchFlag",   "Requeue",      "UserName",     "UserID",        "GroupID",
            "Nice",       "Partition",    "Reservation", "BatchHost",    "NumNodes",     "tres-per-node", "NodeList",
            "ReqNodes",   "PreemptTime",  "EndTime",     "admin_comment"})) {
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

std::vector<Job> Client::tasks_of(std::uint32_t array) const {
  auto found = jobs({"--states=all", "--array", fmt::format("--jobs={}", array)});
  std::erase_if(found, [&](const Job& job) { return job.array_task.empty() || number(job.array_id) != array; });
  return found;
}

std::string Client::job_name(const Job& job) const {
  const std::string names =
      commands_.call("squeue", {"--noheader", "--states=all", "--jobs=" + job.whole_address, "--format=%j"});
  return names.substr(0, names.find('\n'));
}

JobOutput Client::output_of(const Job& job) const {
  // These are the owner's texts, so they are kept out of the table that says who the owner is.
  auto rows = commands_.table("squeue", {"--states=all", "--jobs=" + job.address},
                              {"JobID", "WorkDir", "StdOut", "StdErr", "Name"});
  if (rows.empty()) throw Error("Slurm does not know job " + job.address);
  Row& row = rows.front();
  const bool task = !job.array_task.empty();
  const std::string id = std::to_string(job.leader);
  const std::map<char, std::string> values = {{'A', job.array_id},
                                              {'a', task ? job.array_task : "4294967294"},
                                              {'j', id},
                                              {'J', id},
                                              {'N', job.batch_host},
                                              {'n', "0"},
                                              {'s', "batch"},
                                              {'t', "0"},
                                              {'u', job.user},
                                              {'x', row["Name"]}};
  const fs::path folder = row["WorkDir"];
  // Slurm 22.05 names a plain job's default for an array's task too.
  if (row["StdOut"].empty() || (task && row["StdOut"] == folder / ("slurm-" + id + ".out")))
    row["StdOut"] = task ? "slurm-%A_%a.out" : "slurm-%j.out";
  JobOutput output{.user = job.user, .uid = job.uid, .gid = job.gid};
  for (const std::string& pattern : {row["StdOut"], row["StdErr"]}) {
    const fs::path file = folder / expand_output_pattern(pattern, values);
    if (!pattern.empty() && std::ranges::count(output.files, file) == 0) output.files.push_back(file);
  }
  return output;
}

void Client::tell_owner(const Job& job, const Lines& lines) {
  append_to_output(output_of(job), join(lines, "\n") + "\n");
}

Names Client::kept_output(const Job& job, int restart) const {
  return find_kept_output(output_of(job), restart);
}

std::int64_t Client::count_gpus(const Job& job, const std::string& type, const Names& nodes) const {
  const std::set<std::string> counted(nodes.begin(), nodes.end());
  std::int64_t count = 0;
  // "Nodes=n[1-2] CPU_IDs=0-7 Mem=0 GRES=gpu:h100:8(IDX:0-7)"
  for (const std::string& line : split(commands_.call("scontrol", {"--details", "show", "job", job.address}), "\n")) {
    if (!line.starts_with("Nodes=")) continue;
    const auto here = std::ranges::count_if(expand_hostlist(value_of(line, "Nodes=")),
                                            [&](const std::string& node) { return counted.contains(node); });
    for (const std::string& gres : split(value_of(line, "GRES="), ",(")) {
      if (gres.starts_with(type.empty() ? "gpu:" : "gpu:" + type + ":"))
        count += here * number(split(gres, ":").back());
    }
  }
  return count;
}

bool Client::can_shrink(const Job& job) const {
  // A job's name could forge the second, to its owner's harm alone.
  return lower(commands_.call("scontrol", {"show", "config"})).find("disable_job_shrink") == std::string::npos &&
         value_of(commands_.call("scontrol", {"show", "job", job.address}), "StepMgrEnabled=") != "Yes";
}

void Client::write_restart_log(const Job& job) {
  commands_.call("scontrol",
                 {"update", "JobId=" + job.whole_address, "AdminComment=" + format_restart_log(job.restart_log)});
}

void Client::write_restart_log_to_accounting(const Job& job) {
  std::string text = format_restart_log(job.restart_log);
  // slurmdbd puts it into its query as it is.
  std::erase_if(text, [](char letter) { return letter == '\\' || letter == '\'' || letter == '"'; });
  commands_.call_once("sacctmgr", {"--immediate", "modify", "job", "where", fmt::format("JobID={}", job.leader), "set",
                                   "AdminComment=" + text});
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
  if (job.priority == head_priority && !job.is_running()) return;  // Another node's prolog has done it.
  commands_.call("scontrol", {"update", "JobId=" + job.whole_address, fmt::format("Priority={}", head_priority)});
}

void Client::retry_bad_constraints() {
  auto found = jobs({"--all", "--states=pending"});
  std::erase_if(found, [](const Job& job) {
    return job.reservation.empty() || job.reservation.starts_with("sanity-") || !job.has_bad_constraints();
  });
  for (const Job& job : found) release(job);
}

void Client::leave_head(const Job& job) {
  // This also works on a job that was never held.
  release(job);
  if (job.restart_log.nice == 0) return;
  commands_.call("scontrol", {"update", "JobId=" + job.whole_address, fmt::format("Nice={}", job.restart_log.nice)});
}

void Client::start_after(const Job& job, std::chrono::seconds delay) {
  commands_.call("scontrol", {"update", "JobId=" + job.whole_address, fmt::format("StartTime=now+{}", delay.count())});
}

void Client::put_in_reservation(const Job& job, const std::string& name) {
  commands_.call("scontrol", {"update", "JobId=" + job.whole_address, "ReservationName=" + name});
}

void Client::shrink(const Job& job, const Names& kept) {
  commands_.call("scontrol", {"update", "JobId=" + job.address, "NodeList=" + compress_hostlist(kept)});
}

void Client::release(const Job& job) {
  commands_.call("scontrol", {"release", job.whole_address});
}

void Client::cancel(const Job& job) {
  commands_.call("scancel", {job.whole_address});
}

}  // namespace sanity::slurm
