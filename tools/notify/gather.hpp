// Waits for the other nodes of the record's try, and returns the whole incident if it falls to this node to tell it.
// It leaves a thread behind if shared_dir hangs. When in doubt it returns one: twice told is better than never.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "core/config/config.hpp"
#include "tools/notify/incident.hpp"

namespace sanity::notify {

// What a record adds to those before it.
struct News {
  bool failure = false;
  std::string streak;
};

struct Gathered {
  std::optional<Incident> incident;
  bool left_out = false;  // the try was told of without this node
};

Gathered gather_incident(const Config& config, const Record& record, const News& news, std::chrono::milliseconds wait);

}  // namespace sanity::notify
