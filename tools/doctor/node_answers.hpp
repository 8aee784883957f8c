// Compares what the nodes say of themselves.
#pragma once

#include <map>
#include <set>
#include <string>

#include "base/json.hpp"
#include "tools/doctor/diagnostic.hpp"

namespace sanity::doctor {

using Traits = std::map<std::string, std::string>;

struct NodeAnswer {
  Traits traits;  // which should be the same on every node
  Diagnostics diagnostics;
};

using NodeAnswers = std::map<std::string, NodeAnswer>;

SANITY_DECLARE_JSON(CureStep)
SANITY_DECLARE_JSON(NodeAnswer)

// Names the nodes that differ from most, those that did not answer, and each diagnostic once with the nodes that made
// it. This host is compared too, but for its driver, and its own diagnostics are not made again.
Diagnostics compare_nodes(const std::set<std::string>& asked, const NodeAnswers& answers, const NodeAnswer& here);

}  // namespace sanity::doctor
