// Incidents without their measurements, which are nearly all of their bytes, for reports over years.
#pragma once

#include "store/incidents.hpp"

namespace sanity::store {

// Those since `from`, and the earlier ones back to the last drain or crash before it. Doubts are left out. Each has its
// kind, time, job, checks, findings and `by`. Adds a message to `unreadable` for each file that could not be read.
NodeIncidents read_incident_briefs(const fs::path& folder, std::int64_t from, std::vector<std::string>& unreadable);

}  // namespace sanity::store
