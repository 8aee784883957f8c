// The checks that only a GPU can take. Each has it to itself, with its context current.
#pragma once

#include "probes/checks/compute/node_context.hpp"

namespace sanity::probes {

void check_launch(Probe& probe, Gpu& gpu, NodeContext& node_context);
void check_memory(Probe& probe, Gpu& gpu, NodeContext& node_context);
void check_pcie(Probe& probe, Gpu& gpu, NodeContext& node_context);
void check_sdc(Probe& probe, Gpu& gpu, NodeContext& node_context);
void check_nvlink(Probe& probe, Gpu& gpu, NodeContext& node_context);
void check_minigpt(Probe& probe, Gpu& gpu, NodeContext& node_context);

inline constexpr auto gpu_checks = std::to_array<CheckEntry<Gpu, NodeContext>>({
    {"launch", check_launch},
    {"memory", check_memory},
    {"pcie", check_pcie},
    {"sdc", check_sdc},
    {"nvlink", check_nvlink},
    {"minigpt", check_minigpt},
});

}  // namespace sanity::probes
