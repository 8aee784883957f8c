#include "core/config/hostlist.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"

namespace sanity::inline core {
namespace {

void check_count(std::size_t count) {
  if (count > max_hosts) throw InputError(fmt::format("a host list may name {} hosts at most.", max_hosts));
}

std::vector<std::string> expand_ranges(std::string_view ranges) {
  constexpr std::int64_t max_number = 999'999'999;
  std::vector<std::string> numbers;
  for (const std::string_view range : split(ranges, ",")) {
    const auto dash = range.find('-');
    const auto first = trim(range.substr(0, dash));
    const auto low = parse_integer(first, 0, max_number);
    const auto high = dash == std::string_view::npos ? low : parse_integer(range.substr(dash + 1), low, max_number);
    check_count(numbers.size() + (high - low + 1));
    for (auto number = low; number <= high; ++number) numbers.push_back(fmt::format("{:0{}}", number, first.size()));
  }
  if (numbers.empty()) throw InputError("a host list has empty brackets.");
  return numbers;
}

// Consumes one name, with its brackets and the separator after it.
std::vector<std::string> expand_first(std::string_view& rest) {
  std::vector<std::string> names = {""};
  while (true) {
    const auto stop = std::min(rest.find_first_of("[], \t\r\n"), rest.size());
    for (std::string& name : names) name += rest.substr(0, stop);
    const char found = stop < rest.size() ? rest[stop] : ',';
    rest.remove_prefix(std::min(stop + 1, rest.size()));
    if (found != '[' && found != ']') return names;

    const auto close = rest.find(']');
    if (found == ']' || close == std::string_view::npos) throw InputError("a host list has unbalanced brackets.");
    const auto numbers = expand_ranges(rest.substr(0, close));
    rest.remove_prefix(close + 1);
    check_count(names.size() * numbers.size());
    std::vector<std::string> longer;
    for (const std::string& name : names) {
      for (const std::string& number : numbers) longer.push_back(name + number);
    }
    names = std::move(longer);
  }
}

}  // namespace

std::vector<std::string> expand_hostlist(std::string_view hostlist) {
  std::vector<std::string> hosts;
  while (!hostlist.empty()) {
    for (std::string& name : expand_first(hostlist)) {
      if (!name.empty()) hosts.push_back(std::move(name));
    }
    check_count(hosts.size());
  }
  return hosts;
}

}  // namespace sanity::inline core
