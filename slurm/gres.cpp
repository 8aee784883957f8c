#include "slurm/gres.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "core/config/slurm_conf.hpp"
#include "probes/devices/sysfs/own_devices.hpp"
#include "slurm/commands.hpp"
#include "slurm/gres_order.hpp"

namespace sanity::slurm {
namespace {

constexpr std::chrono::seconds driver_patience(5);

// Slurm is asked for its release only where that matters.
MigOrder mig_order(const std::vector<DriverGpu>& found, const fs::path& bin_dir) {
  if (std::ranges::none_of(found, [](const DriverGpu& gpu) { return gpu.mig_instances > 0; })) return MigOrder::last;
  const auto words = split(Commands(bin_dir, {}).call_once("sinfo", {"--version"}), " \n");
  const std::uint32_t year = words.empty() ? 0 : number(words.back());
  if (year == 0)
    throw UnknownGpuOrder("sinfo does not tell Slurm's release, on which the order of MIG instances depends");
  return year < 23 ? MigOrder::in_place : MigOrder::last;
}

bool is_gpu_uuid(const std::string& id) {
  return id.starts_with("GPU-") || id.starts_with("MIG-");
}

bool lists_files(const NodeGres& gres) {
  return std::ranges::any_of(gres.gpus, [](const GresGpu& gpu) { return !gpu.files.empty(); });
}

std::vector<DriverGpu> ask_driver_for_gpus(const fs::path& sysroot) {
  auto found = list_driver_gpus(sysroot, driver_patience);
  if (!found) throw UnknownGpuOrder("the driver does not answer");
  return std::move(*found);
}

GresPlaces slurms_places(NodeGres gres, std::size_t job_gpus, const fs::path& sysroot, const fs::path& bin_dir) {
  // The order does not matter to a job that has every GPU.
  const auto if_job_has_all = [&](GresPlaces places, const char* otherwise) {
    if (places.size() != job_gpus) throw UnknownGpuOrder(otherwise);
    return places;
  };
  if (gres.detect == AutoDetect::other_vendor) throw UnknownGpuOrder("AutoDetect is set for another vendor's GPUs");
  if (gres.detect == AutoDetect::off && lists_files(gres)) {
    const auto has_other_type = [&](const GresGpu& gpu) { return gpu.type != gres.gpus.front().type; };
    if (gres.counted || std::ranges::none_of(gres.gpus, has_other_type)) return places_as_listed(gres);
    return if_job_has_all(places_as_listed(gres), "slurm.conf has no Gres= that orders this node's types of GPU");
  }

  const AutoDetect written = gres.detect;
  const auto found = ask_driver_for_gpus(sysroot);
  const MigOrder order = mig_order(found, bin_dir);
  const auto detected_by = [&](AutoDetect way) {
    gres.detect = way;
    return places_as_detected(gres, found, order);
  };
  GresPlaces places = detected_by(written == AutoDetect::nvidia ? AutoDetect::nvidia : AutoDetect::nvml);
  // `full` takes nvml if slurmd can load that, and otherwise nvidia.
  if (written == AutoDetect::full && places != detected_by(AutoDetect::nvidia)) {
    return if_job_has_all(places, "AutoDetect=full may number them in two ways; name nvml or nvidia");
  }
  // A dynamic node detects its GPUs unasked. On any other, gres.conf is not what slurmd read.
  if (written == AutoDetect::off && !gres.dynamic) {
    return if_job_has_all(places, "gres.conf has neither File= nor AutoDetect= for them");
  }
  return places;
}

Selection select_places(const GresPlaces& places, const std::vector<std::string>& indices,
                        const std::vector<std::string>& visible, bool detected) {
  Selection selection{DeviceKind::cuda, GpuNumbering::minor};
  const auto add = [&](const std::string& id) {
    if (std::ranges::count(selection.ids, id) == 0) selection.ids.push_back(id);
  };
  for (std::size_t i = 0; i < indices.size(); ++i) {
    // Before 25.11, Slurm gives the UUIDs of MIG instances alone.
    if (visible.size() == indices.size() && is_gpu_uuid(visible[i])) {
      add(visible[i]);
      continue;
    }
    const auto index = static_cast<std::size_t>(parse_integer(indices[i], 0, 1 << 16));
    if (index >= places.size()) {
      throw UnknownGpuOrder(fmt::format("Slurm gave GPU {}, and its configuration has {} here", index, places.size()));
    }
    const GresPlace& place = places[index];
    if (place.minors.empty()) throw UnknownGpuOrder(fmt::format("gres.conf has no /dev/nvidiaN for GPU {}", index));
    if (place.mig && detected) throw UnknownGpuOrder(fmt::format("Slurm gave no UUID for MIG instance {}", index));
    if (place.mig) {
      // Given the whole GPU, CUDA would take its first instance, which may be another job's.
      selection.mapping = GpuMapping::part_of_gpu;
      selection.why_inexact = "the job's MIG instance is not known, since only AutoDetect=nvml gives its UUID";
    }
    for (const int minor : place.minors) add(std::to_string(minor));
  }
  return selection;
}

// Slurm names no GPU to a job that asked for none, but also to every job on a node whose GPUs it does not know.
Selection select_without_indices(const std::string& node, const fs::path& gres_conf, const fs::path& sysroot) {
  if (probes::all_devices(sysroot).kind == DeviceKind::cpu) return {};
  const NodeGres gres = read_node_gres(node, gres_conf);
  const bool finds_files = gres.detect != AutoDetect::off || lists_files(gres);
  if (finds_files && (gres.counted || gres.dynamic)) return {};
  return {.kind = DeviceKind::cuda,
          .mapping = GpuMapping::no_gres,
          .why_inexact =
              gres.counted ? "the job's GPUs are not known, since gres.conf has neither File= nor AutoDetect= for them"
                           : "the job's GPUs are not known, since this node's GPUs are no GRES of Slurm's"};
}

}  // namespace

Selection select_job_gpus(std::string_view indices, std::string_view visible, const std::string& node,
                          const fs::path& gres_conf, const fs::path& sysroot, const fs::path& slurm_bin_dir) {
  const auto numbers = split(indices, ",");
  const auto names = split(visible, ",");
  if (!names.empty() && std::ranges::all_of(names, is_gpu_uuid)) return {DeviceKind::cuda, GpuNumbering::uuid, names};
  try {
    if (numbers.empty()) return select_without_indices(node, gres_conf, sysroot);
    const NodeGres gres = read_node_gres(node, gres_conf);
    return select_places(slurms_places(gres, numbers.size(), sysroot, slurm_bin_dir), numbers, names,
                         gres.detect != AutoDetect::off);
  } catch (const std::runtime_error& error) {
    return {.kind = DeviceKind::cuda,
            .numbering = GpuNumbering::minor,
            .mapping = GpuMapping::unknown,
            .why_inexact = "the job's GPUs are not known: " + printable(error.what(), 200)};
  }
}

int count_gres_gpus(const std::string& node, const fs::path& gres_conf) {
  std::set<std::string> cards;
  try {
    for (const GresGpu& gpu : read_node_gres(node, gres_conf).gpus) {
      for (const int minor : minors_of(gpu)) {
        // MIG instances share their GPU's file, and a file elsewhere need not be a GPU's at all.
        const std::string file = fmt::format("/dev/nvidia{}", minor);
        if (std::ranges::count(gpu.files, file) > 0) cards.insert(file);
      }
    }
  } catch (const std::runtime_error&) {
    return 0;
  }
  return static_cast<int>(cards.size());
}

std::vector<fs::path> gres_gpu_files(const std::string& node, const fs::path& gres_conf, const fs::path& sysroot) {
  NodeGres gres = read_node_gres(node, gres_conf);
  std::set<fs::path> files;
  for (const GresGpu& gpu : gres.gpus) {
    // Of several files, the one that is the GPU's own.
    const auto own =
        std::ranges::find_if(gpu.files, [](const auto& file) { return !minors_of({.files = {file}}).empty(); });
    if (!gpu.files.empty()) files.insert(own == gpu.files.end() ? gpu.files.front() : *own);
  }
  const bool detects = gres.detect == AutoDetect::off ? gres.dynamic : gres.detect != AutoDetect::other_vendor;
  if (files.empty() && detects && (gres.counted || gres.dynamic) &&
      probes::all_devices(sysroot).kind == DeviceKind::cuda) {
    if (gres.detect != AutoDetect::nvidia) gres.detect = AutoDetect::nvml;
    // Either order gives the same files.
    for (const GresPlace& place : places_as_detected(gres, ask_driver_for_gpus(sysroot), MigOrder::last)) {
      files.insert(sysroot / fmt::format("dev/nvidia{}", place.minors.at(0)));
    }
  }
  return {files.begin(), files.end()};
}

fs::path gres_conf_path() {
  return find_slurm_conf().parent_path() / "gres.conf";
}

}  // namespace sanity::slurm
