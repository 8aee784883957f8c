#include "prolog/bench.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <thread>

#include <fmt/format.h>

#include "prolog/supervisor.hpp"

namespace sanity {
namespace {

using namespace std::chrono_literals;

// Variables such as NCCL_* and LD_PRELOAD change the result, so a worker gets the site's and not the user's.
Environment worker_environment(const Bench& bench, bool mpi) {
  Environment environment = inherit({"HOME", "USER", "TMPDIR"});
  if (bench.selection.numbering == GpuNumbering::visible) environment.merge(inherit({"CUDA_VISIBLE_DEVICES"}));
  // The gate launched this step with an allow-list, so these are Slurm's own.
  if (mpi) environment.merge(inherit({"SLURM_*", "SLURMD_*", "PMIX_*", "PMI_*"}));
  // With one rank on a node, PMIx's shared memory saves nothing, and that of PMIx 5.0.1 crashes under Slurm.
  if (mpi) environment["PMIX_MCA_gds"] = "hash";
  // Whoever runs the command by hand answers for their own libraries.
  if (bench.stage == Stage::run) environment.merge(inherit({"LD_LIBRARY_PATH"}));
  environment.insert({{"PATH", "/usr/sbin:/usr/bin:/sbin:/bin"}, {"HOME", "/"}, {"CUDA_DEVICE_ORDER", "PCI_BUS_ID"}});

  const Config& config = bench.config;
  // NCCL refuses two ranks on one GPU, unless they seem to be on different hosts.
  if (!config.turn_lock.empty()) environment["NCCL_HOSTID"] = bench.node;
  if (!config.interface.empty()) {
    environment["NCCL_SOCKET_IFNAME"] = "=" + config.interface;
    environment["OMPI_MCA_btl_tcp_if_include"] = config.interface;
  }
  for (const std::string& setting : config.environment) {
    const auto equals = setting.find('=');
    environment[setting.substr(0, equals)] = setting.substr(equals + 1);
  }
  return environment;
}

Descriptor take_turn(const Bench& bench) {
  if (bench.config.turn_lock.empty()) return Descriptor();
  const std::string file = bench.config.turn_lock;
  Descriptor lock(checked(open(file.c_str(), O_RDONLY | O_CLOEXEC), "cannot open " + file));
  while (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK || Clock::now() >= bench.watch.deadline) checked(-1, "cannot lock " + file);
    bench.watch.tick();
    std::this_thread::sleep_for(5ms);
  }
  return lock;
}

Measurements run_worker(const Bench& bench, std::string_view family, WorkOrder order, std::map<int, int> descriptors) {
  order.selection = bench.selection;
  order.settings = bench.settings;
  order.drills = drills_for(bench.config, bench.node, bench.stage);
  const auto program = own_program(fmt::format("{}-{}", family, name_of(bench.selection.kind)));
  auto measurements =
      supervise({{program}, worker_environment(bench, order.team.mpi), std::move(descriptors)}, order, bench.watch);
  for (Measurement& measurement : measurements) measurement.node = bench.node;
  return measurements;
}

int whole(std::chrono::seconds time) {
  return static_cast<int>(time.count());
}

}  // namespace

Measurements measure(const Bench& bench, const std::vector<std::string>& node_checks) {
  if (node_checks.empty()) return {};
  try {
    const Descriptor turn = take_turn(bench);
    return run_worker(bench, "worker", {.checks = node_checks, .hang_seconds = whole(bench.config.limits.hang_timeout)},
                      {});
  } catch (const std::system_error& error) {
    return unmeasured(node_checks, bench.node, error.what());
  }
}

Measurements measure_with_retest(const Bench& bench, const std::vector<std::string>& node_checks) {
  auto first = measure(bench, node_checks);
  const auto suspect = checks_to_retest(judge(first, bench.config.thresholds));
  return merge_retest(std::move(first), measure(bench, suspect));
}

Measurements measure_together(const Bench& bench, const std::vector<std::string>& collectives, const Team& team,
                              int listener) {
  if (collectives.empty()) return {};
  std::map<int, int> descriptors;
  if (listener >= 0) descriptors[worker_listener_fd] = listener;
  const int patience = whole(bench.config.limits.collective_hang_timeout);
  try {
    return run_worker(bench, "collective", {.checks = collectives, .hang_seconds = patience, .team = team},
                      descriptors);
  } catch (const std::system_error& error) {
    return unmeasured(collectives, bench.node, error.what());
  }
}

Measurements unmeasured(const std::vector<std::string>& checks, const std::string& node, const std::string& why) {
  Measurements measurements;
  for (const std::string& check : checks) {
    measurements.push_back({.check = check, .node = node, .outcome = Outcome::checker_error, .detail = why});
  }
  return measurements;
}

}  // namespace sanity
