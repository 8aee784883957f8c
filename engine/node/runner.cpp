#include "engine/node/runner.hpp"

#include <unistd.h>

#include <cmath>

#include <fmt/format.h>

#include "base/log.hpp"
#include "core/catalogue/catalogue.hpp"
#include "core/judge/assess.hpp"
#include "core/judge/rules/gpu_rules.hpp"
#include "core/protocol/burn_settings.hpp"
#include "engine/node/gpu_context.hpp"
#include "engine/node/passive.hpp"
#include "engine/node/shared_devices.hpp"
#include "engine/node/sweep_lock.hpp"
#include "engine/node/traffic.hpp"
#include "store/coverage.hpp"
#include "store/node_summary.hpp"

namespace sanity::engine {
namespace {

// Variables such as NCCL_* and LD_PRELOAD change the result, so a worker gets the site's and not the user's.
Environment worker_environment(const Runner& runner, const std::string& check, bool mpi) {
  Environment environment = inherit({"HOME", "USER", "TMPDIR"});
  if (runner.selection.numbering == GpuNumbering::visible) environment.merge(inherit({"CUDA_VISIBLE_DEVICES"}));
  // The gate launched this step with an allow-list, so these are Slurm's own.
  if (mpi) environment.merge(inherit({"SLURM_*", "SLURMD_*", "PMIX_*", "PMI_*"}));
  // Slurm's switch plugins give a step the keys to its network in these: Slingshot's, and on Aries the cookies.
  if (is_joint(check)) {
    environment.merge(inherit({"SLURM_TOPOLOGY_ADDR", "SLURM_TOPOLOGY_ADDR_PATTERN"}));
    environment.merge(inherit(
        {"SLINGSHOT_*", "FI_CXI_COLL_*", "FI_CXI_HWCOLL_*", "CRAY_NUM_COOKIES", "CRAY_COOKIES", "CRAY_IAA_INFO_FILE"}));
  }
  // With one rank on a node, PMIx's shared memory saves nothing, and that of PMIx 5.0.1 crashes under Slurm.
  if (mpi) environment["PMIX_MCA_gds"] = "hash";
  // Whoever runs the command by hand answers for their own libraries.
  if (runner.stage == Stage::run) environment.merge(inherit({"LD_LIBRARY_PATH"}));
  environment.insert({{"PATH", "/usr/sbin:/usr/bin:/sbin:/bin"}, {"HOME", "/"}, {"CUDA_DEVICE_ORDER", "PCI_BUS_ID"}});

  const Config& config = runner.config;
  environment.merge(separate_hosts(config, runner.node));
  if (!config.interface.empty()) {
    environment["NCCL_SOCKET_IFNAME"] = "=" + config.interface;
    environment["OMPI_MCA_btl_tcp_if_include"] = config.interface;
  }
  // With an IOMMU or ACS, peer access over PCIe can hang on healthy GPUs. NVB is the farthest that is all NVLink.
  environment["NCCL_P2P_LEVEL"] = "NVB";
  set_variables(environment, config.environment);
  if (const auto routing = runner.settings.find(adaptive_routing_setting); routing != runner.settings.end())
    environment["NCCL_IB_ADAPTIVE_ROUTING"] = std::to_string(routing->second);
  return environment;
}

int whole(std::chrono::seconds time) {
  return static_cast<int>(time.count());
}

// Checks that follow each other and share a worker run in one process, and so in one CUDA context.
Measurements measure_actively(const Runner& runner, const std::vector<std::string>& checks,
                              std::optional<Worker>& waiting) {
  if (checks.empty()) return {};
  try {
    const FileLock turn = take_turn(runner.config, runner.limit);
    RuleContext context{.site = site_of(runner.config, runner.node)};
    describe_gpus(runner, context);
    Measurements all;
    for (auto first = checks.begin(); first != checks.end();) {
      const auto last = std::find_if(first, checks.end(), [&](const std::string& check) {
        return find_check(check).worker != find_check(*first).worker;
      });
      const WorkOrder order{.checks = {first, last},
                            .hang_seconds = whole(runner.config.limits.hang_timeout),
                            .team = {.members = {runner.node}}};
      Measurements some = run_worker(runner, order, -1, waiting ? &*waiting : nullptr);
      // The next worker must not find this one on the GPUs.
      waiting.reset();
      for (Measurement& measurement : some) {
        assess(measurement, context);
        // The job's own --gpu-freq may hold the clocks of GPUs that are in use.
        if (!context.gpus_shared) gpu_rules::add_lock_under_load(measurement, context.site.expect);
      }
      runner.on_measured(some);
      std::ranges::move(some, std::back_inserter(all));
      first = last;
    }
    if (!runner.repaired) store::attach_baselines(runner.config, all);
    return all;
  } catch (const std::system_error& error) {
    return unmeasured(checks, runner.node, error.what());
  }
}

std::chrono::seconds patience_with(const Team& team, Stage stage, const Limits& limits) {
  // MPI and NCCL take longer to start the more nodes there are.
  if (team.size > 2 || (!spans_job(stage) && stage != Stage::retest))
    return limits.collective_hang_timeout + std::chrono::seconds(team.size / 16);
  if (stage != Stage::postmortem || team.size == 1) return limits.pair_hang_timeout;
  // A cut link hangs three rounds, and the job's owner waits. These pairs have worked before, when the job began.
  return std::max(limits.pair_hang_timeout / 2, std::min(limits.pair_hang_timeout, 8s));
}

// Such a worker has one program for the CPU and one for GPUs.
bool runs_on_devices(const std::string& check) {
  return find_check(check).worker.ends_with('-');
}

Selection selection_for(const Runner& runner, const std::string& check) {
  return !find_check(check).needs_device && runner.selection.mapping != GpuMapping::exact ? Selection()
                                                                                          : runner.selection;
}

// Any other stage would test the type that lags again and again, so it leaves the choice to its seed.
bool enters_history(Stage stage) {
  return stage != Stage::run && stage != Stage::gate && !spans_job(stage);
}

std::size_t count_ranks(const Selection& selection) {
  const bool visible = selection.kind == DeviceKind::cuda && selection.numbering == GpuNumbering::visible;
  return std::max<std::size_t>(1, visible ? split(variable("CUDA_VISIBLE_DEVICES"), ",").size() : selection.ids.size());
}

}  // namespace

Launch worker_for(const Runner& runner, const std::string& check, bool mpi) {
  std::string program(find_check(check).worker);
  if (runs_on_devices(check)) program += name_of(selection_for(runner, check).kind);
  return {{own_program(program)}, worker_environment(runner, check, mpi)};
}

Measurements run_worker(const Runner& runner, WorkOrder order, int listener, Worker* waiting) {
  const std::string& first = order.checks.front();
  order.selection = selection_for(runner, first);
  // A guess could load another job's GPU, and pass the job's own unseen. A team's nodes all run the same list of
  // checks, so none of an order can be left out.
  const auto lacks_gpus = [&](const std::string& check) {
    return runs_on_devices(check) && selection_for(runner, check).mapping != GpuMapping::exact;
  };
  if (std::ranges::any_of(order.checks, lacks_gpus)) {
    return unmeasured(order.checks, runner.node, "not run: " + runner.selection.why_inexact);
  }
  order.settings = runner.settings;
  if (!runner.config.load_swings) order.settings[steady_burn_setting] = 1;
  order.seed = runner.seed;
  if (enters_history(runner.stage) && std::ranges::count(order.checks, "gemm") > 0)
    or_log([&] { order.types_tested = store::types_tested(store::read_coverage(runner.config.state_dir)); });
  order.drills = drills_for(runner.config, runner.node, runner.stage);
  order.rails = runner.config.rails;
  order.nodes_per_device = nodes_per_device(runner.config, order.team.size);
  order.gpus_per_device = runner.config.gpus_per_device;
  order.sysroot = runner.config.sysroot;
  const auto start = [&] {
    Launch launch = worker_for(runner, first, order.team.mpi);
    if (listener >= 0) launch.descriptors[worker_listener_fd] = listener;
    return Worker(std::move(launch));
  };
  try {
    auto measurements = waiting ? waiting->supervise(order, runner.limit) : start().supervise(order, runner.limit);
    for (Measurement& measurement : measurements) measurement.node = runner.node;
    return measurements;
  } catch (const std::system_error& error) {
    return unmeasured(order.checks, runner.node, error.what());
  }
}

Measurements measure(const Runner& runner, const std::vector<std::string>& node_checks) {
  // An idle node may be made a retest's partner in the middle of a long diagnostic.
  if (runner.stage == Stage::retest) push_sweep_aside(runner.config, SweepPart::scripts);
  std::vector<std::string> passive;
  std::vector<std::string> active;
  for (const std::string& check : node_checks) {
    (find_check(check).kind == CheckKind::passive ? passive : active).push_back(check);
  }
  // It loads its libraries during the passive checks, and touches no device before its order.
  std::optional<Worker> first;
  if (!active.empty()) or_log([&] { first.emplace(worker_for(runner, active.front(), false)); });
  Measurements all = look(runner, passive);
  // CUDA would only hang on a driver that does not answer.
  const auto gpu = std::ranges::find(all, "gpu", &Measurement::check);
  const bool wedged = gpu != all.end() && gpu->outcome == Outcome::hung;
  Measurements more = wedged ? unmeasured(active, runner.node, "not run, since the driver hung")
                             : measure_actively(runner, active, first);
  std::ranges::move(more, std::back_inserter(all));
  return all;
}

Measurements measure_with_retest(const Runner& runner, const std::vector<std::string>& node_checks) {
  auto first = measure(runner, node_checks);
  const auto suspect = checks_to_retest(judge(first, runner.config.thresholds));
  return merge_retest(std::move(first), measure(runner, suspect));
}

Measurements measure_together(const Runner& runner, const std::vector<std::string>& collectives, const Team& team,
                              int listener) {
  if (collectives.empty()) return {};
  const Config& config = runner.config;
  const bool by_root = spans_job(runner.stage) || runner.stage == Stage::retest;
  const double traffic = by_root ? traffic_gb_per_s(config.sysroot, 100ms) : 0;
  const auto patience = patience_with(team, runner.stage, config.limits);
  // A larger team takes its turns by itself.
  const FileLock turn = team.size == 1 ? take_turn(config, runner.limit) : FileLock();
  const auto start = Clock::now();
  auto views = run_worker(runner, {.checks = collectives, .hang_seconds = whole(patience), .team = team}, listener);
  if (by_root && team.size > 1) {
    excuse_stall(views, Clock::now() - start > patience / 2.0, [&] {
      runner.limit.tick();
      return traffic_gb_per_s(config.sysroot, 250ms);
    });
  }

  const std::size_t ranks =
      count_ranks(runner.selection) * (is_gpu(runner.selection.kind) ? config.gpus_per_device : 1);
  const double line_rate = line_rate_gbps(config.sysroot, config.interface);
  for (Measurement& view : views) {
    assess(view, {});
    if (view.own) continue;
    view.figures["local_ranks"] = static_cast<double>(ranks);
    // Storage ports say nothing of what the GPUs can send.
    const double gbps = view.wiring.rails > 0 ? 8 * view.wiring.rails_gb_per_s : line_rate;
    view.limits = fmt::format("{} ranks on {:g} Gb/s{}{}", ranks, gbps, view.limits.empty() ? "" : ", ", view.limits);
    view.shared = view.shared || traffic > figure_of(view).value_or(INFINITY) / 10;
  }
  if (runner.repaired) return views;
  store::attach_baselines(config, views);
  if (runner.stage != Stage::gate && geteuid() == 0) store::remember_network(config, views);
  return views;
}

Measurements unmeasured(const std::vector<std::string>& checks, const std::string& node, const std::string& why) {
  Measurements measurements;
  for (const std::string& check : checks) {
    measurements.push_back({.check = check, .node = node, .outcome = Outcome::checker_error, .detail = why});
  }
  return measurements;
}

}  // namespace sanity::engine
