#include <ctime>

#include <fmt/format.h>

#include "base/log.hpp"
#include "base/process.hpp"
#include "core/policy/decision.hpp"
#include "core/protocol/json.hpp"
#include "engine/administrator.hpp"
#include "slurm/client.hpp"
#include "store/brake_switch.hpp"
#include "store/drain_log.hpp"
#include "store/folders.hpp"
#include "tools/cli/commands.hpp"

namespace sanity::cli {
namespace {

void set_switch(const Config& config, const BrakeSwitch& setting) {
  try {
    store::require_guarded(config.shared_dir);
    store::write_brake_switch(config.shared_dir, setting);
  } catch (const std::system_error& error) {
    throw InputError(fmt::format("{}. Run this as root, where root can write to shared_dir.", error.what()));
  }
}

// By a program of its own, which may go on trying after this command has ended.
void tell_of_switch(const Config& config, bool on) {
  if (config.notify.webhooks.empty() && config.notify.command.empty()) return;
  const Launch launch{{own_program("notify"), "brake", on ? "on" : "off", engine::administrator(), config.file},
                      inherit({"SLURM_CONF", "SLURM_CONF_SERVER"})};
  detach([&] { Process(launch).wait_for(10min); }, 2s);
}

std::vector<std::string> addresses_of(const std::vector<Job>& jobs) {
  std::vector<std::string> addresses;
  addresses.reserve(jobs.size());
  for (const Job& job : jobs) addresses.push_back(job.whole_address);
  return addresses;
}

void print_status(const Config& config, const BrakeSwitch& setting, const std::vector<Job>& released, bool json) {
  const slurm::Client slurm(config);
  const Brake& brake = config.brake;
  const auto log = config.shared_dir.empty() ? std::vector<LoggedDrain>() : store::DrainLog(config.shared_dir).read();
  const BrakeLoad load = load_on(brake, slurm.all_node_states(), std::time(nullptr), setting.released_at, log);
  const auto held = addresses_of(slurm.held_jobs());
  std::string_view state = load.headroom <= 0 ? "tripped" : "off";
  if (setting.on) state = "on";
  if (json) {
    fmt::print("{}", dump_report({{"state", state},
                                  {"drained_in_window", load.recent},
                                  {"max_nodes", brake.max_nodes},
                                  {"window_seconds", brake.window.count()},
                                  {"drained", load.total},
                                  {"max_drained", load.most_in_total},
                                  {"held_jobs", held},
                                  {"released_jobs", addresses_of(released)}}));
    return;
  }
  const std::map<std::string_view, std::string_view> meaning = {{"on", "the checks only observe, on every node"},
                                                                {"tripped", "no more nodes are drained"},
                                                                {"off", "the checks act as configured"}};
  fmt::print("brake {}: {}\n", state, meaning.at(state));
  fmt::print("  drained in the last {} s: {} of at most {}\n", brake.window.count(), load.recent, brake.max_nodes);
  fmt::print("  drained in all: {} of at most {}\n", load.total, load.most_in_total);
  if (!released.empty()) fmt::print("  released: {}\n", join(addresses_of(released)));
  if (!held.empty()) fmt::print("  held, until 'sanity-check brake off': {}\n", join(held));
  if (load.total >= load.most_in_total) fmt::print("  Resume some of the drained nodes, or raise policy.brake.\n");
}

int operate_brake(const Config& config, const std::string& action, bool json) {
  constexpr auto actions = std::to_array<std::string_view>({"status", "on", "off"});
  const std::string_view chosen = actions.at(choose("action", action, actions));
  const bool shared = !config.shared_dir.empty();
  if (chosen == "on" && !shared) {
    throw InputError(
        "the nodes learn of the brake through shared_dir, which is not set. Set policy.mode = \"observe\" instead.");
  }
  BrakeSwitch setting;
  try {
    if (shared) setting = store::read_brake_switch(config.shared_dir).value_or(setting);
  } catch (const std::system_error&) {
    // Setting the switch mends a damaged file.
    if (chosen == "status") throw;
  }
  if (chosen != "status" && shared) {
    setting = chosen == "on" ? BrakeSwitch{true, setting.released_at} : BrakeSwitch{false, std::time(nullptr)};
    set_switch(config, setting);
    tell_of_switch(config, setting.on);
  }
  std::vector<Job> released;
  if (chosen == "off") released = slurm::Client(config).held_jobs();
  slurm::Client client(config);
  for (const Job& job : released) {
    client.release(job);
    // One that was held in the last two minutes would wait for the rest of Slurm's timer. One that was held this
    // very second would be killed by slurmd, whose credential for it is still revoked.
    or_log([&] { client.start_after(job, least_pause); });
  }
  print_status(config, setting, released, json);
  return exit_healthy;
}

}  // namespace

void add_brake_command(CommandLine& line) {
  const auto action = std::make_shared<std::string>("status");
  line.add({"brake", "Show the brake; 'on' makes every check observe; 'off' releases it, and the held jobs.",
            "0 whether the brake is on, off or tripped; 3 Slurm does not answer, or the brake's files cannot be read",
            [&line, action] { return operate_brake(line.config(), *action, line.json()); },
            "usage or configuration, or no right to write to shared_dir,"})
      .add_option("action", *action, "status, on or off (status)");
}

}  // namespace sanity::cli
