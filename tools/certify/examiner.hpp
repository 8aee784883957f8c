#pragma once

#include <string>

#include "core/config/config.hpp"

// certify's process on each node. It takes the gate's Commands and answers in the same pieces, but keeps the readings,
// and passes on a burn's curve while it is drawn. Task::survey asks for the inlet's temperature.
namespace sanity::certify {

constexpr char frame_is_live = '*';                                             // a line of a burn that is under way
constexpr const char* adaptive_routing_setting = "allreduce.adaptive-routing";  // 0 or 1; otherwise the site's

// `device` is auto, cuda or cpu. Returns when its input ends.
void run_examiner(const Config& config, const std::string& device);

}  // namespace sanity::certify
