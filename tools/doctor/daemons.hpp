// Whether sanity-checkd runs on a node, and reaches that of another.
#pragma once

#include "tools/doctor/facts.hpp"
#include "tools/doctor/node_answers.hpp"

namespace sanity::doctor {

constexpr const char* daemon_trait = "sanity-checkd";

// As root on `node`. Each of `all` calls its own daemon and the next node's, as the daemons of a job do.
void describe_daemon(const HostFacts& host, const std::string& node, const Names& all, NodeAnswer& answer);

}  // namespace sanity::doctor
