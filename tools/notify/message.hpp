// The text of a notification.
#pragma once

#include <string>

#include "tools/notify/incident.hpp"

namespace sanity::notify {

// "job 4711 of ada failed its checks on n2, n3 and was requeued; drained n2, n3"
std::string title_of(const Incident& incident);
// One line of JSON.
std::string format_message(const Incident& incident, WebhookFormat format);

}  // namespace sanity::notify
