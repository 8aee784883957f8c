// Tells of a certification's progress, and writes its certificate.
#pragma once

#include "base/descriptor.hpp"
#include "tools/certify/certificate.hpp"

namespace sanity::certify {

// Every form of a certificate is written here. Throws std::system_error.
void write_certificate(const fs::path& file, const Certificate& certificate);

// Tells of the progress, and keeps a certificate of what there is so far, in case we are killed.
class ProgressLog {
 public:
  ProgressLog(const Config& config, Evidence& evidence, fs::path file)
      : config_(config), evidence_(evidence), file_(std::move(file)) {}

  bool has_begun() const { return !phase_.empty(); }
  std::string during() const { return " in the phase '" + phase_ + "'"; }

  void begin(const std::string& phase, bool draws_curves = false);
  // Throws Interrupted.
  void tick();

 private:
  void tell(const std::string& news);
  void tell_of_burn();
  void save();

  const Config& config_;
  Evidence& evidence_;
  fs::path file_;
  std::string phase_;
  bool draws_curves_ = false;
  Clock::time_point begun_ = Clock::now();
  Clock::time_point told_;
  Clock::time_point saved_;
};

}  // namespace sanity::certify
