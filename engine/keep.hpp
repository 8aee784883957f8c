// All that a node does in shared_dir. That may hang, so it is done by detached processes, and a failure is only logged.
#pragma once

#include "core/model/record.hpp"
#include "core/policy/brake.hpp"

namespace sanity::engine {

// On this node alone.
void save(const Config& config, const Record& record);

// Stores the record, and has it published, entered in history and the ledger, and notified behind the job's back.
void keep(const Config& config, const Record& record);

// From shared_dir if that answers in a moment, and otherwise as this node last saw it.
BrakeSwitch fetch_brake_switch(const Config& config);

}  // namespace sanity::engine
