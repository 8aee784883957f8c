#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <fstream>

#include "core/judge/rules/counters.hpp"
#include "probes/devices/nvml/bus.hpp"
#include "probes/devices/nvml/ownership.hpp"
#include "slurm/local_steps.hpp"
#include "store/job_records.hpp"
#include "tools/monitor/exporter/sources.hpp"

namespace sanity::monitor {
namespace {

struct Tenancy {
  std::string user;
  std::vector<std::string> gpus;
};

// Under RunInJob the prolog saw the job's GPUs alone, so its positions are not those that the exporter sees.
Readings among_all(const Readings& seen, const fs::path& sysroot) {
  Readings all;
  for (Reading& gpu : probes::gpus_on_bus(sysroot)) {
    const auto same =
        std::ranges::find(seen, gpu.facts["bus_id"], [](auto& one) { return counters::fact(one, "bus_id"); });
    probes::read_driver_record(sysroot, gpu);
    const bool open_to_us = access((sysroot / ("dev/nvidia" + gpu.facts["minor"])).c_str(), R_OK) == 0;
    if (same != seen.end() || open_to_us) all.push_back(same != seen.end() ? *same : gpu);
  }
  return all;
}

// The check `gpu` has worked out whose GPUs are whose, MIG instances included. Without it, the bus must tell.
std::vector<std::string> gpus_of(const Record& prolog, const fs::path& sysroot) {
  if (prolog.selection.kind == DeviceKind::cpu) return {};
  if (prolog.selection.numbering == GpuNumbering::pci_order) return prolog.selection.ids;
  const auto check = std::ranges::find(prolog.measurements, "gpu", &Measurement::check);
  Readings gpus = check == prolog.measurements.end() ? Readings() : check->readings;
  if (gpus.empty()) {
    gpus = probes::gpus_on_bus(sysroot);
    for (Reading& gpu : gpus) probes::read_driver_record(sysroot, gpu);
    probes::mark_own(gpus, prolog.selection, {});
  }
  if (counters::number(counters::about(gpus, "node"), "withheld") > 0) gpus = among_all(gpus, sysroot);
  std::vector<std::string> own;
  for (std::size_t position = 0; position < gpus.size(); ++position) {
    if (gpus[position].numbers["own"] == 1) own.push_back(std::to_string(position));
  }
  return own;
}

Tenancy read_tenancy(const ExporterContext& context, std::uint32_t job) {
  auto records = store::JobRecords(context.config.state_dir).read_job(job).records;
  std::erase_if(records, [](const Record& record) { return record.stage != Stage::prolog; });
  if (records.empty()) return {};
  const Record& prolog = *std::ranges::max_element(records, {}, &Record::restart);
  return {prolog.user, gpus_of(prolog, context.config.sysroot)};
}

}  // namespace

std::set<std::uint32_t> running_jobs(const ExporterContext& context) {
  return slurm::jobs_with_steps(context.config.sysroot, context.node);
}

Source job_source(const ExporterContext& context) {
  return [&context, known = std::map<std::uint32_t, Tenancy>()](Metrics& metrics) mutable {
    const auto jobs = running_jobs(context);
    std::erase_if(known, [&](const auto& entry) { return !jobs.contains(entry.first); });
    for (const std::uint32_t job : jobs) {
      Tenancy& tenancy = known[job];
      if (tenancy.user.empty()) tenancy = read_tenancy(context, job);
      // `job` is Prometheus's own label.
      const std::string id = std::to_string(job);
      metrics.add({"sanity_node_job_info", "A Slurm job that has a step on the node."}, 1,
                  {{"slurm_job", id}, {"user", tenancy.user}});
      for (const std::string& gpu : tenancy.gpus) {
        metrics.add({"sanity_gpu_job_info", "The Slurm job that was given the GPU."}, 1,
                    {{"gpu", gpu}, {"slurm_job", id}, {"user", tenancy.user}});
      }
    }
  };
}

}  // namespace sanity::monitor
