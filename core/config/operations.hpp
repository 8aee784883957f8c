// The settings for what happens around the checks: history, notifications, the idle sweep and the daemon.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "base/names.hpp"

namespace sanity::inline core {

struct HistorySettings {
  std::chrono::seconds keep = std::chrono::days(365);
  int offender_drains = 3;  // so many drains within the window make a repeat offender
  std::chrono::seconds offender_window = std::chrono::days(30);
};

// `brake` is its tripping; an administrator puts it on and off.
enum class Event : std::uint8_t {
  failed,
  requeued,
  held,
  drained,
  inconclusive,
  brake,
  resumed,
  repaired,
  remedied,
  brake_on,
  brake_off,
};
SANITY_NAMES(Event, "failed", "requeued", "held", "drained", "inconclusive", "brake", "resumed", "repaired", "remedied",
             "brake-on", "brake-off")
enum class WebhookFormat : std::uint8_t { json, slack };
SANITY_NAMES(WebhookFormat, "json", "slack")

struct Webhook {
  std::string url;
  std::string url_file;  // holds the URL instead, since everyone can read the configuration
  WebhookFormat format = WebhookFormat::json;
};

// Slurm's hooks have no environment in which libcurl could find one.
struct Proxy {
  std::string url;
  std::string url_file;             // holds the URL instead, if that has a password
  std::vector<std::string> except;  // hosts and domains that are reached directly
};

struct NotifySettings {
  std::vector<Webhook> webhooks;
  std::vector<std::string> command;   // once for each incident
  std::vector<std::string> on_drain;  // once for each drained node
  std::vector<Event> events = {Event::failed,       Event::requeued, Event::held,     Event::drained,
                               Event::inconclusive, Event::brake,    Event::resumed,  Event::repaired,
                               Event::remedied,     Event::brake_on, Event::brake_off};
  int inconclusive_in_a_row = 5;
  Proxy proxy;
};

struct SweepSettings {
  std::vector<std::string> checks;
  bool resume = false;
  std::chrono::seconds interval = std::chrono::minutes(10);  // of sanity-checkd's sweeps; zero for none
};

struct DaemonSettings {
  // Only root can listen below 1024, and NFS takes its own ports from 665 up.
  int port = 331;
  std::string key_file;                  // in the place of MUNGE
  std::chrono::seconds settle_time{10};  // that a port or a driver gets to come back in the middle of a job
};

}  // namespace sanity::inline core
