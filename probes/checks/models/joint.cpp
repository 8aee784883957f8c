#include "probes/checks/models/joint.hpp"

#include <thread>

#include "probes/checks/models/alone.hpp"
#include "probes/checks/models/comparison.hpp"
#include "probes/checks/models/exact_kernels.hpp"
#include "probes/checks/models/fitness.hpp"
#include "probes/checks/models/nccl_groups.hpp"
#include "probes/checks/models/recipes.hpp"
#include "probes/devices/nvml/conditions.hpp"
#include "probes/transport/collectives.hpp"
#include "probes/workers/serve.hpp"

namespace sanity::probes {
namespace {

constexpr int rehearsal_steps = 4;

// One GPU of this node.
struct LocalRank {
  const Gpu& gpu;
  TrainingDrills drills;
  LibraryDrills library_drills;
  Measurement own;
  std::optional<Libraries> libraries;
  std::unique_ptr<Model> model;
  std::optional<Trainer> trainer;
};

class JointTraining {
 public:
  JointTraining(Probe& probe, Group& team, Communicators& nccl) : probe_(probe), team_(team), nccl_(nccl) {}

  void run() {
    const Recipe recipe = agree_on_recipe();
    // Nodes that share a GPU would slow each other.
    const int turns = probe_.order().nodes_per_device;
    for (int turn = 0; turn < turns; ++turn) {
      together([&](LocalRank& local_rank) {
        if (turn == team_.rank() % turns) rehearse(local_rank, recipe.rehearsal);
      });
    }
    const int first_rank = nccl_.first_rank(team_, team_.rank());
    together([&](LocalRank& local_rank) {
      const Seat seat = recipe.layout.seat_of(first_rank + local_rank.gpu.position());
      // A node of an earlier release knows no seeds, and the ranks must agree on their weights.
      local_rank.libraries->workspace.seed = 0;
      local_rank.model = recipe.joint.make(*local_rank.libraries, seat);
      local_rank.trainer.emplace(probe_, local_rank.libraries->workspace, *local_rank.model, seat, local_rank.drills)
          .warm_up();
    });

    Measurement& view = probe_.result;
    comparison(view, team_, recipe.layout, first_rank, train(recipe));
    view.workload = recipe.joint.description;
    view.figures["tflops"] =
        recipe.joint.flops * recipe.layout.data / recipe.layout.ranks() / view.figures.at("step_ms") / 1e9;
    if (view.outcome == Outcome::verified && recipe.layout.ranks() > 1) view.detail += "; " + recipe.arrangement;
  }

 private:
  Recipe agree_on_recipe() {
    std::size_t free_bytes = SIZE_MAX;
    prepare_together(team_, [&] {
      nccl_.open(probe_);
      nccl_.note_conditions(probe_);
      for (const Gpu& gpu : nccl_.gpus()) {
        require_bf16(gpu);
        free_bytes = std::min(free_bytes, free_bytes_of(gpu));
        enrol(gpu);
      }
    });
    free_bytes /= static_cast<std::size_t>(probe_.order().nodes_per_device) * probe_.order().gpus_per_device;
    free_bytes = ~greatest(team_, ~free_bytes);
    std::vector<int> gpus_by_node(team_.size());
    for (int node = 0; node < team_.size(); ++node) gpus_by_node[node] = nccl_.gpus_of(team_, node);
    Recipe recipe{};
    prepare_together(team_, [&] { recipe = choose_recipe(probe_, gpus_by_node, free_bytes); });
    return recipe;
  }

  void enrol(const Gpu& gpu) {
    Probe own(probe_.order(), probe_.result.check, gpu.device());
    const TrainingDrills drills = TrainingDrills::take(own, gpu.position());
    const LibraryDrills library_drills = LibraryDrills::take(own, gpu.position());
    own.take_seed();
    if (!own.result.drill.empty()) probe_.result.drill = own.result.drill;
    own.result.own = true;
    own.result.shared = gpu.has_other_processes();
    own.result.limits = join(nvml::read_limits(gpu.device().bus_id));
    local_ranks_.emplace_back(gpu, drills, library_drills, own.result);
  }

  void rehearse(LocalRank& local_rank, const ModelMaker& maker) {
    const auto turn = local_rank.gpu.take_turn(probe_);
    probe_.on_host("the loading of libraries");
    Libraries& libraries = local_rank.libraries.emplace(local_rank.gpu, local_rank.library_drills);
    const auto make_model = [&] { return maker.make(libraries, {}); };
    train_alone(probe_, libraries.workspace,
                {make_model, rehearsal_steps, maker.flops, {.slowdown = local_rank.drills.slowdown}}, local_rank.own);
    local_rank.own.workload =
        describe_workload(local_rank.gpu, maker.description, libraries.algorithms(), local_rank.own.seed.value());
    // The joint steps may never end.
    if (local_rank.own.outcome == Outcome::wrong) send(local_rank.own);
  }

  std::vector<Replayed> train(const Recipe& recipe) {
    std::vector<NcclGroups> groups = NcclGroups::connect(probe_, team_, nccl_, recipe.layout, give_up_.get_token());
    std::vector<Replayed> runs(local_ranks_.size());
    try {
      on_each_gpu([&](LocalRank& local_rank) {
        const int position = local_rank.gpu.position();
        runs[position] = local_rank.trainer->train_twice(recipe.steps, groups[position]);
        if (local_rank.own.outcome == Outcome::wrong) return;
        note_times(local_rank.own, runs[position]);
        blame_own_difference(local_rank.own, runs[position]);
        if (local_rank.own.outcome == Outcome::wrong) send(local_rank.own);
      });
      // It takes and frees memory, which can deadlock with NCCL's work on another of the node's GPUs.
      on_each_gpu([&](LocalRank& local_rank) {
        if (local_rank.own.outcome == Outcome::wrong) return;
        test_library_kernels(probe_, local_rank.libraries->workspace, local_rank.own);
        send(local_rank.own);
      });
    } catch (const std::exception&) {
      nccl_.abort();
      throw;
    }
    probe_.on_device(waiting_for_others);
    return runs;
  }

  void together(const std::function<void(LocalRank&)>& work) {
    prepare_together(team_, [&] {
      on_each_gpu(work);
      probe_.on_device_at_length(waiting_for_others);
    });
  }

  // Throws the first failure. A GPU whose context has broken answers for that itself, and says so at once, since the
  // others may never return from NCCL.
  void on_each_gpu(const std::function<void(LocalRank&)>& work) {
    std::exception_ptr first_failure;
    const auto attempt = [&](LocalRank& local_rank) {
      try {
        local_rank.gpu.make_current();
        work(local_rank);
      } catch (const std::exception& error) {
        if (give_up_.request_stop()) first_failure = std::current_exception();
        if (blame(cudaStreamQuery(local_rank.gpu.stream())) != Outcome::device_error ||
            local_rank.own.outcome == Outcome::wrong)
          return;
        local_rank.own.outcome = Outcome::device_error;
        local_rank.own.detail = error.what();
        send(local_rank.own);
      }
    };
    {
      std::vector<std::jthread> threads;
      threads.reserve(local_ranks_.size());
      for (LocalRank& local_rank : local_ranks_) threads.emplace_back(attempt, std::ref(local_rank));
    }
    if (first_failure) std::rethrow_exception(first_failure);
  }

  Probe& probe_;
  Group& team_;
  Communicators& nccl_;
  std::deque<LocalRank> local_ranks_;
  std::stop_source give_up_;
};

}  // namespace

void check_model(Probe& probe, Group& team, Communicators& communicators) {
  JointTraining(probe, team, communicators).run();
}

}  // namespace sanity::probes
