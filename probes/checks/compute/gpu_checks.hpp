#pragma once

#include <functional>
#include <vector>

#include "probes/checks/compute/node_context.hpp"

// The checks that only a GPU can take. Each has it to itself, with its context current.
namespace sanity::probes {

void check_launch(Probe& probe, Gpu& gpu, NodeContext& node_context);
void check_memory(Probe& probe, Gpu& gpu, NodeContext& node_context);
void check_pcie(Probe& probe, Gpu& gpu, NodeContext& node_context);
void check_sdc(Probe& probe, Gpu& gpu, NodeContext& node_context);
void check_nvlink(Probe& probe, Gpu& gpu, NodeContext& node_context);

// All of nvlink once the GPUs have met: it ends each one's probe.
void test_links(const std::vector<GpuUnderTest>& members, const std::function<bool(const Gpu&, const Gpu&)>& linked);

}  // namespace sanity::probes
