#include "tools/certify/examiner.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include <fmt/format.h>

#include "base/system_files.hpp"
#include "core/protocol/frames.hpp"
#include "core/protocol/messages.hpp"
#include "engine/node/runner.hpp"
#include "engine/team/listener.hpp"
#include "probes/checks/endurance/curve.hpp"
#include "probes/devices/sysfs/own_devices.hpp"
#include "probes/devices/sysfs/rdma_ports.hpp"
#include "tools/certify/interruption.hpp"
#include "tools/certify/rack_map.hpp"

namespace sanity::certify {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;

fs::path find_inlet_sensor(const Config& config) {
  if (!config.certify.inlet_sensor.empty()) return config.certify.inlet_sensor;
  for (const fs::path& chip : entries_of(config.sysroot / "sys/class/hwmon")) {
    for (const fs::path& file : entries_of(chip)) {
      const std::string name = file.filename();
      if (!name.starts_with("temp") || !name.ends_with("_label")) continue;
      if (lower(first_line(file)).find("inlet") != std::string::npos)
        return chip / (name.substr(0, name.find('_')) + "_input");
    }
  }
  return {};
}

// The check `fabric` reads only what it judges.
void add_bytes_sent(const fs::path& sysroot, Measurement& fabric) {
  for (Reading& port : fabric.readings) {
    if (const auto words = probes::RdmaPort(sysroot, port.subject).counter("port_xmit_data"))
      port.numbers["port_xmit_data"] = *words;
  }
}

class Examiner {
 public:
  Examiner(const Config& config, const std::string& device)
      : config_(config),
        selection_(device == "auto" ? probes::all_devices(config.sysroot)
                                    : Selection{parse_name<DeviceKind>("device", device)}) {}

  void serve() {
    LineReader commands(Descriptor(STDIN_FILENO), 1 << 26);
    while (!commands.ended()) {
      throw_if_interrupted();
      await_input({commands.fd()}, 200ms);
      for (const std::string& line : commands.take()) answer(decode_command(line));
    }
  }

 private:
  void answer(const Command& command) {
    Reply reply{.serial = command.serial};
    try {
      carry_out(command, reply);
    } catch (const std::exception& error) {
      reply.measurements = engine::unmeasured(command.checks, node_, printable(error.what(), 200));
    }
    // A signal to the whole job ends the worker too, which is no news about the node.
    tick();
    for (const Frame& frame : cut_into_frames(node_, encode(reply))) say(frame);
  }

  void carry_out(const Command& command, Reply& reply) {
    Config config = config_;
    if (const auto routing = command.settings.find(adaptive_routing_setting); routing != command.settings.end()) {
      config.environment.push_back(fmt::format("NCCL_IB_ADAPTIVE_ROUTING={}", routing->second));
    }
    const engine::Runner runner{config, node_, Stage::run, selection_, command.settings, {.tick = [this] { tick(); }}};
    if (command.task == Task::greet) {
      reply.measurements = {{.node = node_, .detail = variable("SLURM_JOB_ID")}};
      if (command.teams.empty()) return;
      listener_ = engine::listen_on(config.interface);
      reply.endpoint = listener_.endpoint;
    } else if (command.task == Task::survey) {
      // A sensor that is not wired reads -128 or 255, and must not take the place of a recorded value.
      const auto reading = number_in(find_inlet_sensor(config));
      const double celsius = reading ? static_cast<double>(*reading) / 1000 : NAN;
      if (is_plausible_inlet(celsius)) reply.measurements = {{.node = node_, .figures = {{"inlet_celsius", celsius}}}};
    } else if (command.task == Task::measure) {
      reply.measurements = engine::measure(runner, command.checks);
      for (Measurement& look : reply.measurements) {
        if (look.check == "fabric") add_bytes_sent(config.sysroot, look);
        for (Reading& reading : look.readings) reading.facts.clear();
      }
    } else {
      reply.measurements = collect(runner, command);
    }
  }

  Measurements collect(const engine::Runner& runner, const Command& command) {
    for (Team team : command.teams) {
      team.rank = static_cast<int>(std::ranges::find(team.members, node_) - team.members.begin());
      if (team.rank == team.size) continue;
      if (!command.settings.contains(probes::stream_curve_setting)) {
        return engine::measure_together(runner, command.checks, team, listener_.socket.get());
      }
      Pipe curve;
      live_.emplace(std::move(curve.read_end));
      return engine::measure_together(runner, command.checks, team, curve.write_end.get());
    }
    return {};
  }

  void tick() {
    for (const std::string& line : live_ ? live_->take() : std::vector<std::string>())
      say({node_, frame_is_live, line});
    throw_if_interrupted();
    if (has_hung_up(STDIN_FILENO)) throw Interrupted();
    if (Clock::now() - last_said_ > config_.limits.collective_hang_timeout / 5.0) say({node_, still_working});
  }

  void say(const Frame& frame) {
    last_said_ = Clock::now();
    if (!write_all(STDOUT_FILENO, frame.line())) throw Interrupted();
  }

  const Config& config_;
  Selection selection_;
  std::string node_ = probes::own_node_name();
  engine::Listener listener_;
  std::optional<LineReader> live_;
  Clock::time_point last_said_ = Clock::now();
};

}  // namespace

void run_examiner(const Config& config, const std::string& device) {
  note_interruptions();
  // Slurm kills what a task leaves behind, and a worker that we end leaves a process to remove its folder.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  try {
    Examiner(config, device).serve();
  } catch (const Interrupted&) {
    for (const auto until = Clock::now() + 3s; waitpid(-1, nullptr, WNOHANG) >= 0 && Clock::now() < until;) {
      std::this_thread::sleep_for(10ms);
    }
  }
}

}  // namespace sanity::certify
