#include "tools/monitor/exporter/live_config.hpp"

#include <memory>
#include <utility>

namespace sanity::monitor {

LiveConfig::LiveConfig(std::string file, std::string sysroot) : file_(std::move(file)), sysroot_(std::move(sysroot)) {
  reload();
}

void LiveConfig::reload() {
  Config config = file_.empty() ? load_site_config() : load_config(file_);
  if (!sysroot_.empty()) config.sysroot = sysroot_;
  const std::scoped_lock lock(mutex_);
  config_ = std::move(config);
}

Config LiveConfig::get() const {
  const std::scoped_lock lock(mutex_);
  return config_;
}

Source LiveConfig::follow(Source (*make)(const ExporterContext&), const std::string& node) const {
  // Each source has a copy, which only its own thread changes.
  const auto context = std::make_shared<ExporterContext>(ExporterContext{get(), node});
  return [this, make, context, source = make(*context)](Metrics& metrics) mutable {
    const Config earlier = std::exchange(context->config, get());
    // A source keeps its place in the files beneath these.
    if (earlier.state_dir != context->config.state_dir || earlier.sysroot != context->config.sysroot)
      source = make(*context);
    source(metrics);
  };
}

}  // namespace sanity::monitor
