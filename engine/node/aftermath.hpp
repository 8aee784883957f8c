// What this node can tell root of how a job ended on it.
#pragma once

#include "core/model/aftermath.hpp"
#include "core/model/record.hpp"

namespace sanity::engine {

// Whether this node still has that try of the job.
Presence presence_in(const Config& config, std::uint32_t job, int restart);

// `prolog` is that of the try that failed.
Aftermath read_aftermath(const Config& config, const Record& prolog);

}  // namespace sanity::engine
