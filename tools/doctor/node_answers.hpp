#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "tools/doctor/diagnostic.hpp"

namespace sanity::doctor {

using Traits = std::map<std::string, std::string>;

struct NodeAnswer {
  Traits traits;  // which should be the same on every node
  Diagnostics diagnostics;
};

using NodeAnswers = std::map<std::string, NodeAnswer>;

// In short lines that each name the node, since srun mixes the nodes' output, and splits lines at 1,024 bytes.
std::string format_answer(const std::string& node, const NodeAnswer& answer);
// The answers that came whole. Other lines are left out.
NodeAnswers parse_answers(std::string_view text);

// Names the nodes that differ from most, those that did not answer, and each remark once with the nodes that made it.
// This host is compared too, but for its driver, and its own remarks are not made again.
Diagnostics compare_nodes(const std::set<std::string>& asked, const NodeAnswers& answers, const NodeAnswer& here);

}  // namespace sanity::doctor
