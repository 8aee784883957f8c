// What slurm.conf and gres.conf say of one node's GPUs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/text.hpp"

namespace sanity::slurm {

enum class AutoDetect : std::uint8_t { off, nvml, nvidia, full, other_vendor };

// What Slurm hands out as one GPU. It may be a MIG instance.
struct GresGpu {
  std::string type;                // in lower case; empty if it has none
  std::vector<std::string> files;  // none if they are left to AutoDetect
  std::optional<int> link_place;   // where the -1 stands in its Links=
};

struct NodeGres {
  AutoDetect detect = AutoDetect::off;
  // As slurmd has them before AutoDetect: those that the node's Gres= counts, in the order of its types.
  std::vector<GresGpu> gpus;
  // The node's Gres= was found and has GPUs. Otherwise `gpus` is all that gres.conf lists.
  bool counted = false;
  // slurm.conf has no line for the node, so its Gres= is on slurmd's command line.
  bool dynamic = false;
  bool prolog_in_job = false;  // PrologFlags=RunInJob
};

// Reads gres.conf and the slurm.conf beside it; either may be absent. Throws InputError and std::system_error.
NodeGres read_node_gres(const std::string& node, const fs::path& gres_conf);

bool is_mig_instance(const GresGpu& gpu);

// The N of each nvidiaN among its files.
std::vector<int> minors_of(const GresGpu& gpu);

}  // namespace sanity::slurm
