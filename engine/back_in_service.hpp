// Ends the incident of a node that was resumed with scontrol, which tells us nothing.
#pragma once

#include <functional>
#include <optional>

#include "core/model/record.hpp"

namespace sanity::engine {

// Asks the controller. False if it does not answer.
bool is_back_in_service(const Config& config, const std::string& node);

// The record that ends the node's drain, if one is open although the node was in service at `time`; and only once.
// `sanity-check resume` files its own record a moment after the node is back, so that is awaited for `patience`.
// `confirms`, if there is one, is asked only if a drain is open, and must agree that the node is back.
std::optional<Record> record_of_plain_resume(const Config& config, const std::string& node, std::int64_t time,
                                             std::chrono::seconds patience, const std::function<bool()>& confirms = {});

// Keeps that record, behind the caller's back.
void note_in_service(const Config& config, const std::string& node, std::int64_t time,
                     const std::function<bool()>& confirms = {});
// The same for a prolog, which shows that its node was in service when Slurm chose it.
void note_in_service(const Config& config, const Record& prolog);

}  // namespace sanity::engine
