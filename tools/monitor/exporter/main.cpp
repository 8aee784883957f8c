// `sanity-check monitor`: this node's metrics, for Prometheus.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <thread>

#include <prometheus/text_serializer.h>

#include "base/exit_status.hpp"
#include "base/files.hpp"
#include "probes/devices/sysfs/own_devices.hpp"
#include "tools/monitor/exporter/live_config.hpp"
#include "tools/monitor/exporter/sampler.hpp"
#include "tools/monitor/exporter/scrapes.hpp"
#include "tools/monitor/http/host_names.hpp"
#include "tools/monitor/options.hpp"

namespace sanity::monitor {
namespace {

struct SourceKind {
  std::string_view name;
  Source (*make)(const ExporterContext&);
  bool by_default;
  bool own;  // neither dcgm-exporter nor node_exporter has it
};

constexpr auto source_kinds = std::to_array<SourceKind>({{"gpu", gpu_source, true, false},
                                                         {"host", host_source, true, false},
                                                         {"ports", port_source, true, false},
                                                         {"kernel-log", kernel_log_source, true, false},
                                                         {"jobs", job_source, true, true},
                                                         {"watch", watch_source, true, true},
                                                         {"checks", check_source, true, true},
                                                         {"fleet", fleet_source, false, false}});

struct MonitorOptions {
  std::string config;
  std::string listen;
  std::string allowed_hosts;
  std::string textfile;
  std::string collect = "default";
  std::string interval = "10s";
  std::string node;
  std::string sysroot;
  bool once = false;
};

std::set<const SourceKind*> choose_sources(const std::string& list) {
  std::vector<std::string_view> choices = {"default", "own"};
  for (const SourceKind& kind : source_kinds) choices.push_back(kind.name);
  std::set<const SourceKind*> chosen;
  for (const std::string& typed : split(list, ",")) {
    const std::string_view name = choices[choose("source", typed, choices)];
    for (const SourceKind& kind : source_kinds) {
      if (name == kind.name || (name == "default" && kind.by_default) || (name == "own" && kind.own)) {
        chosen.insert(&kind);
      }
    }
  }
  if (chosen.empty()) throw InputError("--collect names no source; choose from " + join(choices));
  return chosen;
}

std::unique_ptr<HttpServer> expose(const Address& address, const Names& other_names, const Sampler& sampler) {
  const Routes routes = {{"/metrics", std::bind_front(&Scrapes::answer, std::make_shared<Scrapes>(sampler))}};
  auto server = std::make_unique<HttpServer>(address, other_names, routes);
  std::fprintf(stderr, "sanity-check: serving http://%s/metrics\n", server->address().text().c_str());
  return server;
}

// Empty, or what is wrong with the file.
std::string try_to_reload(LiveConfig& config) {
  try {
    config.reload();
    return "";
  } catch (const std::exception& error) {
    return printable(error.what(), 200);
  }
}

// node_exporter refuses a file with timestamps.
std::string untimed_text(const Sampler& sampler) {
  auto families = sampler.Collect();
  for (auto& family : families) {
    for (auto& metric : family.metric) metric.timestamp_ms = 0;
  }
  return prometheus::TextSerializer().Serialize(families);
}

int export_metrics(const MonitorOptions& options) {
  const auto interval = parse_duration(options.interval);
  if (interval < 1s || interval > 5min) throw InputError("--interval must be from 1s to 5m; a bare number is minutes");
  const auto kinds = choose_sources(options.collect);
  const Address address = parse_address(options.listen.empty() ? "9788" : options.listen, "0.0.0.0");
  if (!options.sysroot.empty() && !fs::is_directory(options.sysroot)) {
    throw InputError("--sysroot: " + options.sysroot + " is not a folder");
  }

  const std::string node = options.node.empty() ? probes::own_node_name() : options.node;
  Names other_names = parse_allowed_hosts(options.allowed_hosts);
  other_names.push_back(node);

  // Neither is ever destroyed, since the sources' threads outlive this one.
  LiveConfig& config = *new LiveConfig(options.config, options.sysroot);
  Sampler& sampler = *new Sampler(node, interval);
  for (const SourceKind* kind : kinds) sampler.start(std::string(kind->name), config.follow(kind->make, node));
  const bool sound = sampler.await_first_looks(options.once ? config.get().limits.passive_hang_timeout + 2s : 2s);

  const auto write_textfile = [&] {
    try {
      replace_file(fs::absolute(options.textfile), trim(untimed_text(sampler)));
    } catch (const std::system_error& error) {
      throw std::runtime_error("--textfile: " + std::string(error.what()));
    }
  };
  if (options.once) {
    if (!options.textfile.empty()) {
      write_textfile();
    } else if (!write_all(STDOUT_FILENO, untimed_text(sampler))) {
      throw std::system_error(errno, std::generic_category(), "cannot print the metrics");
    }
    return sound ? exit_healthy : exit_inconclusive;
  }
  const auto server =
      options.textfile.empty() || !options.listen.empty() ? expose(address, other_names, sampler) : nullptr;
  for (;; std::this_thread::sleep_for(interval)) {
    if (!options.textfile.empty()) write_textfile();
    sampler.note_config_error(try_to_reload(config));
  }
}

}  // namespace
}  // namespace sanity::monitor

int main(int count, char** arguments) {
  using namespace sanity::monitor;
  MonitorOptions options;
  const int status = run_command(
      {"monitor",
       "Serve this node's metrics to Prometheus.",
       "with --once, 0 every source was read; 3 a source failed, or the metrics cannot be written",
       {{"--config", "FILE", &options.config, "The configuration (sanity-check.conf beside slurm.conf)"},
        {"--listen", "[HOST:]PORT", &options.listen, "Where to serve /metrics (0.0.0.0:9788, unless --textfile)"},
        {"--allow-host", "LIST", &options.allowed_hosts, "Names to answer to besides this machine's, such as an alias"},
        {"--textfile", "FILE", &options.textfile, "Keep the metrics in this file, for node_exporter"},
        {"--collect", "LIST", &options.collect,
         "Of gpu, host, ports, kernel-log, jobs, watch, checks and fleet; 'own' is jobs, watch and checks; "
         "'default' is all but fleet"},
        {"--interval", "TIME", &options.interval, "The time between looks"},
        {"--node", "NAME", &options.node, "This node's name in Slurm (the short host name)"},
        {"--sysroot", "DIR", &options.sysroot, "Read /sys, /proc and /dev beneath this folder"}},
       {{"--once", &options.once, "Look once, print or write the metrics, and exit"}},
       [&] { return export_metrics(options); },
       "usage or configuration, or a port that is taken,"},
      count, arguments);
  // The sources' threads may still be using what a return would destroy.
  std::fflush(nullptr);
  _exit(status);
}
