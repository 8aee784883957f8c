// Reads /dev/kmsg from its oldest record on, and then follows it. The check, the exporter and the daemon all use it.
#pragma once

#include <functional>

#include "base/descriptor.hpp"
#include "base/text.hpp"
#include "core/judge/kernel_log/record.hpp"

namespace sanity::probes {

class KernelLog {
 public:
  // `after_gap` is set for the first record, and for the first after the ring has overtaken us. It returns false to
  // have the rest left for a later call.
  using Take = std::function<bool(const KmsgRecord&, bool after_gap)>;

  // These throw std::system_error.
  explicit KernelLog(const fs::path& sysroot);
  // What has come since the last call. It never waits.
  void read(const Take& take);

 private:
  Descriptor log_;
  std::string unread_;
  bool after_gap_ = true;
};

}  // namespace sanity::probes
