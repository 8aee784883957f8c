// What the kernel-log check reads and remembers, and its form as readings.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/judge/kernel_log/event.hpp"
#include "core/model/measurement.hpp"

namespace sanity::inline core {

// All messages of one kind from one device.
struct Sighting {
  std::string code;
  std::string follows;
  std::string address;  // or the name of an adapter
  std::string summary;
  std::string next_step;
  EventVerdict verdict = EventVerdict::warn;  // before the site's overrides
  EventSource source = EventSource::gpu;      // `pcie` only if nothing that jobs depend on is at or below the address
  EventRole role = EventRole::root;
  std::vector<std::string> gpus;  // the slots of those at or below the address
  bool ends_job = false;
  bool in_mig_instance = false;
  bool drill = false;
  std::int64_t count = 0;
  std::int64_t first = 0;  // sequence numbers
  std::int64_t last = 0;
  Remedy remedy = Remedy::none;

  // Equal for sightings of the same kind and device.
  std::string subject() const;
};

struct LogState {
  bool known = false;  // false before the first look
  std::string boot_id;
  std::int64_t next = 0;          // the sequence number of the first record not yet read
  std::int64_t acknowledged = 0;  // an administrator has answered for the records before this one
  std::int64_t records = 0;       // since the last look
  std::int64_t overwritten = 0;   // since the last look, and gone before they could be read
  std::int64_t omitted = 0;       // events of too many different kinds to be listed
  std::string error;              // why the log could not be read
  std::vector<Sighting> sightings;
};

Readings as_readings(const LogState& state);
// What was read in another boot says nothing of this one, so only `known` is kept of it.
LogState log_state_in(const Readings& readings, const std::string& boot_id);
LogState log_state_in(const Readings& readings);

}  // namespace sanity::inline core
