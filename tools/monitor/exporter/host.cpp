#include <unistd.h>

#include <sstream>

#include "base/files.hpp"
#include "tools/monitor/exporter/sources.hpp"

namespace sanity::monitor {
namespace {

void add_cpu(Metrics& metrics, const std::string& stat) {
  std::istringstream words(stat);
  std::string word;
  words >> word;
  for (const char* mode : {"user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal"}) {
    if (double ticks = 0; words >> ticks) {
      metrics.add({"sanity_node_cpu_seconds_total", "Time of all CPUs together, by mode.", true},
                  ticks / static_cast<double>(sysconf(_SC_CLK_TCK)), {{"mode", mode}});
    }
  }
  int cpus = 0;
  for (auto at = stat.find("\ncpu"); at != std::string::npos; at = stat.find("\ncpu", at + 1)) ++cpus;
  metrics.add({"sanity_node_cpus", "Hardware threads that are online."}, cpus);
}

void add_memory(Metrics& metrics, const std::string& meminfo) {
  const auto add = [&](const std::string& key, const Metric& metric) {
    const auto at = meminfo.find(key);
    if (at != std::string::npos) metrics.add(metric, 1024 * std::stod(meminfo.substr(at + key.size(), 32)));
  };
  add("MemTotal:", {"sanity_node_memory_bytes", "The host's memory."});
  add("MemAvailable:", {"sanity_node_memory_available_bytes", "Host memory that can be had without swapping."});
}

}  // namespace

Source host_source(const ExporterContext& context) {
  return [&context](Metrics& metrics) {
    add_cpu(metrics, read_file(context.config.sysroot / "proc/stat"));
    add_memory(metrics, read_file(context.config.sysroot / "proc/meminfo"));
  };
}

}  // namespace sanity::monitor
