// What one message tells: one stage of one try of a job on all its nodes, one node's sweep or return to
// service, or a turn of the brake's switch.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "core/config/operations.hpp"
#include "core/model/record.hpp"

namespace sanity::notify {

struct Incident {
  std::string key;  // equal for messages that tell the same news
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
  std::set<std::string> drilled;  // the nodes on which nothing but a drill failed
  bool has_drill = false;
  bool has_real_trouble = false;
  std::string by;  // as in Record
  std::string comment;
  Remedy remedy = Remedy::none;

  bool is_drill() const { return has_drill && !has_real_trouble; }
};

// A prolog that could not reach the controller has failed findings and no reason. What a user reported or
// could have caused is no failure here.
bool has_failed(const Record& record);

// Whether only drills are behind the node's failure; with no node, behind the whole record's.
bool is_drill(const Record& record, const std::string& node = "");

// The same for all records of one stage of one try.
std::string key_of(const Record& record);

// With no event yet.
Incident incident_of(const Record& record);
// These add nothing for a record that has not failed, or for an empty text.
void add_failure(Incident& incident, const Record& record);
void add_streak(Incident& incident, const std::string& node, const std::string& streak, bool drill);

// Whether the record tells of a resume, a repair or a remedy.
bool changes_node(const Record& record);
// `drained_as` is the reason of the node's last drain, or empty.
Incident change_in(const Record& record, const std::string& drained_as, bool drill);
Incident turn_of_brake(bool on, const std::string& by, std::int64_t time);

// The node's worst finding, worded like the reason of its drain.
std::string reason_for(const Record& record, const std::string& node);

}  // namespace sanity::notify
