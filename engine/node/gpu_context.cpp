#include "engine/node/gpu_context.hpp"

#include <algorithm>
#include <limits>

#include "slurm/client.hpp"
#include "slurm/gres.hpp"
#include "slurm/gres_conf.hpp"

namespace sanity::engine {
namespace {

slurm::NodeGres gres_if_readable(const std::string& node) {
  try {
    return slurm::read_node_gres(node, slurm::gres_conf_path());
  } catch (const std::runtime_error&) {
    return {};
  }
}

}  // namespace

void describe_gpus(const Runner& runner, RuleContext& context) {
  using slurm::AutoDetect;
  const slurm::NodeGres gres = gres_if_readable(runner.node);
  context.gres = {.count = gres.counted ? static_cast<int>(gres.gpus.size()) : 0, .dynamic = gres.dynamic};
  bool lists_files = false;
  for (const slurm::GresGpu& gpu : gres.gpus) {
    lists_files = lists_files || !gpu.files.empty();
    std::ranges::copy(slurm::minors_of(gpu), std::back_inserter(context.gres.minors));
  }
  // slurmd keeps a node out of service if it detects fewer than Gres= has, so it has seen so many.
  const bool detected = !lists_files && (gres.detect == AutoDetect::nvml || gres.detect == AutoDetect::nvidia);
  context.gres_gpus = detected ? context.gres.count : slurm::count_gres_gpus(runner.node, slurm::gres_conf_path());

  const Stage stage = runner.stage;
  // GPUs that Slurm does not hand out are somebody else's to use, even on an idle node.
  const bool not_slurms = stage == Stage::sweep && gres.gpus.empty() && !gres.dynamic;
  // The command may be run in a step that has a share of its GPUs, or clocks of its own choice.
  const bool in_such_a_step =
      stage == Stage::run &&
      !inherit({"SLURM_SHARDS_ON_NODE", "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", "SLURM_GPU_FREQ"}).empty();
  context.gpus_shared = in_such_a_step || stage == Stage::gate || spans_job(stage) || stage == Stage::daemon ||
                        not_slurms || runner.selection.mapping != GpuMapping::exact;
  context.nodes_share_gpus = !runner.config.turn_lock.empty();
}

bool has_only_a_share(const Runner& runner) {
  if (runner.stage != Stage::prolog) return false;
  if (!variable("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE").empty()) return true;
  try {
    const auto id = parse_integer(variable("SLURM_JOB_ID"), 1, std::numeric_limits<std::uint32_t>::max());
    const Job job = slurm::Client(runner.config).job(static_cast<std::uint32_t>(id));
    return std::ranges::any_of(job.other_gres, [](const std::string& gres) {
      const std::string name = gres.substr(0, gres.find_first_of(":="));
      return name == "shard" || name == "mps";
    });
  } catch (const std::runtime_error&) {
    return false;
  }
}

}  // namespace sanity::engine
