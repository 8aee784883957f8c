// What becomes of the nodes that a certificate convicts: their drains, and their entries in history.
#pragma once

#include "slurm/scheduler.hpp"
#include "tools/certify/campaign.hpp"
#include "tools/certify/certificate.hpp"

namespace sanity::certify {

// With `drain`, notes in the certificate which nodes it drained. Returns a line for each thing that it could not do.
// `file` is the certificate's.
Lines act_on_convictions(slurm::Scheduler& slurm, const Config& config, const Evidence& evidence, Campaign& campaign,
                         bool drain, const fs::path& file, Certificate& certificate);

}  // namespace sanity::certify
