#include "core/config/hostlist.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"

namespace sanity::inline core {
namespace {

constexpr std::size_t longest_host_name = 255;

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
    if (names.front().size() + stop > longest_host_name) throw InputError("a host list has a name that is too long.");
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

// A name without the number at its end. It is the whole name if there is none that brackets could hold.
std::string_view stem_of(std::string_view host) {
  const std::size_t digits = host.size() - (host.find_last_not_of("0123456789") + 1);
  return digits > 9 ? host : host.substr(0, host.size() - digits);
}

// As "1-2,4". A range is as wide as its first number.
std::string compress_numbers(const std::vector<std::string>& numbers) {
  std::vector<std::string> ranges;
  for (auto first = numbers.begin(); first != numbers.end();) {
    const auto has_gap = [&](const std::string& one, const std::string& next) {
      return next != fmt::format("{:0{}}", std::stol(one) + 1, first->size());
    };
    const auto last = std::min(std::adjacent_find(first, numbers.end(), has_gap), numbers.end() - 1);
    ranges.push_back(last == first ? *first : *first + "-" + *last);
    first = last + 1;
  }
  return join(ranges, ",");
}

}  // namespace

std::string compress_hostlist(const std::vector<std::string>& hosts) {
  std::vector<std::string> parts;
  for (auto host = hosts.begin(); host != hosts.end();) {
    const std::string_view stem = stem_of(*host);
    std::vector<std::string> numbers;
    for (auto like = host; like != hosts.end() && stem_of(*like) == stem && *like != stem; ++like)
      numbers.push_back(like->substr(stem.size()));
    parts.push_back(numbers.size() < 2 ? *host : fmt::format("{}[{}]", stem, compress_numbers(numbers)));
    host += std::max<std::ptrdiff_t>(1, std::ssize(numbers));
  }
  return join(parts, ",");
}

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
