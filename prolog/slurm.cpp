#include "prolog/slurm.hpp"

#include <unistd.h>

#include <limits>

#include <fmt/format.h>

#include "core/handover.hpp"
#include "core/hostlist.hpp"

namespace sanity {
namespace {

using namespace std::chrono_literals;
using Row = std::map<std::string_view, std::string>;
using Fields = std::vector<std::string_view>;

constexpr auto command_limit = 45s;
// Comments and reasons may hold any printable character, and line ends too.
constexpr char field_end = '\x1f';

std::string format_of(const Fields& fields) {
  std::string format;
  for (const auto field : fields)
    format += fmt::format("{}{}:0{}", format.empty() ? "--Format=" : ",", field, field_end);
  return format;
}

std::vector<Row> rows_of(std::string_view output, const Fields& fields) {
  std::vector<Row> rows;
  Row row;
  for (auto end = output.find(field_end); end != std::string_view::npos; end = output.find(field_end)) {
    const auto value = row.empty() ? trim(output.substr(0, end)) : output.substr(0, end);
    row.emplace(fields[row.size()], value == "(null)" || value == "N/A" ? "" : value);
    output.remove_prefix(end + 1);
    if (row.size() == fields.size()) rows.push_back(std::exchange(row, {}));
  }
  return rows;
}

Job job_from(std::uint32_t id, Row& row) {
  Job job{.id = id,
          .array_id = row["ArrayJobID"],
          .array_task = row["ArrayTaskID"],
          .address = std::to_string(id),
          .state = row["State"],
          .restart = static_cast<int>(parse_integer(row["RestartCnt"], 0, std::numeric_limits<int>::max())),
          .batch = row["BatchFlag"] != "0",
          .requeue_allowed = row["Requeue"] != "0",
          .partition = row["Partition"],
          .hostlist = row["NodeList"],
          .nodes = expand_hostlist(row["NodeList"]),
          .required_nodes = expand_hostlist(row["ReqNodes"]),
          .ledger = parse_ledger(row["admin_comment"])};
  // One task of an array has the array's own id, and that bare number stands for the whole array.
  if (!job.array_task.empty()) job.address = job.array_id + "_" + job.array_task;
  return job;
}

}  // namespace

Launch Slurm::command(std::string_view name, std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), bin_dir_ / name);
  Environment environment = inherit({"SLURM_CONF", "SLURM_CONF_SERVER", "HOME", "USER"});
  environment.insert({{"PATH", "/usr/bin:/bin"}, {"SLURM_TIME_FORMAT", "%s"}});
  return {std::move(arguments), std::move(environment)};
}

std::string Slurm::call(std::string_view name, std::vector<std::string> arguments) const {
  Pipe output;
  Pipe errors;
  Launch launch = command(name, std::move(arguments));
  launch.descriptors = {{STDOUT_FILENO, output.write_end.get()}, {STDERR_FILENO, errors.write_end.get()}};
  Process process(launch);
  output.write_end.close();
  errors.write_end.close();

  LineReader output_lines(std::move(output.read_end));
  LineReader error_lines(std::move(errors.read_end));
  std::string text;
  std::string complaint;
  const auto deadline = Clock::now() + command_limit;
  while (!(output_lines.ended() && error_lines.ended()) && Clock::now() < deadline) {
    await_input({output_lines.fd(), error_lines.fd()}, 200ms);
    for (const std::string& line : output_lines.take()) text += line + "\n";
    for (const std::string& line : error_lines.take()) complaint = printable(line, 200);
  }
  const auto status = process.wait_for(1s);
  if (!status) throw SlurmError(fmt::format("{} did not answer in {} s", name, command_limit.count()));
  if (*status != 0) throw SlurmError(fmt::format("{} {}: {}", name, describe_status(*status), complaint));
  return text;
}

Job Slurm::job(std::uint32_t id) const {
  const Fields fields = {"JobID",   "ArrayJobID", "ArrayTaskID", "State",    "RestartCnt",   "BatchFlag",
                         "Requeue", "Partition",  "NodeList",    "ReqNodes", "admin_comment"};
  const auto output = call("squeue", {"--noheader", "--states=all", fmt::format("--jobs={}", id), format_of(fields)});
  for (Row& row : rows_of(output, fields)) {
    if (row["JobID"] == std::to_string(id)) return job_from(id, row);
  }
  throw SlurmError(fmt::format("Slurm does not know job {}", id));
}

std::uint32_t Slurm::id_of_task(const std::string& address) const {
  const Fields fields = {"JobID"};
  auto rows = rows_of(call("squeue", {"--noheader", "--states=all", "--jobs=" + address, format_of(fields)}), fields);
  if (rows.empty()) throw SlurmError("Slurm does not know job " + address);
  return static_cast<std::uint32_t>(parse_integer(rows.front()["JobID"], 1, std::numeric_limits<std::uint32_t>::max()));
}

std::string Slurm::job_name(const Job& job) const {
  std::string name = call("squeue", {"--noheader", "--states=all", "--jobs=" + job.address, "--format=%j"});
  if (!name.empty()) name.pop_back();
  return name;
}

NodeStates Slurm::node_states() const {
  const Fields fields = {"NodeList", "TimeStamp", "Reason"};
  NodeStates states;
  for (Row& row : rows_of(call("sinfo", {"--noheader", "--all", "--Node", format_of(fields)}), fields)) {
    // Slurm keeps a reason for exactly as long as a node is out of service.
    const bool out = !row["Reason"].empty() && row["Reason"] != "none";
    states[row["NodeList"]] = {out, out ? row["Reason"] : "", std::strtoll(row["TimeStamp"].c_str(), nullptr, 10)};
  }
  return states;
}

void Slurm::drain(const std::string& node, const std::string& reason) const {
  call("scontrol", {"update", "NodeName=" + node, "State=DRAIN", "Reason=" + reason});
}

void Slurm::write_ledger(const Job& job) const {
  call("scontrol", {"update", "JobId=" + job.address, "AdminComment=" + format_ledger(job.ledger)});
}

void Slurm::requeue(const Job& job) const {
  // Without Incomplete, a job that its owner has just cancelled would come back.
  call("scontrol", {"requeue", "Incomplete", job.address});
}

void Slurm::cancel(const Job& job) const {
  call("scancel", {job.address});
}

Launch Slurm::srun(std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), {"--job-name=sanity-check", "--chdir=/", "--cpu-bind=none", "--export=ALL"});
  Launch launch = command("srun", std::move(arguments));
  launch.environment[own_step_variable] = "1";
  return launch;
}

}  // namespace sanity
