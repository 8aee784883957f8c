// A watched job's pace, stalls and stragglers in words and as JSON, for the diagnosis and the page.
#pragma once

#include "base/json.hpp"
#include "tools/monitor/query/watch_signs.hpp"

namespace sanity::monitor {

struct WatchCurve {
  std::string_view name;
  std::string_view unit;
  Values values;  // on the job's grid
};

struct WatchAccount {
  Pattern pattern;
  std::string title;
  std::vector<RankPlace> ranks;
  std::string where;
  std::string words;
  std::string advice;
  Span when;
  std::vector<WatchCurve> curves;
  Json figures;
};

// The stalls, and then the stragglers: only those on these nodes, unless there is none.
std::vector<WatchAccount> accounts_of(const WatchedJob& job, const Names& nodes);

// Of the last point at which the job was watched. What is not known is null.
Json pace_json(const WatchedJob& job);
std::string pace_text(const WatchedJob& job);

}  // namespace sanity::monitor
