#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "base/descriptor.hpp"
#include "core/judge/kernel_log/event_reader.hpp"
#include "core/judge/kernel_log/record.hpp"
#include "probes/devices/nvml/bus.hpp"
#include "probes/devices/sysfs/kernel_log.hpp"
#include "tools/monitor/exporter/sources.hpp"

namespace sanity::monitor {
namespace {

class KernelLogFollower {
 public:
  explicit KernelLogFollower(const ExporterContext& context)
      : context_(context), reader_([this](std::int64_t, const KernelEvent& event) { count(event); }) {}

  void look(Metrics& metrics) {
    if (!log_) begin();
    // A storm is caught up with in later looks.
    int left = 20'000;
    log_->read([&](const KmsgRecord& record, bool /*after_gap*/) {
      if (record.from_kernel) reader_.read(record.sequence, record.message);
      return --left > 0;
    });
    reader_.flush();
    for (const auto& [labels, events] : counts_) {
      metrics.add({"sanity_kernel_events_total", "Xids, SXids, AER and adapter messages in the kernel's log."}, events,
                  labels);
    }
  }

 private:
  void begin() {
    log_.emplace(context_.config.sysroot);
    for (Reading& gpu : probes::gpus_on_bus(context_.config.sysroot)) {
      gpus_.emplace(slot_of(gpu.facts["bus_id"]), std::to_string(gpus_.size()));
    }
  }

  void count(const KernelEvent& event) {
    const auto verdict = overridden(event, site_of(context_.config, context_.node).event_overrides);
    const auto gpu = gpus_.find(std::string(slot_of(event.address)));
    ++counts_[{{"code", event.code},
               {"address", event.address.empty() ? event.adapter : event.address},
               {"gpu", gpu == gpus_.end() ? "" : gpu->second},
               {"verdict", std::string(name_of(verdict))}}];
  }

  const ExporterContext& context_;
  EventReader reader_;
  std::optional<probes::KernelLog> log_;
  std::map<std::string, std::string> gpus_;  // the index, by slot
  std::map<Labels, double> counts_;
};

}  // namespace

Source kernel_log_source(const ExporterContext& context) {
  return std::bind_front(&KernelLogFollower::look, std::make_shared<KernelLogFollower>(context));
}

}  // namespace sanity::monitor
