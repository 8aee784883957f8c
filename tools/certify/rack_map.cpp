#include "tools/certify/rack_map.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

#include <fmt/format.h>

#include "base/typed_file.hpp"
#include "core/config/hostlist.hpp"

namespace sanity::certify {
namespace {

using Fields = std::vector<std::string>;

// Room for a line of a spreadsheet for each of 100,000 nodes.
constexpr std::size_t most_map_mib = 16;
constexpr std::size_t most_map_line_bytes = 4096;
// Lines that cannot be read may be a title, but no title is this long.
constexpr int most_map_mistakes = 20;

struct MapEntry {
  std::string rack;
  std::optional<int> position;
  std::optional<double> inlet_celsius;
};

// A spreadsheet quotes its fields, and a hostlist has commas of its own within brackets.
Fields split_outside_quotes(std::string_view line, char separator) {
  Fields fields(1);
  bool quoted = false;
  int depth = 0;
  for (const char letter : line) {
    depth += static_cast<int>(letter == '[') - static_cast<int>(letter == ']');
    if (letter == '"') {
      quoted = !quoted;
    } else if (letter == separator && !quoted && depth == 0) {
      fields.emplace_back();
    } else {
      fields.back() += letter;
    }
  }
  if (quoted) throw InputError("a quotation mark is not closed.");
  if (depth != 0) throw InputError("its brackets are unbalanced.");
  for (std::string& field : fields) field = std::string(trim(field));
  return fields;
}

// "Rack #3" is no comment.
Fields fields_of(std::string_view line) {
  if (trim(line).empty() || trim(line).starts_with('#')) return {};
  if (line.size() > most_map_line_bytes)
    throw InputError(fmt::format("it is longer than {} bytes.", most_map_line_bytes));
  line = line.substr(0, line.find(" # "));
  Fields most;
  for (const char separator : {';', '\t', ','}) {
    if (Fields fields = split_outside_quotes(line, separator); fields.size() > most.size()) most = std::move(fields);
  }
  if (most.size() > 1) return most;
  Fields words = split_outside_quotes(line, ' ');
  std::erase(words, "");
  return words;
}

// Where each of nodes, rack, position and inlet stands in a line.
using MapColumns = std::array<std::size_t, 4>;

// Nothing if the line is no heading.
std::optional<MapColumns> columns_named_by(const Fields& fields) {
  // Each is compared with a field's letters and digits, so that "Inlet (°C)" is "inletc".
  constexpr auto spellings = std::to_array<std::string_view>(
      {" node nodes nodename nodelist host hosts hostname name ", " rack rackname rackid ",
       " position rackposition unit rackunit u racku ", " inlet inletc inletcelsius inlettemp inlettemperature "});
  MapColumns columns{};
  std::ranges::transform(spellings, columns.begin(), [&](std::string_view words) -> std::size_t {
    const auto found = std::ranges::find_if(fields, [&](const std::string& field) {
      std::string name = lower(field);
      std::erase_if(name, [](char letter) { return (letter < 'a' || letter > 'z') && (letter < '0' || letter > '9'); });
      return words.find(" " + name + " ") != std::string_view::npos;
    });
    return found == fields.end() ? std::string::npos : found - fields.begin();
  });
  return std::ranges::count(columns, std::string::npos) <= 2 ? std::optional(columns) : std::nullopt;
}

double parse_celsius(const std::string& typed) {
  std::string text = typed;
  std::ranges::replace(text, ',', '.');
  double celsius = NAN;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), celsius);
  const std::string_view unit = trim(std::string_view(end));
  if (error != std::errc() || (!unit.empty() && unit != "C" && unit != "°C") || !is_plausible_inlet(celsius)) {
    throw InputError(fmt::format("'{}' is no inlet temperature in degrees Celsius.", printable(typed, 40)));
  }
  return celsius;
}

void add_line(const Fields& fields, const std::optional<MapColumns>& heading, std::map<std::string, MapEntry>& map) {
  const auto field = [&](std::size_t column) {
    const std::size_t place = heading ? heading->at(column) : column;
    return place < fields.size() ? fields[place] : "";
  };
  if (field(0).empty() || field(1).empty()) throw InputError("it must name nodes and their rack.");
  if (!heading && fields.size() > 4 && !fields[4].empty()) {
    throw InputError("columns besides NODES, RACK, POSITION and INLET need a heading.");
  }
  MapEntry entry{.rack = field(1)};
  if (std::string position = lower(field(2)); !position.empty()) {
    if (position.ends_with(".0")) position.resize(position.size() - 2);
    entry.position = parse_integer(position.substr(position.starts_with('u') ? 1 : 0), 0, 1000);
  }
  if (!field(3).empty()) entry.inlet_celsius = parse_celsius(field(3));
  for (const std::string& name : expand_hostlist(field(0))) {
    if (!map.emplace(lower(name), entry).second) {
      throw InputError(fmt::format("{} is given twice.", printable(name, 64)));
    }
    if (map.size() > max_hosts) throw InputError(fmt::format("a map may name {} nodes at most.", max_hosts));
  }
}

std::map<std::string, MapEntry> parse_rack_map(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) throw InputError("which is not UTF-8 text: save it as CSV in UTF-8.");
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  const char line_end = text.find('\n') == std::string_view::npos ? '\r' : '\n';
  std::optional<MapColumns> heading;
  std::map<std::string, MapEntry> map;
  std::string mistake;
  int mistakes = 0;
  for (int number = 1; !text.empty() && mistakes <= most_map_mistakes; ++number) {
    const std::string_view line = text.substr(0, text.find(line_end));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    try {
      const Fields fields = fields_of(line);
      if (join(fields, "").empty()) continue;
      if (const auto columns = columns_named_by(fields)) {
        // What stands above the first heading is a title.
        if (!std::exchange(heading, columns)) mistake.clear();
      } else {
        add_line(fields, heading, map);
      }
    } catch (const InputError& error) {
      ++mistakes;
      if (mistake.empty()) mistake = fmt::format("line {}: {}", number, error.what());
    }
  }
  if (!mistake.empty()) throw InputError(mistake);
  return map;
}

}  // namespace

std::string read_rack_map(const fs::path& file) {
  try {
    return read_typed_file(file, most_map_mib);
  } catch (const InputError& error) {
    throw InputError(fmt::format("the rack map {}: {}", file.string(), error.what()));
  }
}

Names apply_rack_map(std::string_view text, std::map<std::string, NodeEvidence>& nodes) {
  const auto map = parse_rack_map(text);
  Names absent;
  for (auto& [name, node] : nodes) {
    const auto entry = map.find(lower(name));
    if (entry == map.end()) {
      absent.push_back(name);
      continue;
    }
    node.place.rack = entry->second.rack;
    node.place.position = entry->second.position;
    if (entry->second.inlet_celsius) node.inlet_celsius = entry->second.inlet_celsius;
  }
  return absent;
}

}  // namespace sanity::certify
