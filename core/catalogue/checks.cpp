// Every check's descriptor, in the order in which they run. docs/developing.md says how to add one.
#include "core/catalogue/catalogue.hpp"

#include "core/model/seed.hpp"

namespace sanity::inline core {
namespace {

constexpr std::int64_t max_message = std::int64_t{8} << 30;

Check passive_check(Check check) {
  check.kind = CheckKind::passive;
  check.preset = PresetLevel::passive;
  return check;
}

Check seeded(Check check) {
  check.seeded = true;
  check.parameters.push_back({seed_setting(check.name), false, 0, largest_seed, "repeats the data of an earlier run"});
  return check;
}

Check collective(Check check) {
  check.kind = CheckKind::communication;
  check.scope = Scope::pairs;
  check.worker = "collective-";
  check.drills.insert(check.drills.end(), {"wrong-collective", "hang-collective", "dead-rank"});
  check.mebibytes_for_each_gpu = std::max(check.mebibytes_for_each_gpu, 768);
  return check;
}

// Its figure is that of the GPU's fastest step by itself, on which nothing outside the GPU bears. It scatters ten
// times as much as gemm's.
Check model_check(Check check) {
  check.kind = CheckKind::model;
  check.preset = PresetLevel::full;
  check.figure = {"tflops", "TFLOP/s", {.over_site = 0.02}};
  check.drills.insert(check.drills.end(), {"wrong-gradient", "slow-model", "hang-model", "biased-gemm"});
  check.mebibytes_for_each_gpu = 1536;
  return seeded(std::move(check));
}

std::vector<Check> describe_checks() {
  using enum PresetLevel;
  const Figure busbw{"busbw_gb_per_s", "GB/s busbw", {}};
  return {
      passive_check({.name = "gpu",
                     .description = "the driver's view: missing GPUs, ECC, remapped rows, clocks, links",
                     .worker = "worker-nvml",
                     .drills = {"gpu-lost"},
                     .reads_driver = true}),
      passive_check({.name = "kernel-log",
                     .description = "Xid, SXid, AER and adapter messages since the last look",
                     .worker = "worker-node",
                     .drills = {"gpu-lost"},
                     .reads_driver = true,
                     .remembers_events = true}),
      passive_check({.name = "fabric",
                     .description = "RDMA ports: state, rate, flaps and errors, and the PCIe paths of rails",
                     .worker = "worker-node"}),
      passive_check({.name = "host",
                     .description = "host memory errors, required mounts and the site's own scripts",
                     .worker = "worker-node",
                     .remembers_events = true}),
      seeded({.name = "gemm",
              .description = "matrix products on every GPU: exact results, and speed",
              .preset = usual,
              .figure = {"tflops", "TFLOP/s", {.floor = FloorKind::gemm, .over_site = 0}},
              .parameters = {{"gemm.extra-products", false, 0, 10'000, "more products to verify after the timed ones"}},
              .drills = {"slow-gemm", "wrong-gemm", "biased-gemm", "hang-gemm", "fault-model"}}),
      // Latency is the host's as much as the GPU's. The floor is 20 us.
      {.name = "launch",
       .description = "kernel launches: latency, errors and hangs",
       .preset = quick,
       .figure = {"launches_per_ms",
                  "launches/ms",
                  {.floor = FloorKind::fixed, .floor_scale = 50, .tolerance = 0.6, .drains = false}},
       .drills = {"slow-launch", "hang-launch"}},
      // Nothing outside the GPU bears on it, but ECC costs GDDR a tenth and may be off on some peers.
      seeded({.name = "memory",
              .description = "patterns over all free GPU memory: every bit, and bandwidth",
              .preset = quick,
              .figure = {"gb_per_s", "GB/s", {.floor = FloorKind::memory, .tolerance = 0.2, .over_site = 0}},
              .parameters = {{"memory.passes", false, 1, 100, "pairs of a pattern and its complement"}},
              .drills = {"wrong-memory", "slow-memory"}}),
      // Another job's GPU behind the same switch takes half, and so may a far socket. A degraded link has its own rule.
      seeded({.name = "pcie",
              .description = "verified copies to and from the host, and the link under load",
              .preset = quick,
              .figure = {"gb_per_s",
                         "GB/s",
                         {.floor = FloorKind::pcie_link, .floor_scale = 0.25, .tolerance = 0.6, .drains = false}},
              .drills = {"wrong-pcie", "slow-pcie"}}),
      seeded({.name = "sdc",
              .description = "every kind of unit, instruction and number on every SM",
              .preset = quick,
              .drills = {"wrong-sdc", "fault-model"}}),
      seeded({.name = "nvlink",
              .description = "verified copies between the job's GPUs",
              .preset = quick,
              .figure = {"gb_per_s", "GB/s", {.floor = FloorKind::nvswitch, .tolerance = 0.4}},
              .drills = {"wrong-nvlink", "slow-nvlink"}}),
      // The host's memory and the PCIe switch bear on it as well as the adapter.
      {.name = "loopback",
       .description = "verified RDMA writes from each rail to itself, with no other node",
       .preset = full,
       .worker = "worker-verbs",
       .figure = {"gb_per_s", "GB/s", {.tolerance = 0.25}},
       .drills = {"wrong-loopback", "slow-loopback"},
       .mebibytes_for_each_gpu = 48},
      {.name = "overlap",
       .description = "products and an all-reduce at once on one node, against each alone",
       .preset = full,
       .worker = "collective-",
       .figure = {"percent", "% overlapped", {.tolerance = 0.25, .drains = false}},
       .drills = {"slow-overlap"},
       .mebibytes_for_each_gpu = 768},
      collective({.name = "connectivity",
                  .description = "each node reaches its neighbours and the job's first and last",
                  .preset = full}),
      collective({.name = "allreduce",
                  .description = "an all-reduce over all of the job's GPUs: exact results, bandwidth and latency",
                  .preset = usual,
                  .figure = busbw,
                  .parameters = {{"allreduce.size", true, 1 << 10, max_message, "bytes reduced per GPU, as in 256M"},
                                 {"allreduce.iterations", false, 1, 10'000, "timed all-reduces"}},
                  .drills = {"wrong-allreduce", "hang-allreduce"}}),
      collective({.name = "allgather",
                  .description = "the same for an all-gather",
                  .preset = full,
                  .figure = busbw,
                  .parameters = {{"allgather.size", true, 1 << 10, max_message, "bytes gathered per GPU"},
                                 {"allgather.iterations", false, 1, 10'000, "timed all-gathers"}}}),
      collective({.name = "alltoall",
                  .description = "the same for an all-to-all",
                  .preset = full,
                  .figure = busbw,
                  .parameters = {{"alltoall.size", true, 1 << 10, max_message, "bytes sent per GPU"},
                                 {"alltoall.iterations", false, 1, 10'000, "timed all-to-alls"}}}),
      collective({.name = "multi-allreduce",
                  .description = "all-reduces on several communicators at once",
                  .preset = full,
                  .figure = busbw,
                  .parameters = {{"multi-allreduce.size", true, 1 << 10, max_message,
                                  "bytes reduced per GPU and communicator"},
                                 {"multi-allreduce.iterations", false, 1, 10'000, "timed rounds"}},
                  .mebibytes_for_each_gpu = 1536}),
      collective({.name = "rails",
                  .description = "each NIC on its own, with the traffic kept off NVLink",
                  .preset = full,
                  .figure = busbw,
                  .parameters = {{"rails.size", true, 1 << 10, max_message, "bytes reduced per rail"},
                                 {"rails.iterations", false, 1, 10'000, "timed all-reduces per rail"}}}),
      model_check({.name = "minigpt",
                   .description = "training steps of a small GPT on every GPU",
                   .parameters = {{"minigpt.steps", false, 4, 100, "training steps"}}}),
      model_check({.name = "megatron",
                   .description = "a GPT that is split over the job's GPUs: tensor, pipeline and data parallel",
                   .scope = Scope::singly_and_pairs,
                   .worker = "collective-",
                   .parameters = {{"megatron.steps", false, 4, 100, "training steps"},
                                  {"megatron.tensor", false, 1, 16, "GPUs that share each layer"},
                                  {"megatron.pipeline", false, 1, 8, "stages that the layers are divided into"},
                                  {"megatron.microbatches", false, 1, 64, "of each replica, in one step"},
                                  {"megatron.samples", false, 1, 32, "in each microbatch"}}}),
      model_check({.name = "resnet",
                   .description = "ResNet-50, data parallel",
                   .scope = Scope::singly_and_pairs,
                   .worker = "collective-",
                   .parameters = {{"resnet.steps", false, 4, 100, "training steps"}},
                   .drills = {"biased-convolution"}}),
      // At the power limit the two measured models keep 85% of their first products' rate, and GPUs differ more.
      seeded({.name = "burn",
              .description = "a minute of verified products and memory traffic at the power limit",
              .kind = CheckKind::endurance,
              .scope = Scope::singly,
              .worker = "collective-",
              .figure = {"tflops", "TFLOP/s", {.floor = FloorKind::gemm, .floor_scale = 0.8, .over_site = 0.07}},
              .parameters = {{"burn.seconds", false, 1, 604'800, "the length of the burn"}},
              .drills = {"slow-gemm", "wrong-gemm", "biased-gemm", "hang-gemm", "wrong-memory", "slow-memory",
                         "fault-model", "slow-combined", "wrong-combined", "hang-combined"},
              .mebibytes_for_each_gpu = 640}),
      {.name = "storage",
       .description = "a checkpoint from all nodes at once, synced and read back",
       .kind = CheckKind::endurance,
       .scope = Scope::owner,
       .worker = "collective-",
       .figure = {"gb_per_s", "GB/s", {}},
       .parameters = {{"storage.size", true, 4 << 20, std::int64_t{1} << 40, "bytes of each node's checkpoint"},
                      {"storage.streams", false, 1, 64, "files that each node writes at once"},
                      {"storage.rounds", false, 1, 100, "checkpoints"},
                      {"storage.files", false, 1, 100'000, "empty files for each node's operations on metadata"}},
       .drills = {"slow-storage", "wrong-storage"},
       .mebibytes_on_cpu = 192,
       .needs_device = false},
  };
}

}  // namespace

std::span<const Check> checks() {
  static const std::vector<Check> all = describe_checks();
  return all;
}

}  // namespace sanity::inline core
