// Which nodes a certificate drains, by the gate's policy.
#pragma once

#include "core/policy/decision.hpp"
#include "tools/certify/certificate.hpp"

namespace sanity::certify {

struct DrainChoice {
  std::vector<Drain> drains;
  std::string obstacle;  // what keeps a convicted node in service, if anything does
  Names would_drain;     // but for the site's only observing
};

// `plan` is the site's, for the partition that the certification ran in.
DrainChoice choose_drains(const Certificate& certificate, const Plan& plan);

}  // namespace sanity::certify
