#pragma once

#include "tools/certify/certificate.hpp"

namespace sanity::certify {

// Notes in the certificate which nodes it drained. Returns what kept a convicted node in service, if anything did.
std::string drain_convicted(const Config& config, const std::string& partition, Certificate& certificate);

}  // namespace sanity::certify
