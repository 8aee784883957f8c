#include "certify/rack_map.hpp"

#include <charconv>
#include <set>

#include <fmt/format.h>

#include "core/hostlist.hpp"

namespace sanity {
namespace {

// A spreadsheet quotes its fields, and a hostlist has commas of its own within brackets.
std::vector<std::string> fields_of(std::string_view line) {
  const char separator = line.find(';') != std::string_view::npos ? ';' : ',';
  std::vector<std::string> fields(1);
  bool quoted = false;
  int depth = 0;
  for (const char letter : line) {
    depth += static_cast<int>(letter == '[') - static_cast<int>(letter == ']');
    if (letter == '"') {
      quoted = !quoted;
    } else if ((letter == separator || letter == '\t') && !quoted && depth == 0) {
      fields.emplace_back();
    } else {
      fields.back() += letter;
    }
  }
  for (std::string& field : fields) field = std::string(trim(field));
  return fields.size() == 1 ? split(fields.front(), " ") : fields;
}

double parse_celsius(const std::string& text) {
  double celsius = NAN;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), celsius);
  if (error != std::errc() || end != text.data() + text.size() || !(celsius > -40 && celsius < 80)) {
    throw InputError(fmt::format("'{}' is no inlet temperature in degrees Celsius.", printable(text, 40)));
  }
  return celsius;
}

void apply_line(std::vector<std::string> fields, std::map<std::string, NodeEvidence>& nodes,
                std::set<std::string>& seen) {
  if (fields.size() < 2 || fields.size() > 4) throw InputError("expected NODES, RACK, and perhaps POSITION and INLET.");
  fields.resize(4);
  std::optional<int> position;
  if (!fields[2].empty())
    position = parse_integer(fields[2].substr(lower(fields[2]).starts_with('u') ? 1 : 0), 0, 1000);
  const auto inlet = fields[3].empty() ? std::nullopt : std::optional(parse_celsius(fields[3]));
  for (const std::string& name : expand_hostlist(fields[0])) {
    if (!seen.insert(name).second) throw InputError(fmt::format("{} is given twice.", printable(name, 64)));
    const auto node = nodes.find(name);
    if (node == nodes.end()) continue;
    node->second.place.rack = fields[1];
    node->second.place.position = position;
    if (inlet) node->second.inlet_celsius = inlet;
  }
}

}  // namespace

void apply_rack_map(std::string_view text, std::map<std::string, NodeEvidence>& nodes) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  std::set<std::string> seen;
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    const auto fields = fields_of(trim(line.substr(0, line.find('#'))));
    const bool heading = fields.size() > 1 && lower(fields[1]) == "rack";
    if (heading || join(fields, "").empty()) continue;
    try {
      apply_line(fields, nodes, seen);
    } catch (const InputError& error) {
      throw InputError(fmt::format("line {}: {}", number, error.what()));
    }
  }
}

}  // namespace sanity
