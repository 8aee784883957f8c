#include "core/catalogue/catalogue.hpp"

#include <algorithm>
#include <set>

namespace sanity::inline core {
namespace {

using enum Scope;
using enum CheckKind;

constexpr std::string_view busbw = "busbw_gb_per_s";

constexpr auto all_checks = std::to_array<Check>({
    {"gpu", passive, node, "worker-nvml", "", "", "the driver's view: missing GPUs, ECC, remapped rows, clocks, links"},
    {"kernel-log", passive, node, "worker-node", "", "", "Xid, SXid, AER and adapter messages since the last look"},
    {"fabric", passive, node, "worker-node", "", "", "InfiniBand, RoCE and EFA ports: state, rate, flaps and errors"},
    {"host", passive, node, "worker-node", "", "", "host memory errors, required mounts and the site's own scripts"},
    {"gemm", compute, node, "worker-", "tflops", "TFLOP/s", "matrix products on every GPU: exact results, and speed"},
    {"launch", compute, node, "worker-", "launches_per_ms", "launches/ms",
     "kernel launches: latency, errors and hangs"},
    {"memory", compute, node, "worker-", "gb_per_s", "GB/s",
     "patterns over all free GPU memory: every bit, and bandwidth"},
    {"pcie", compute, node, "worker-", "gb_per_s", "GB/s",
     "verified copies to and from the host, and the link under load"},
    {"sdc", compute, node, "worker-", "", "", "known answers from every kind of unit on every SM"},
    {"nvlink", compute, node, "worker-", "gb_per_s", "GB/s", "verified copies between the job's GPUs"},
    {"overlap", compute, node, "collective-", "percent", "% overlapped",
     "products and an all-reduce at once on one node, against each alone"},
    {"connectivity", communication, pairs, "collective-", "", "",
     "each node reaches its neighbours and the job's first and last"},
    {"allreduce", communication, pairs, "collective-", busbw, "GB/s busbw",
     "an all-reduce over all of the job's GPUs: exact results, bandwidth and latency"},
    {"allgather", communication, pairs, "collective-", busbw, "GB/s busbw", "the same for an all-gather"},
    {"alltoall", communication, pairs, "collective-", busbw, "GB/s busbw", "the same for an all-to-all"},
    {"multi-allreduce", communication, pairs, "collective-", busbw, "GB/s busbw",
     "all-reduces on several communicators at once"},
    {"rails", communication, pairs, "collective-", busbw, "GB/s busbw",
     "each NIC on its own, with the traffic kept off NVLink"},
    {"minigpt", model, node, "worker-", "tflops", "TFLOP/s", "training steps of a small GPT on every GPU"},
    {"megatron", model, singly_and_pairs, "collective-", "tflops", "TFLOP/s",
     "a GPT that is split over the job's GPUs: tensor, pipeline and data parallel"},
    {"resnet", model, singly_and_pairs, "collective-", "tflops", "TFLOP/s", "ResNet-50, data parallel"},
    {"burn", endurance, singly, "collective-", "tflops", "TFLOP/s",
     "a minute of verified products and memory traffic at the power limit"},
    {"storage", endurance, owner, "collective-", "gb_per_s", "GB/s",
     "a checkpoint from all nodes at once, synced and read back"},
});

constexpr std::int64_t max_message = std::int64_t{8} << 30;

constexpr auto all_parameters = std::to_array<Parameter>({
    {"gemm.extra-products", false, 0, 10'000, "more products to verify after the timed ones"},
    {"memory.passes", false, 1, 100, "pairs of a pattern and its complement"},
    {"allreduce.size", true, 1 << 10, max_message, "bytes reduced per GPU, as in 256M"},
    {"allreduce.iterations", false, 1, 10'000, "timed all-reduces"},
    {"allgather.size", true, 1 << 10, max_message, "bytes gathered per GPU"},
    {"allgather.iterations", false, 1, 10'000, "timed all-gathers"},
    {"alltoall.size", true, 1 << 10, max_message, "bytes sent per GPU"},
    {"alltoall.iterations", false, 1, 10'000, "timed all-to-alls"},
    {"multi-allreduce.size", true, 1 << 10, max_message, "bytes reduced per GPU and communicator"},
    {"multi-allreduce.iterations", false, 1, 10'000, "timed rounds"},
    {"rails.size", true, 1 << 10, max_message, "bytes reduced per rail"},
    {"rails.iterations", false, 1, 10'000, "timed all-reduces per rail"},
    {"minigpt.steps", false, 4, 100, "training steps"},
    {"megatron.steps", false, 4, 100, "training steps"},
    {"megatron.tensor", false, 1, 16, "GPUs that share each layer"},
    {"megatron.pipeline", false, 1, 8, "stages that the layers are divided into"},
    {"megatron.microbatches", false, 1, 64, "of each replica, in one step"},
    {"megatron.samples", false, 1, 32, "in each microbatch"},
    {"resnet.steps", false, 4, 100, "training steps"},
    {"burn.seconds", false, 1, 604'800, "the length of the burn"},
    {"storage.size", true, 4 << 20, std::int64_t{1} << 40, "bytes of each node's checkpoint"},
    {"storage.streams", false, 1, 64, "files that each node writes at once"},
    {"storage.rounds", false, 1, 100, "checkpoints"},
    {"storage.files", false, 1, 100'000, "empty files for each node's operations on metadata"},
});

template <typename Table>
std::vector<std::string_view> names_in(const Table& table) {
  std::vector<std::string_view> found;
  found.reserve(table.size());
  for (const auto& row : table) found.push_back(row.name);
  return found;
}

std::string row(std::string_view name, std::string_view text) {
  std::string line = "  " + std::string(name);
  line.resize(std::max<std::size_t>(line.size() + 1, 30), ' ');
  return line.append(text) + "\n";
}

}  // namespace

std::span<const Check> checks() {
  return all_checks;
}

const std::vector<Preset>& presets() {
  static const std::vector<Preset> all = [] {
    std::vector<Preset> nested;
    const auto add = [&](std::string_view name, const std::vector<std::string>& more) {
      Preset preset{name, nested.empty() ? std::vector<std::string>() : nested.back().checks};
      preset.checks.insert(preset.checks.end(), more.begin(), more.end());
      nested.push_back(preset);
    };
    add("passive", {"gpu", "kernel-log", "fabric", "host"});
    add("default", {"gemm", "allreduce"});
    add("quick", {"launch", "memory", "pcie", "sdc", "nvlink"});
    add("full", {"overlap", "connectivity", "allgather", "alltoall", "multi-allreduce", "rails", "minigpt", "megatron",
                 "resnet"});
    return nested;
  }();
  return all;
}

std::span<const Parameter> parameters() {
  return all_parameters;
}

const Check& find_check(std::string_view name) {
  const auto* exact = std::ranges::find(all_checks, name, &Check::name);
  return exact != all_checks.end() ? *exact : all_checks.at(choose("check", name, names_in(all_checks)));
}

bool is_joint(std::string_view check) {
  return find_check(check).scope != Scope::node;
}

std::vector<std::string> expand_checks(const std::vector<std::string>& typed) {
  auto choices = names_in(all_checks);
  for (const Preset& preset : presets()) choices.push_back(preset.name);

  std::set<std::string_view> chosen;
  for (const std::string& word : typed) {
    const std::size_t index = choose("check", word, choices);
    if (index < all_checks.size()) {
      chosen.insert(choices[index]);
    } else {
      const auto& members = presets()[index - all_checks.size()].checks;
      chosen.insert(members.begin(), members.end());
    }
  }
  std::vector<std::string> ordered;
  for (const Check& check : all_checks) {
    if (chosen.contains(check.name)) ordered.emplace_back(check.name);
  }
  return ordered;
}

std::string describe_catalogue() {
  std::string text = "Checks:\n";
  for (const Check& check : all_checks) text += row(check.name, check.description);
  text += "Presets:\n";
  for (const Preset& preset : presets()) {
    text += row(preset.name, join(preset.checks));
  }
  text += row("none", "drops the site's default checks; its required ones still run");
  text += "Parameters, for --sanity-check-set=CHECK.KEY=VALUE:\n";
  for (const Parameter& parameter : all_parameters) text += row(parameter.name, parameter.description);
  return text;
}

}  // namespace sanity::inline core
