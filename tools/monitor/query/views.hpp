// What the page asks for, as JSON. Every query is written here; a request only chooses among them.
#pragma once

#include <string>

#include "tools/monitor/query/scope.hpp"

namespace sanity::monitor {

// The clusters, the scope's nodes with their GPUs, states and drains, the jobs with their pace and verdicts, the
// check runs and the gauges.
std::string overview(const Prometheus& prometheus, Scope scope);
// Throws InputError for a name that the overview does not list.
std::string chart(const Prometheus& prometheus, const Scope& asked, const std::string& name);
// The same chart's value for each GPU, at the end of the span.
std::string snapshot(const Prometheus& prometheus, const Scope& asked, const std::string& name);

// For the page to show.
std::string error_json(const std::string& message);

}  // namespace sanity::monitor
