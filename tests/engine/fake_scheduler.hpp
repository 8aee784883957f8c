// A Slurm in memory, with one job and eight nodes whose agents answer for made-up hardware.
#pragma once

#include <ctime>

#include "core/catalogue/catalogue.hpp"
#include "core/config/hostlist.hpp"
#include "core/protocol/frames.hpp"
#include "core/protocol/messages.hpp"
#include "slurm/scheduler.hpp"
#include "tests/support/fleet.hpp"
#include "tests/support/measured.hpp"

namespace sanity::engine {

struct FakeHardware {
  Measurements measure(const std::string& node, const std::vector<std::string>& checks) const {
    Measurements found;
    for (const std::string& check : checks) {
      if (check != "gemm") {
        found.push_back({.check = check, .node = node, .outcome = Outcome::verified});
        continue;
      }
      Measurement& gemm = found.emplace_back(gemm_on(node, tflops.contains(node) ? tflops.at(node) : 700));
      if (!gpus.contains(node)) continue;
      if (gpus.at(node) == Ailment::slow) gemm.figures["tflops"] = 350;
      if (gpus.at(node) == Ailment::wrong) gemm = ended(gemm, Outcome::wrong, "bit 3");
      if (gpus.at(node) == Ailment::hung) gemm = ended(gemm, Outcome::hung, "in product 3");
    }
    return found;
  }

  Fleet network{8};
  std::map<std::string, Ailment> gpus;
  std::map<std::string, double> tflops;  // of healthy GPUs, if not 700
  std::map<std::string, PrologState> prologs;
  std::map<std::string, Aftermath> aftermaths;
  bool witness_reaches_all = false;
  // If set, it gives all nodes' measurements for a command, in the place of the above.
  std::function<Measurements(const Command&)> answer;
  std::vector<Command> commands;  // all that the agents were given
};

class FakeStep final : public slurm::Step {
 public:
  FakeStep(FakeHardware& hardware, Names nodes) : hardware_(hardware), nodes_(std::move(nodes)) {}

  void say(const std::string& line) override {
    const Command& command = hardware_.commands.emplace_back(parse_json<Command>(line));
    std::vector<Names> teams;
    teams.reserve(command.teams.size());
    for (const Team& team : command.teams) teams.push_back(team.members);
    const Measurements views = hardware_.answer ? hardware_.answer(command) : hardware_.network.play(teams);
    for (const std::string& node : nodes_) {
      Reply reply{.serial = command.serial, .endpoint = node + ":1"};
      if (hardware_.prologs.contains(node)) reply.prolog = hardware_.prologs.at(node);
      if (hardware_.aftermaths.contains(node)) reply.aftermath = hardware_.aftermaths.at(node);
      if (command.task == Task::witness && !hardware_.witness_reaches_all)
        reply.text = join(expand_hostlist(command.subject), ",");
      if (!hardware_.answer && (command.task == Task::survey || command.task == Task::measure))
        reply.measurements = hardware_.measure(node, command.checks);
      std::ranges::copy_if(views, std::back_inserter(reply.measurements),
                           [&](const Measurement& view) { return view.node == node; });
      for (const Frame& frame : cut_into_frames(node, dump(reply))) unread_.emplace_back(trim_newline(frame.line()));
    }
  }

  Lines listen() override { return std::exchange(unread_, {}); }
  bool ended() const override { return nodes_.empty(); }
  void end(bool /*responsive*/) override {}

 private:
  static std::string trim_newline(const std::string& line) { return line.substr(0, line.size() - 1); }

  FakeHardware& hardware_;
  Names nodes_;
  Lines unread_;
};

struct FakeScheduler final : slurm::Scheduler {
  FakeScheduler() {
    for (const std::string& node : hardware.network.nodes) nodes[node] = {.unused = true};
  }

  void persist() override {}
  void await_controller() const override {}
  std::vector<Job> components(std::uint32_t id) const override { return {job(id)}; }
  Job job(std::uint32_t /*id*/) const override { return call("job"), the_job; }

  NodeStates node_states(const std::string& hostlist) const override {
    call("node_states");
    NodeStates states = nodes;
    const Names wanted = expand_hostlist(hostlist);
    std::erase_if(states,
                  [&](const auto& node) { return !wanted.empty() && std::ranges::count(wanted, node.first) == 0; });
    return states;
  }

  std::vector<UsableNode> usable_nodes(const Job& /*job*/) const override {
    call("usable_nodes");
    std::vector<UsableNode> usable;
    for (const auto& [name, state] : nodes) {
      if (!state.out_of_service && std::ranges::count(excluded, name) == 0) usable.push_back({name, "", state.unused});
    }
    return usable;
  }

  Names allowed_nodes(const Job& /*job*/) const override { return call("allowed_nodes"), hardware.network.nodes; }

  std::map<std::string, slurm::NodeKind> node_kinds() const override {
    std::map<std::string, slurm::NodeKind> kinds;
    for (const auto& [name, state] : nodes) kinds[name] = {{"main"}, gres.contains(name) ? gres.at(name) : ""};
    return kinds;
  }

  std::map<std::string, slurm::Tenancy> tenancies() const override { return jobs_on; }

  Names partitions_of(const std::string& /*node*/) const override { return {"main"}; }
  std::set<std::string> busy_nodes(const Job& /*job*/) const override { return call("busy_nodes"), busy; }
  std::set<std::string> nodes_of_other_jobs(const Job& /*job*/) const override { return busy; }
  bool has_daemon() const override { return daemons; }

  Names unreachable(const Names& some) const override {
    Names found;
    if (probes_until_back-- == 0) dead.clear();
    std::ranges::copy_if(some, std::back_inserter(found), [&](const std::string& node) { return dead.contains(node); });
    return found;
  }

  Names rebooted;
  void reboot(const std::string& node, const std::string& /*reason*/) override { rebooted.push_back(node); }

  void set_down(const Names& some, const std::string& /*reason*/) override {
    for (const std::string& node : some) nodes.at(node).down = true;
    downed_too_late = downed_too_late || !the_job.is_running();
  }

  void write_restart_log_to_accounting(const Job& ended_job) override {
    accounted = format_restart_log(ended_job.restart_log);
  }
  std::set<std::uint32_t> end_leftovers(const Job& /*job*/) override { return {}; }
  void end_script(const Job& job) override { ended_scripts.push_back(job.id); }
  Topology topology() const override { return leaves; }

  void drain(const Names& some, const std::string& reason) override {
    call("drain");
    for (const std::string& node : some) nodes.at(node) = {true, reason, std::time(nullptr), "drained", true};
  }

  void undrain(const Names& some) override {
    for (const std::string& node : some) nodes.at(node) = {.unused = true, .down = nodes.at(node).down};
  }

  void resume(const Names& some) override {
    for (const std::string& node : some) nodes.at(node) = {.unused = true};
  }

  void reserve(const slurm::Reservation& reservation) override {
    call("reserve");
    if (!reserved.emplace(reservation.name, reservation.nodes).second) throw slurm::Error("the name is taken");
    last_reserved = reservation.nodes;
  }

  void renew(const slurm::Reservation& reservation) override {
    if (!reserved.contains(reservation.name)) throw slurm::Error("there is no such reservation");
    reserved[reservation.name] = reservation.nodes;
  }

  void unreserve(const std::string& name) override { reserved.erase(name); }

  std::vector<slurm::ListedReservation> list_reservations(std::chrono::seconds /*within*/) const override {
    std::vector<slurm::ListedReservation> all = sites_reservations;
    for (const auto& [name, some] : reserved) all.push_back({name, {some.begin(), some.end()}});
    return all;
  }

  bool can_shrink(const Job& /*job*/) const override { return shrinks; }
  void shrink(const Job& /*job*/, const Names& kept) override { call("shrink"), the_job.keep_only(kept); }
  void put_in_reservation(const Job& /*job*/, const std::string& name) override {
    call("put_in_reservation");
    the_job.reservation = name;
  }
  void start_after(const Job& /*job*/, std::chrono::seconds delay) override { call("start_after"), begins_in = delay; }
  void retry_bad_constraints() override { ++retries; }
  void release(const Job& /*job*/) override { at_head = false, the_job.priority = 1, the_job.state_reason = "None"; }
  void leave_head(const Job& /*job*/) override { at_head = false, the_job.priority = 1; }
  void tell_owner(const Job& /*job*/, const Lines& lines) override { output += join(lines, "\n") + "\n"; }
  Names kept_output(const Job& /*job*/, int /*restart*/) const override { return {}; }

  void write_restart_log(const Job& changed) override {
    call("write_restart_log");
    the_job.restart_log = parse_restart_log(format_restart_log(changed.restart_log));
  }

  void requeue(const Job& /*job*/, bool hold) override {
    call("requeue");
    the_job.state = hold ? "REQUEUE_HOLD" : "PENDING";
    ++the_job.restart;
  }

  void requeue_ended(const Job& ended_job) override { requeue(ended_job, false); }
  void exclude(const Job& /*job*/, const Names& some) override { call("exclude"), excluded = some; }
  void move_to_head(const Job& /*job*/) override {
    call("move_to_head"), at_head = true, the_job.priority = head_priority;
  }
  void cancel(const Job& /*job*/) override { call("cancel"), the_job.state = "CANCELLED"; }

  std::unique_ptr<slurm::Step> start_step(const Job& on, slurm::Placement placement, const std::string& /*mpi*/,
                                          const Arguments& /*command*/) override {
    launches.push_back(placement);
    const bool starts = !broken.contains("start_step");
    failed_calls += starts ? 0 : 1;
    return std::make_unique<FakeStep>(hardware, starts ? on.nodes : Names());
  }

  void call(const std::string& name) const {
    if (!broken.contains(name)) return;
    ++failed_calls;
    throw slurm::Error(name + " failed");
  }

  // By node.
  std::map<std::string, std::string> drained() const {
    std::map<std::string, std::string> reasons;
    for (const auto& [name, state] : nodes) {
      if (state.out_of_service) reasons[name] = state.reason;
    }
    return reasons;
  }

  FakeHardware hardware;
  NodeStates nodes;
  Job the_job{.id = 7,
              .leader = 7,
              .state = "RUNNING",
              .batch = true,
              .requeue_allowed = true,
              .partition = "main",
              .batch_host = "n1",
              .node_count = 4,
              .nodes = {"n1", "n2", "n3", "n4"}};
  Topology leaves;
  std::vector<std::uint32_t> ended_scripts;
  std::set<std::string> busy;
  mutable std::set<std::string> dead;
  mutable int probes_until_back = -1;
  bool downed_too_late = false;
  bool daemons = false;
  std::vector<slurm::Placement> launches;
  std::string accounted;         // the AdminComment that sacct shows
  std::set<std::string> broken;  // the calls that fail
  mutable int failed_calls = 0;
  Names excluded;
  std::map<std::string, Names> reserved;
  Names last_reserved;
  std::vector<slurm::ListedReservation> sites_reservations;
  std::map<std::string, std::string> gres;
  std::map<std::string, slurm::Tenancy> jobs_on;
  bool at_head = false;
  bool shrinks = true;
  int retries = 0;
  std::optional<std::chrono::seconds> begins_in;
  std::string output;  // what the job's owner was told
};

}  // namespace sanity::engine
