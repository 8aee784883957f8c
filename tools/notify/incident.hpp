// What one message tells: one stage of one try of a job on all its nodes, or one node's sweep.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "core/config/operations.hpp"
#include "core/model/record.hpp"

namespace sanity::notify {

struct Incident {
  std::set<Event> events;
  std::uint32_t job = 0;
  int restart = 0;
  Stage stage = Stage::prolog;
  std::int64_t time = 0;
  std::string user;
  JobAction action = JobAction::ran;
  bool follow_up = false;  // these nodes failed after the first message had gone
  std::set<std::string> nodes;
  std::set<std::string> drained;
  std::set<std::string> spared;
  std::vector<std::string> reasons;
  std::vector<std::string> notes;
  Findings findings;  // those behind the reasons
  Exposures exposures;
};

// A prolog that could not reach the controller has failed findings and no reason. What a user reported or
// could have caused is no failure here.
bool has_failed(const Record& record);

// With no event yet.
Incident incident_of(const Record& record);
// These add nothing for a record that has not failed, or for an empty text.
void add_failure(Incident& incident, const Record& record);
void add_streak(Incident& incident, const std::string& node, const std::string& streak);

// The node's worst finding, worded like the reason of its drain.
std::string reason_for(const Record& record, const std::string& node);

}  // namespace sanity::notify
