#include "probes/checks/passive/kernel_lines.hpp"

#include <algorithm>
#include <map>

#include "core/judge/kernel_log/sighting.hpp"
#include "core/model/process_names.hpp"
#include "probes/devices/sysfs/kernel_log.hpp"

namespace sanity::probes {
namespace {

constexpr std::size_t most_quoted_sightings = 16;
constexpr std::size_t most_quoted_lines = 12;
constexpr std::size_t most_quoted_bytes = 600;
// The records on either side of a first message in which the rest of its report may lie.
constexpr std::int64_t quote_reach = 8;

struct Quote {
  Sighting sighting;
  std::map<std::int64_t, std::string> candidates;  // by sequence number

  bool wants(std::int64_t sequence) const {
    return std::abs(sequence - sighting.first) <= quote_reach || sequence == sighting.last;
  }
};

// Only the same driver's lines about the same device, since others may quote a user's files and commands.
bool continues_report(std::string_view line, std::string_view first, const Sighting& sighting) {
  if (!line.starts_with(first.substr(0, first.find(' ') + 1)) || classify(line)) return false;
  const auto begins = [&](const char* words) { return line.starts_with(words); };
  return sighting.code == "ghes" ||
         (!sighting.address.empty() && lower(line).find(slot_of(sighting.address)) != std::string::npos) ||
         std::ranges::any_of(std::array{"NVRM: (PCI ID", "NVRM: installed ", "NVRM: fallen "}, begins);
}

void write_quote(const Quote& quote, Reading& reading) {
  const Sighting& sighting = quote.sighting;
  const auto first = quote.candidates.find(sighting.first);
  // The ring has moved on since the look.
  if (first == quote.candidates.end()) return;
  const auto fit = [](const std::string& line) { return printable(without_process_names(line), most_quoted_bytes); };
  Lines lines;
  for (const auto& [sequence, line] : quote.candidates) {
    const bool own = sequence == sighting.first || sequence == sighting.last;
    if (own || (lines.size() + 2 < most_quoted_lines && continues_report(line, first->second, sighting)))
      lines.push_back(fit(line));
  }
  reading.facts["line"] = fit(first->second);
  reading.facts["lines"] = join(lines, "\n");
}

}  // namespace

void quote_kernel_lines(Probe& probe, const WorkOrder& order) {
  Readings& readings = probe.result.readings;
  std::vector<Quote> quotes;
  for (Sighting& sighting : log_state_in(readings).sightings) {
    // A drill's message is not the kernel's, and a program's own fault is nothing for a vendor.
    const EventVerdict verdict =
        overridden(sighting.code, sighting.follows, sighting.verdict, order.site.event_overrides);
    if (!sighting.drill && verdict >= EventVerdict::warn) quotes.push_back({std::move(sighting)});
  }
  if (quotes.empty()) return;
  std::ranges::stable_sort(quotes, std::greater(), [](const Quote& quote) { return quote.sighting.verdict; });
  quotes.resize(std::min(quotes.size(), most_quoted_sightings));

  std::int64_t end = 0;
  for (const Quote& quote : quotes) end = std::max({end, quote.sighting.last, quote.sighting.first + quote_reach});
  std::int64_t records = 0;
  const auto take = [&](const KmsgRecord& record, bool /*after_gap*/) {
    for (Quote& quote : quotes) {
      if (record.from_kernel && quote.wants(record.sequence)) quote.candidates.emplace(record.sequence, record.message);
    }
    if (records++ % 65536 == 0) probe.on_host("the kernel's lines");
    return record.sequence < end;
  };
  try {
    KernelLog(order.sysroot).read(take);
  } catch (const std::system_error&) {
    // The sightings stand without their lines.
    return;
  }
  for (const Quote& quote : quotes)
    write_quote(quote, *std::ranges::find(readings, quote.sighting.subject(), &Reading::subject));
}

}  // namespace sanity::probes
