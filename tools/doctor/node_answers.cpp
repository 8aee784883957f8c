#include "tools/doctor/node_answers.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"

namespace sanity::doctor {
namespace {

using Nodes = std::vector<std::string>;

std::string line(const std::string& node, std::string_view kind, const std::vector<std::string>& fields) {
  std::string text = fmt::format("{}\t{}", node, kind);
  for (const std::string& field : fields) text += "\t" + printable(field, 600);
  return text + "\n";
}

// Nodes may differ in these while they are upgraded, or because their hardware does.
Severity severity_of_differing(const std::string& trait) {
  return trait == "driver" || trait == "Slurm" || trait == "slurm.conf" ? Severity::warning : Severity::mistake;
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
        return other.text == diagnostic.text && other.severity >= diagnostic.severity;
      };
      if (std::ranges::any_of(known, same)) continue;
      alike.try_emplace({diagnostic.topic, diagnostic.text}, diagnostic, Nodes()).first->second.second.push_back(node);
    }
  }
  for (auto& [key, entry] : alike) {
    auto& [diagnostic, nodes] = entry;
    const bool all = nodes.size() == answers.size() && nodes.size() > 1;
    diagnostic.text = fmt::format("{}: {}", all ? "Every node that answered" : join(nodes), diagnostic.text);
    diagnostics.push_back(diagnostic);
  }
}

}  // namespace

std::string format_answer(const std::string& node, const NodeAnswer& answer) {
  std::string text;
  for (const auto& [trait, value] : answer.traits) text += line(node, "trait", {trait, value});
  for (const Diagnostic& diagnostic : answer.diagnostics) {
    text += line(node, name_of(diagnostic.severity), {diagnostic.topic, diagnostic.text});
    if (!diagnostic.file.empty()) text += line(node, "file", {diagnostic.file});
    for (const std::string& fix : diagnostic.lines) text += line(node, "line", {fix});
  }
  return text + line(node, "end", {});
}

NodeAnswers parse_answers(std::string_view text) {
  NodeAnswers begun;
  NodeAnswers whole;
  constexpr auto gravities = names(Severity());
  for (const std::string& row : split(text, "\n")) {
    const auto fields = split(row, "\t");
    if (fields.size() < 2) continue;
    NodeAnswer& answer = begun[fields[0]];
    const std::string& kind = fields[1];
    if (kind == "end") whole[fields[0]] = answer;
    if (fields.size() == 4 && kind == "trait") answer.traits[fields[2]] = fields[3];
    if (fields.size() == 4 && std::ranges::count(gravities, kind) > 0) {
      answer.diagnostics.push_back({parse_name<Severity>("gravity", kind), fields[2], fields[3]});
    }
    if (fields.size() != 3 || answer.diagnostics.empty()) continue;
    if (kind == "file") answer.diagnostics.back().file = fields[2];
    if (kind == "line") answer.diagnostics.back().lines.push_back(fields[2]);
  }
  return whole;
}

Diagnostics compare_nodes(const std::set<std::string>& asked, const NodeAnswers& answers, const NodeAnswer& here) {
  Diagnostics diagnostics;
  Nodes silent;
  std::ranges::copy_if(asked, std::back_inserter(silent), [&](const auto& node) { return !answers.contains(node); });
  if (!silent.empty()) {
    diagnostics.push_back(
        {Severity::mistake, "nodes",
         fmt::format("{}: no answer. Is slurmd running, and is this installation at the same path?", join(silent))});
  }
  compare_traits(answers, here.traits, diagnostics);
  merge_diagnostics(answers, here.diagnostics, diagnostics);
  return diagnostics;
}

}  // namespace sanity::doctor
