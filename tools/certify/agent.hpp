// certify's task on each node: the gate's agent, which here keeps the readings, and describes the job and the inlet.
#pragma once

#include "core/config/config.hpp"

namespace sanity::certify {

// `device` is auto, cuda or cpu. Returns when its input ends.
void run_agent(const Config& config, const std::string& device, bool outside_job);

}  // namespace sanity::certify
