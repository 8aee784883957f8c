#include "engine/node/runner.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <cmath>
#include <thread>

#include <fmt/format.h>

#include "core/catalogue/catalogue.hpp"
#include "core/judge/assess.hpp"
#include "engine/node/passive.hpp"
#include "engine/node/traffic.hpp"
#include "store/node_summary.hpp"

namespace sanity {
namespace {

using namespace std::chrono_literals;

// Variables such as NCCL_* and LD_PRELOAD change the result, so a worker gets the site's and not the user's.
Environment worker_environment(const Bench& bench, const std::string& check, bool mpi) {
  Environment environment = inherit({"HOME", "USER", "TMPDIR"});
  if (bench.selection.numbering == GpuNumbering::visible) environment.merge(inherit({"CUDA_VISIBLE_DEVICES"}));
  // The gate launched this step with an allow-list, so these are Slurm's own.
  if (mpi) environment.merge(inherit({"SLURM_*", "SLURMD_*", "PMIX_*", "PMI_*"}));
  // Slurm's switch plugins give a step the keys to its network in these: Slingshot's, and on Aries the cookies.
  if (is_joint(check)) {
    environment.merge(inherit(
        {"SLINGSHOT_*", "FI_CXI_COLL_*", "FI_CXI_HWCOLL_*", "CRAY_NUM_COOKIES", "CRAY_COOKIES", "CRAY_IAA_INFO_FILE"}));
  }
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

int whole(std::chrono::seconds time) {
  return static_cast<int>(time.count());
}

// Checks that follow each other and share a worker run in one process, and so in one CUDA context.
Measurements measure_actively(const Bench& bench, const std::vector<std::string>& checks) {
  if (checks.empty()) return {};
  try {
    const Descriptor turn = take_turn(bench);
    Measurements all;
    for (auto first = checks.begin(); first != checks.end();) {
      const auto last = std::find_if(first, checks.end(), [&](const std::string& check) {
        return find_check(check).worker != find_check(*first).worker;
      });
      const WorkOrder order{.checks = {first, last},
                            .hang_seconds = whole(bench.config.limits.hang_timeout),
                            .team = {.members = {bench.node}}};
      Measurements some = run_worker(bench, order);
      for (Measurement& measurement : some) assess(measurement, {.site = site_of(bench.config, bench.node)});
      bench.on_measured(some);
      std::ranges::move(some, std::back_inserter(all));
      first = last;
    }
    if (!bench.repaired) attach_baselines(bench.config, all);
    return all;
  } catch (const std::system_error& error) {
    return unmeasured(checks, bench.node, error.what());
  }
}

// Such a worker has one program for the CPU and one for GPUs.
bool runs_on_devices(const std::string& check) {
  return find_check(check).worker.ends_with('-');
}

// `storage` uses no device, so the CPU's worker serves where the job's GPUs are not known.
Selection selection_for(const Bench& bench, const std::string& check) {
  return check == "storage" && bench.selection.mapping != GpuMapping::exact ? Selection() : bench.selection;
}

std::size_t count_ranks(const Selection& selection) {
  const bool visible = selection.kind == DeviceKind::cuda && selection.numbering == GpuNumbering::visible;
  return std::max<std::size_t>(1, visible ? split(variable("CUDA_VISIBLE_DEVICES"), ",").size() : selection.ids.size());
}

}  // namespace

Launch worker_for(const Bench& bench, const std::string& check, bool mpi) {
  std::string program(find_check(check).worker);
  if (runs_on_devices(check)) program += name_of(selection_for(bench, check).kind);
  return {{own_program(program)}, worker_environment(bench, check, mpi)};
}

Measurements run_worker(const Bench& bench, WorkOrder order, int listener, Worker* waiting) {
  const std::string& first = order.checks.front();
  order.selection = selection_for(bench, first);
  // A guess could load another job's GPU, and pass the job's own unseen. A team's nodes all run the same list of
  // checks, so none of an order can be left out.
  const auto lacks_gpus = [&](const std::string& check) {
    return runs_on_devices(check) && selection_for(bench, check).mapping != GpuMapping::exact;
  };
  if (std::ranges::any_of(order.checks, lacks_gpus)) {
    return unmeasured(order.checks, bench.node, "not run: " + bench.selection.why_inexact);
  }
  order.settings = bench.settings;
  order.drills = drills_for(bench.config, bench.node, bench.stage);
  order.rails = bench.config.rails;
  order.take_turns = !bench.config.turn_lock.empty();
  order.sysroot = bench.config.sysroot;
  const auto start = [&] {
    Launch launch = worker_for(bench, first, order.team.mpi);
    if (listener >= 0) launch.descriptors[worker_listener_fd] = listener;
    return Worker(std::move(launch));
  };
  try {
    auto measurements = waiting ? waiting->supervise(order, bench.watch) : start().supervise(order, bench.watch);
    for (Measurement& measurement : measurements) measurement.node = bench.node;
    return measurements;
  } catch (const std::system_error& error) {
    return unmeasured(order.checks, bench.node, error.what());
  }
}

Measurements measure(const Bench& bench, const std::vector<std::string>& node_checks) {
  std::vector<std::string> passive;
  std::vector<std::string> active;
  for (const std::string& check : node_checks) {
    (find_check(check).kind == CheckKind::passive ? passive : active).push_back(check);
  }
  Measurements all = look(bench, passive);
  // CUDA would only hang on a driver that does not answer.
  const auto gpu = std::ranges::find(all, "gpu", &Measurement::check);
  const bool wedged = gpu != all.end() && gpu->outcome == Outcome::hung;
  Measurements more =
      wedged ? unmeasured(active, bench.node, "not run, since the driver hung") : measure_actively(bench, active);
  std::ranges::move(more, std::back_inserter(all));
  return all;
}

Measurements measure_with_retest(const Bench& bench, const std::vector<std::string>& node_checks) {
  auto first = measure(bench, node_checks);
  const auto suspect = checks_to_retest(judge(first, bench.config.thresholds));
  return merge_retest(std::move(first), measure(bench, suspect));
}

Measurements measure_together(const Bench& bench, const std::vector<std::string>& collectives, const Team& team,
                              int listener) {
  if (collectives.empty()) return {};
  const Config& config = bench.config;
  const bool by_root = bench.stage == Stage::confirm || bench.stage == Stage::retest;
  const double traffic = by_root ? traffic_gb_per_s(config.sysroot, 100ms) : 0;
  // MPI and NCCL take longer to start the more nodes there are.
  const auto patience = by_root && team.size <= 2
                            ? config.limits.pair_hang_timeout
                            : config.limits.collective_hang_timeout + std::chrono::seconds(team.size / 16);
  // A larger team takes its turns by itself.
  const Descriptor turn = team.size == 1 ? take_turn(bench) : Descriptor();
  const auto start = Clock::now();
  auto views = run_worker(bench, {.checks = collectives, .hang_seconds = whole(patience), .team = team}, listener);
  if (by_root && team.size > 1) {
    excuse_stall(views, Clock::now() - start > patience / 2.0, [&] {
      bench.watch.tick();
      return traffic_gb_per_s(config.sysroot, 250ms);
    });
  }

  const std::size_t ranks = count_ranks(bench.selection);
  const double line_rate = line_rate_gbps(config.sysroot, config.interface);
  for (Measurement& view : views) {
    assess(view, {});
    if (view.own) continue;
    view.figures["local_ranks"] = static_cast<double>(ranks);
    view.limits =
        fmt::format("{} ranks on {:g} Gb/s{}{}", ranks, line_rate, view.limits.empty() ? "" : ", ", view.limits);
    view.shared = view.shared || traffic > figure_of(view).value_or(INFINITY) / 10;
  }
  if (!bench.repaired) attach_baselines(config, views);
  return views;
}

Measurements unmeasured(const std::vector<std::string>& checks, const std::string& node, const std::string& why) {
  Measurements measurements;
  for (const std::string& check : checks) {
    measurements.push_back({.check = check, .node = node, .outcome = Outcome::checker_error, .detail = why});
  }
  return measurements;
}

}  // namespace sanity
