#include "tools/doctor/node_answers.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "tools/doctor/daemons.hpp"

#include "base/text.hpp"

namespace sanity::doctor {
namespace {

using Nodes = std::vector<std::string>;

// Nodes may differ in these while they are upgraded, or because their hardware does. The daemon is optional.
Severity severity_of_differing(const std::string& trait) {
  return trait == "driver" || trait == "Slurm" || trait == "slurm.conf" || trait == daemon_trait ? Severity::warning
                                                                                                 : Severity::mistake;
}

void compare_traits(const NodeAnswers& answers, const Traits& here, Diagnostics& diagnostics) {
  std::map<std::string, std::map<std::string, Nodes>> nodes_by_value;
  for (const auto& [node, answer] : answers) {
    for (const auto& [trait, value] : answer.traits) nodes_by_value[trait][value].push_back(node);
  }
  for (const auto& [trait, value] : here) {
    if (trait != "driver") nodes_by_value[trait][value].emplace_back("this host");
  }
  for (const auto& [trait, values] : nodes_by_value) {
    const auto usual = std::ranges::max_element(values, {}, [](const auto& value) { return value.second.size(); });
    const Nodes& most = usual->second;
    for (const auto& [value, nodes] : values) {
      if (value == usual->first) continue;
      diagnostics.push_back({severity_of_differing(trait), trait,
                             fmt::format("{}: {}, against {} on {}{}.", join(nodes), value, usual->first, most.front(),
                                         most.size() > 1 ? fmt::format(" and {} more", most.size() - 1) : "")});
    }
  }
}

void merge_diagnostics(const NodeAnswers& answers, const Diagnostics& known, Diagnostics& diagnostics) {
  std::map<std::pair<std::string, std::string>, std::pair<Diagnostic, Nodes>> alike;
  for (const auto& [node, answer] : answers) {
    for (const Diagnostic& diagnostic : answer.diagnostics) {
      const auto same = [&](const Diagnostic& other) {
        return other.text == diagnostic.text && !other.open_question && other.severity >= diagnostic.severity;
      };
      if (std::ranges::any_of(known, same)) continue;
      alike.try_emplace({diagnostic.topic, diagnostic.text}, diagnostic, Nodes()).first->second.second.push_back(node);
    }
  }
  for (auto& [key, entry] : alike) {
    auto& [diagnostic, nodes] = entry;
    const bool all = nodes.size() == answers.size() && nodes.size() > 1;
    diagnostic.text = fmt::format("{}: {}", all ? "Every node that answered" : join(nodes), diagnostic.text);
    diagnostic.open_question = false;
    diagnostics.push_back(diagnostic);
  }
}

}  // namespace

SANITY_JSON_FIELDS(CureStep, edit, file, lines, line)
SANITY_JSON_FIELDS(Cure, name, steps)
SANITY_JSON_FIELDS(Diagnostic, severity, topic, text, cure, open_question)
SANITY_JSON_FIELDS(NodeAnswer, traits, diagnostics)

Diagnostics compare_nodes(const std::set<std::string>& asked, const NodeAnswers& answers, const NodeAnswer& here) {
  Diagnostics diagnostics;
  Nodes silent;
  std::ranges::copy_if(asked, std::back_inserter(silent), [&](const auto& node) { return !answers.contains(node); });
  if (!silent.empty()) {
    diagnostics.push_back(
        {Severity::mistake, "nodes",
         fmt::format("{}: no answer. Is slurmd running, and is this release at the same path?", join(silent))});
  }
  compare_traits(answers, here.traits, diagnostics);
  merge_diagnostics(answers, here.diagnostics, diagnostics);
  return diagnostics;
}

}  // namespace sanity::doctor
