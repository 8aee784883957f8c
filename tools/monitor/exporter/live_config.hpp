// The configuration as it is now. The checks read theirs anew for every job, and the metrics must agree with them.
#pragma once

#include <mutex>

#include "tools/monitor/exporter/sources.hpp"

namespace sanity::monitor {

class LiveConfig {
 public:
  // The options of those names, each of which may be empty. Throws InputError.
  LiveConfig(std::string file, std::string sysroot);

  // Throws InputError, and then keeps what it had.
  void reload();
  Config get() const;

  // A source that has the latest configuration at each look. This object must outlive it.
  Source follow(Source (*make)(const ExporterContext&), const std::string& node) const;

 private:
  std::string file_;
  std::string sysroot_;
  mutable std::mutex mutex_;
  Config config_;
};

}  // namespace sanity::monitor
