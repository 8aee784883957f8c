// Answers Prometheus's scrapes, and counts them under the names that prometheus-cpp's own server uses.
#pragma once

#include <prometheus/counter.h>
#include <prometheus/registry.h>
#include <prometheus/summary.h>

#include "tools/monitor/http/server.hpp"

namespace sanity::monitor {

class Scrapes {
 public:
  explicit Scrapes(const prometheus::Collectable& metrics);

  HttpAnswer answer(const HttpRequest& request);

 private:
  const prometheus::Collectable& metrics_;
  prometheus::Registry own_;
  prometheus::Counter& bytes_;
  prometheus::Counter& count_;
  prometheus::Summary& microseconds_;
};

}  // namespace sanity::monitor
