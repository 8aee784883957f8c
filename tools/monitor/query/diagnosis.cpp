#include "tools/monitor/query/diagnosis.hpp"

#include <set>

#include <fmt/format.h>

#include "base/statistics.hpp"
#include "core/protocol/json.hpp"
#include "tools/monitor/query/patterns.hpp"
#include "tools/monitor/query/watch_report.hpp"

namespace sanity::monitor {
namespace {

struct Account {
  std::string_view title;
  std::string_view advice;
};

// In the order of Pattern, up to the last that is guessed from a trace.
constexpr auto accounts = std::to_array<Account>({
    {"Thermal throttling", "Check the fans, the heat sink and the inlet air. `sanity-check retest` measures the loss."},
    {"Memory leak", "Look for tensors that are kept from step to step, such as a loss that is logged with its graph."},
    {"Memory nearly full", "One larger batch may end the job. It is harmless if the framework reserves memory ahead."},
    {"Blocked job",
     "It probably waits in a collective. Look for a rank that has died, or a GPU of the job that is idle."},
    {"Idle job", "The job holds GPUs and does not use them. Ask its owner whether it is stuck or forgotten."},
    {"Input bottleneck",
     "The GPUs wait for data. Give the loader more cores, prepare data ahead, or stage it locally."},
    {"Periodic stalls", "Compare the period with that of checkpoints, evaluation or epochs, and overlap that work."},
    {"Lagging GPU", "A synchronous job runs at this GPU's pace. Retest its node; if it passes, the work is uneven."},
});

struct SignalName {
  std::string_view name;
  std::string_view unit;
  double scale = 1;
};

// In the order of Signal, up to the last that is ever shown.
constexpr auto signal_names = std::to_array<SignalName>({{"Utilisation", "%", 100},
                                                         {"SM activity", "%", 100},
                                                         {"Tensor activity", "%", 100},
                                                         {"Temperature", "C"},
                                                         {"SM clock", "MHz"},
                                                         {"Thermal slowdown", "%", 100},
                                                         {"Power, of the limit", "%", 100},
                                                         {"Memory", "%", 100},
                                                         {"Traffic", "GB/s", 1e-9},
                                                         {"CPU", "%", 100}});

struct GpuSet {
  std::map<std::string, std::set<std::string>, bool (*)(const std::string&, const std::string&)> by_node{
      naturally_before};

  void add(const Trace& trace) { by_node[trace.node].insert(trace.gpu); }

  std::size_t size() const {
    std::size_t count = 0;
    for (const auto& [node, indices] : by_node) count += indices.size();
    return count;
  }
};

// One pattern in one job, or on one node outside any job.
struct Case {
  const Sign* plainest = nullptr;
  GpuSet gpus;
};

std::string local_time(std::int64_t seconds) {
  std::tm parts{};
  std::array<char, 32> text{};
  const std::time_t time = seconds;
  std::strftime(text.data(), text.size(), "%Y-%m-%d %H:%M", localtime_r(&time, &parts));
  return text.data();
}

// "0-3,6"
std::string in_ranges(const std::set<std::string>& gpus) {
  std::set<long> indices;
  for (const std::string& gpu : gpus) indices.insert(std::strtol(gpu.c_str(), nullptr, 10));
  std::string text;
  for (const long index : indices) {
    if (!indices.contains(index - 1)) {
      text += fmt::format("{}{}", text.empty() ? "" : ",", index);
    } else if (!indices.contains(index + 1)) {
      text += fmt::format("-{}", index);
    }
  }
  return text;
}

std::string whereabouts(const GpuSet& gpus) {
  constexpr std::size_t most_named = 3;
  std::vector<std::string> places;
  for (const auto& [node, indices] : gpus.by_node) {
    if (places.size() < most_named) places.push_back(fmt::format("{} gpu{}", node, in_ranges(indices)));
  }
  const std::size_t others = gpus.by_node.size() - places.size();
  return printable(join(places, "; "), 300) + (others > 0 ? " and " + counted(others, "more node") : "");
}

// Eight levels of block, so that a terminal shows the shape too.
std::string sparkline(const Values& values) {
  constexpr std::array blocks = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const std::size_t width = std::min<std::size_t>(60, values.size());
  const double high = std::max(quantile(values, 1), 1e-9);
  const double low = std::min(quantile(values, 0), 0.8 * high);
  std::string line;
  for (std::size_t cell = 0; cell < width; ++cell) {
    const std::size_t begin = cell * values.size() / width;
    const double value = mean(std::span(values).subspan(begin, (cell + 1) * values.size() / width - begin));
    line += std::isnan(value) ? " " : blocks.at(std::clamp(std::lround(7 * (value - low) / (high - low)), 0L, 7L));
  }
  return line;
}

void describe(const Case& found, std::string& text, Json& json) {
  const Sign& sign = *found.plainest;
  const Trace& trace = *sign.trace;
  const Account& account = accounts.at(static_cast<std::size_t>(sign.pattern));
  const Span when{trace.grid.time(sign.begin) - trace.grid.step, trace.grid.time(sign.end - 1)};
  json = {{"pattern", name_of(sign.pattern)},
          {"title", account.title},
          {"job", trace.job.empty() ? Json() : Json(trace.job)},
          {"gpus", found.gpus.by_node},
          {"where", whereabouts(found.gpus)},
          {"advice", account.advice}};
  Json& evidence =
      json["evidence"] = {{"node", trace.node},        {"gpu", trace.gpu},        {"from", when.from}, {"to", when.to},
                          {"start", trace.grid.start}, {"step", trace.grid.step}, {"text", sign.words}};
  text += fmt::format("\n{}: {}{}\n  {}{}\n  From {} to {}.\n", account.title, whereabouts(found.gpus),
                      trace.job.empty() ? "" : " (job " + printable(trace.job, 20) + ")",
                      found.gpus.size() > 1 ? printable(trace.node + " gpu" + trace.gpu, 80) + ": " : "", sign.words,
                      local_time(when.from), local_time(when.to));
  for (const Evidence& curve : sign.evidence) {
    const SignalName& signal = signal_names.at(static_cast<std::size_t>(curve.signal));
    Values values = curve.values;
    if (std::isnan(mean(values))) continue;
    for (double& value : values) value = std::round(value * signal.scale * 10) / 10;
    const std::string_view name = curve.of_peers ? "Median of the job" : signal.name;
    evidence["curves"].push_back({{"name", name}, {"unit", signal.unit}, {"values", values}});
    text += fmt::format("  {:<20}{}  {:.0f} to {:.0f} {}\n", name, sparkline(values), quantile(values, 0),
                        quantile(values, 1), signal.unit);
  }
  text += fmt::format("  {}\n", account.advice);
}

// With the keys of any other pattern. The watch knows a rank's node, and not its GPU.
void describe(const WatchedJob& job, const WatchAccount& account, std::string& text, Json& json) {
  Json gpus = Json::object();
  std::string node;
  for (const RankPlace& place : account.ranks) {
    if (node.empty()) node = place.node;
    if (!place.node.empty()) gpus[place.node] = Json::array();
  }
  json = {{"pattern", account.pattern}, {"title", account.title},   {"job", job.id},           {"gpus", gpus},
          {"where", account.where},     {"advice", account.advice}, {"watch", account.figures}};
  Json& evidence = json["evidence"] = {{"node", node},
                                       {"gpu", ""},
                                       {"from", account.when.from},
                                       {"to", account.when.to},
                                       {"start", job.grid.start},
                                       {"step", job.grid.step},
                                       {"text", account.words},
                                       {"curves", Json::array()}};
  text += fmt::format("\n{}: {} (job {})\n  {}\n  From {} to {}.\n", account.title, account.where,
                      printable(job.id, 20), account.words, local_time(account.when.from), local_time(account.when.to));
  const auto rounded = [](double value) {
    const double scale = value < 10 ? 1000 : 1;
    return std::round(value * scale) / scale;
  };
  for (WatchCurve curve : account.curves) {
    if (std::isnan(mean(curve.values))) continue;
    std::ranges::transform(curve.values, curve.values.begin(), rounded);
    evidence["curves"].push_back({{"name", curve.name}, {"unit", curve.unit}, {"values", curve.values}});
    text += fmt::format("  {:<20}{}  {:g} to {:g} {}\n", curve.name, sparkline(curve.values), quantile(curve.values, 0),
                        quantile(curve.values, 1), curve.unit);
  }
  text += fmt::format("  {}\n", account.advice);
}

// Returns the patterns that it removed, by job.
std::set<std::pair<std::string, Pattern>> drop_outranked(std::vector<Sign>& signs,
                                                         const std::vector<WatchedJob>& watched) {
  std::set<std::pair<std::string, Pattern>> dropped;
  std::erase_if(signs, [&](const Sign& sign) {
    const auto job = std::ranges::find(watched, sign.trace->job, &WatchedJob::id);
    if (job == watched.end() || !outranks(*job, sign)) return false;
    dropped.emplace(job->id, sign.pattern);
    return true;
  });
  return dropped;
}

bool was_measured(const Trace& trace) {
  return std::ranges::any_of(std::span(trace.signals).first(static_cast<std::size_t>(Signal::cpu)),
                             [](const Values& values) { return !std::isnan(mean(values)); });
}

// So that what could not be seen does not pass for healthy. Nearly every rule needs the utilisation.
void add_caveats(const std::vector<Trace>& traces, const Grid& grid, std::string& text, Json& json) {
  const double whole = static_cast<double>(grid.count) * static_cast<double>(grid.step);
  GpuSet unmeasured;
  double longest = 0;
  std::map<std::pair<std::string, std::string>, double> gaps;  // one may last from job to job
  for (const Trace& trace : traces) {
    double& gap = gaps[{trace.node, trace.gpu}];
    for (const double value : trace[Signal::utilisation]) {
      gap = std::isnan(value) ? gap + static_cast<double>(grid.step) : 0;
      if (gap >= std::min(pattern_seconds, whole)) unmeasured.add(trace);
      longest = std::max(longest, gap);
    }
  }
  std::vector<std::string> caveats;
  if (unmeasured.size() > 0) {
    caveats.push_back(fmt::format("No utilisation was measured on {} for up to {}, so a pattern may be missed.",
                                  whereabouts(unmeasured), spell_duration(longest)));
  }
  if (whole < pattern_seconds) {
    caveats.push_back(fmt::format("Most patterns need {} to show, and this is {}.", spell_duration(pattern_seconds),
                                  spell_duration(whole)));
  }
  for (const std::string& caveat : caveats) text += caveat + "\n";
  json["unmeasured"] = unmeasured.by_node;
  json["caveats"] = caveats;
}

}  // namespace

Diagnosis diagnose(const std::vector<Trace>& traces, const std::vector<WatchedJob>& watched, const Scope& scope,
                   const Grid& grid) {
  std::vector<Sign> signs = find_stragglers(traces);
  GpuSet gpus;
  for (const Trace& trace : traces) {
    if (was_measured(trace)) gpus.add(trace);
    std::ranges::move(signs_in(trace), std::back_inserter(signs));
  }
  const auto outranked = drop_outranked(signs, watched);
  std::map<std::tuple<Pattern, std::string, std::string>, Case> cases;
  for (const Sign& sign : signs) {
    Case& found = cases[{sign.pattern, sign.trace->job, sign.trace->job.empty() ? sign.trace->node : ""}];
    found.gpus.add(*sign.trace);
    if (!found.plainest || sign.weight > found.plainest->weight) found.plainest = &sign;
  }

  std::string watch_text;
  Json patterns = Json::array();
  for (const WatchedJob& job : watched) {
    // A stall holds up every node of its job. A straggler says nothing of the others.
    for (const WatchAccount& account : accounts_of(job, scope.job.empty() ? scope.nodes : Names())) {
      describe(job, account, watch_text, patterns.emplace_back());
    }
  }

  Diagnosis diagnosis{gpus.size(), patterns.size() + cases.size()};
  diagnosis.text = fmt::format("{} {}{}, from {} to {}, in steps of {}.\n",
                               diagnosis.patterns == 0 ? "No known pattern" : counted(diagnosis.patterns, "pattern"),
                               gpus.size() > 0 ? "in " + counted(gpus.size(), "GPU") : "without GPU metrics",
                               scope.job.empty() ? "" : " of job " + scope.job, local_time(scope.span.from),
                               local_time(scope.span.to), spell_duration(static_cast<double>(grid.step)));
  Json json = {{"schema", 1},       {"from", scope.span.from},   {"to", scope.span.to},
               {"step", grid.step}, {"gpus", gpus.size()},       {"patterns", std::move(patterns)},
               {"pace", nullptr},   {"outranked", Json::array()}};
  if (!scope.job.empty() && !watched.empty()) {
    diagnosis.has_pace = quantile(watched.front()[Pace::ranks], 1) > 0;
    diagnosis.text += pace_text(watched.front());
    json["pace"] = pace_json(watched.front());
  }
  add_caveats(traces, grid, diagnosis.text, json);
  for (const auto& [job, pattern] : outranked) json["outranked"].push_back({{"pattern", pattern}, {"job", job}});
  diagnosis.text += watch_text;
  for (const auto& [key, found] : cases) describe(found, diagnosis.text, json["patterns"].emplace_back());
  diagnosis.json = dump(json);
  return diagnosis;
}

Diagnosis diagnose(const Prometheus& prometheus, const Scope& scope) {
  const Grid grid = scope.span.grid(scope.nodes.size() <= 64 ? 360 : 120);
  // No nodes would stand for all of them.
  const auto watched = scope.nodes.empty() ? std::vector<WatchedJob>() : fetch_watched_jobs(prometheus, scope, grid);
  return diagnose(fetch_traces(prometheus, scope, grid), watched, scope, grid);
}

}  // namespace sanity::monitor
