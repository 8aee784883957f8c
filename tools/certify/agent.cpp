#include "tools/certify/agent.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <thread>

#include "base/interruption.hpp"
#include "base/json.hpp"
#include "base/process.hpp"
#include "core/catalogue/catalogue.hpp"
#include "engine/sole_test.hpp"
#include "engine/team/agent.hpp"
#include "probes/devices/sysfs/own_devices.hpp"
#include "probes/devices/sysfs/rdma_ports.hpp"
#include "tools/certify/rack_map.hpp"

namespace sanity::certify {
namespace {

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

std::string describe_node(const Config& config, bool outside_job) {
  Json facts = {{"job", outside_job ? "" : variable("SLURM_JOB_ID")}};
  // A sensor that is not wired reads -128 or 255, and must not take the place of a recorded value.
  const auto reading = number_in(find_inlet_sensor(config));
  const double celsius = reading ? static_cast<double>(*reading) / 1000 : NAN;
  if (is_plausible_inlet(celsius)) facts["inlet_celsius"] = celsius;
  return dump(facts);
}

// The grades need only the numbers of a passive check, and one that `fabric` does not read for itself.
void keep_numbers(const fs::path& sysroot, Measurement& look) {
  if (find_check(look.check).kind != CheckKind::passive) return;
  for (Reading& reading : look.readings) {
    reading.facts.clear();
    if (look.check != "fabric") continue;
    if (const auto words = probes::RdmaPort(sysroot, reading.subject).counter("port_xmit_data"))
      reading.numbers["port_xmit_data"] = *words;
  }
}

}  // namespace

void run_agent(const Config& config, const std::string& device, bool outside_job) {
  // On one CPU and with no GPU, a healthy node would be slow.
  if (const std::string confinement = outside_job ? engine::take_whole_node() : ""; !confinement.empty())
    throw std::runtime_error(confinement);
  // Slurm takes the node for idle.
  const auto turn = outside_job ? engine::take_from_sweep(config) : std::nullopt;
  const Selection devices =
      device == "auto" ? probes::all_devices(config.sysroot) : Selection{parse_name<DeviceKind>("device", device)};
  note_interruptions();
  // Slurm kills what a task leaves behind, and a worker that we end leaves a process to remove its folder.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  try {
    engine::run_agent({.config = config,
                       .node = probes::own_node_name(),
                       .selection = [&] { return Selection(devices); },
                       .describe = [&](const std::string& /*subject*/) { return describe_node(config, outside_job); },
                       .shorten = [&](Measurement& look) { keep_numbers(config.sysroot, look); },
                       .tick = throw_if_interrupted});
  } catch (const Interrupted&) {  // NOLINT(bugprone-empty-catch): it ends as at the end of its input
  }
  for (const auto until = Clock::now() + 3s; waitpid(-1, nullptr, WNOHANG) >= 0 && Clock::now() < until;)
    std::this_thread::sleep_for(10ms);
}

}  // namespace sanity::certify
