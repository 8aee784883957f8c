// Keeps each source's latest look, so that a scrape never waits for a driver, a file system or Slurm. Its threads may
// be stuck in any of those, so they are never joined, and it must last as long as the process.
#pragma once

#include <condition_variable>
#include <mutex>

#include <prometheus/collectable.h>

#include "base/descriptor.hpp"
#include "tools/monitor/exporter/sources.hpp"

namespace sanity::monitor {

class Sampler : public prometheus::Collectable {
 public:
  Sampler(std::string node, std::chrono::seconds interval) : node_(std::move(node)), interval_(interval) {}

  void start(const std::string& name, Source source);
  // Whether every source has ended its first look, and none failed.
  bool await_first_looks(std::chrono::seconds patience);
  // Empty while the configuration can be read.
  void note_config_error(const std::string& error);
  std::vector<prometheus::MetricFamily> Collect() const override;

 private:
  struct Look {
    std::vector<prometheus::MetricFamily> families;
    std::string failure;
    Clock::time_point ended = Clock::now();
    double seconds = 0;
    bool pending = true;
  };

  void look_once(const std::string& name, const Source& source);

  std::string node_;
  std::chrono::seconds interval_;
  mutable std::mutex mutex_;
  std::condition_variable looked_;
  std::map<std::string, Look> looks_;
  std::string config_error_;
};

}  // namespace sanity::monitor
