#include "slurm/gres_order.hpp"

#include <algorithm>
#include <climits>

#include <fmt/format.h>

namespace sanity::slurm {
namespace {

// Slurm sorts by the place of the -1 in a GPU's links, which NVML fills in along the PCI bus. Those without come last.
constexpr int without_links = INT_MAX;

struct RankedGpu {
  GresPlace place;
  std::string type;
  int link_place = without_links;
};

using RankedGpus = std::vector<RankedGpu>;

RankedGpus as_slurmd_detects(const NodeGres& gres, std::vector<DriverGpu> found, MigOrder mig_order) {
  const bool by_nvml = gres.detect == AutoDetect::nvml;
  // In a container, /proc shows GPUs that NVML does not. Under RunInJob it is we who are denied them, and not slurmd.
  const auto accessible = std::ranges::count_if(found, &DriverGpu::accessible);
  if (by_nvml && !gres.prolog_in_job && gres.counted && accessible >= std::ssize(gres.gpus)) {
    std::erase_if(found, [](const DriverGpu& gpu) { return !gpu.accessible; });
  }
  RankedGpus detected;
  for (int position = 0; const DriverGpu& gpu : found) {
    const bool mig = by_nvml && gpu.mig_instances > 0;
    const bool has_links = by_nvml && (!mig || mig_order == MigOrder::in_place);
    // An instance's type has its profile in it, which /proc does not show.
    detected.insert(detected.end(), mig ? gpu.mig_instances : 1,
                    {{{gpu.minor}, mig}, mig ? "" : gpu.model, has_links ? position : without_links});
    ++position;
  }
  return detected;
}

// A detected GPU takes the longest configured type that is part of its model's name, while there are any left.
void shorten_types(RankedGpus& detected, std::vector<GresGpu> configured) {
  const auto longest_first = [](const std::string& type) { return std::pair(-std::ssize(type), type); };
  std::ranges::sort(configured, {}, [&](const GresGpu& gpu) { return longest_first(gpu.type); });
  std::ranges::sort(detected, {},
                    [&](const RankedGpu& gpu) { return std::pair(longest_first(gpu.type), gpu.place.minors); });
  for (RankedGpu& gpu : detected) {
    const auto match = std::ranges::find_if(
        configured, [&](const GresGpu& other) { return gpu.type.find(other.type) != std::string::npos; });
    if (match == configured.end()) continue;
    gpu.type = match->type;
    configured.erase(match);
  }
}

void sort_by_device_file(RankedGpus& gpus) {
  std::ranges::stable_sort(gpus, {}, [](const RankedGpu& gpu) { return gpu.place.minors; });
}

// Each configured GPU takes the first detected one with its type and file. What is detected beyond them is left out.
RankedGpus keep_configured(RankedGpus detected, std::vector<GresGpu> configured) {
  const auto has_file = [](const GresGpu& gpu) { return !gpu.files.empty(); };
  const auto has_type = [](const auto& gpu) { return !gpu.type.empty(); };
  const bool types_known = std::ranges::all_of(detected, has_type);
  if (!types_known && configured.size() < detected.size() && std::ranges::any_of(configured, has_type) &&
      !std::ranges::all_of(configured, has_file)) {
    throw UnknownGpuOrder(fmt::format("Gres= takes {} of {} detected GPUs by type, and the driver does not show types",
                                      configured.size(), detected.size()));
  }
  if (types_known) shorten_types(detected, configured);
  sort_by_device_file(detected);
  std::ranges::stable_partition(configured, has_file);

  RankedGpus kept;
  for (const GresGpu& gpu : configured) {
    const GresPlace listed{minors_of(gpu), is_mig_instance(gpu)};
    // The files must be spelt alike, so a GPU that is listed with more of them, or by a link, is not recognised.
    const bool plain = listed.mig || (listed.minors.size() == 1 && gpu.files.size() == 1 &&
                                      gpu.files[0] == fmt::format("/dev/nvidia{}", listed.minors[0]));
    const auto match = std::ranges::find_if(detected, [&](const RankedGpu& other) {
      return (!types_known || !has_type(gpu) || gpu.type == other.type) &&
             (!has_file(gpu) || (plain && listed == other.place));
    });
    if (match != detected.end()) {
      kept.push_back(*match);
      detected.erase(match);
    } else if (has_file(gpu)) {
      kept.push_back({listed, gpu.type, gpu.link_place.value_or(without_links)});
    } else {
      // slurmd had it when it started, or the node would be out of service, and we cannot tell where it stood.
      throw UnknownGpuOrder(
          fmt::format("Slurm has {} GPUs here, and the driver shows only {} of them", configured.size(), kept.size()));
    }
  }
  return kept;
}

}  // namespace

GresPlaces places_as_listed(const NodeGres& gres) {
  GresPlaces places;
  for (const GresGpu& gpu : gres.gpus) {
    if (!gpu.files.empty()) places.push_back({minors_of(gpu), is_mig_instance(gpu)});
  }
  return places;
}

GresPlaces places_as_detected(const NodeGres& gres, std::vector<DriverGpu> found, MigOrder mig_order) {
  if (found.empty()) throw UnknownGpuOrder("Slurm detects the GPUs, and /proc/driver/nvidia/gpus shows none");
  RankedGpus gpus = as_slurmd_detects(gres, std::move(found), mig_order);
  if (!gres.gpus.empty()) gpus = keep_configured(std::move(gpus), gres.gpus);
  sort_by_device_file(gpus);
  std::ranges::stable_sort(gpus, {}, &RankedGpu::link_place);
  GresPlaces places;
  for (const RankedGpu& gpu : gpus) places.push_back(gpu.place);
  return places;
}

}  // namespace sanity::slurm
