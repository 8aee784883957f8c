// Who listens for whom. A job's nodes form a ring, in which each pings the next, so no node has more to do in a larger
// job.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "base/clock.hpp"
#include "base/text.hpp"

namespace sanity::daemon {

constexpr std::chrono::seconds ping_interval{2};
constexpr std::chrono::seconds longest_silence{3};

struct Pong {
  std::string boot;
  std::set<std::uint32_t> jobs;  // that the node shares with others

  bool operator==(const Pong&) const = default;
};

std::string encode(const Pong& pong);
// What it cannot read is left out.
Pong decode_pong(std::string_view text);

struct Alarm {
  std::uint32_t job = 0;
  std::string node;
  bool answers_again = false;  // in the same boot; otherwise it is silent

  bool operator==(const Alarm&) const = default;
};

struct Round {
  std::set<std::string> to_ping;
  std::vector<Alarm> alarms;
};

// Times are those of a WakefulClock.
class Heartbeat {
 public:
  explicit Heartbeat(std::string own) : own_(std::move(own)) {}

  // The nodes of each job that runs here.
  void set_jobs(const std::map<std::uint32_t, Names>& jobs);
  void hear(const std::string& node, Pong pong, Clock::duration now);
  // Once in each ping_interval.
  Round next_round(Clock::duration now);
  bool is_silent(const std::string& node, Clock::duration now) const;

 private:
  struct Neighbour {
    Clock::duration heard{};  // or first pinged
    std::optional<Pong> pong;
  };
  struct Silence {
    std::string boot;  // before it began
    Clock::duration alarm_at{};
    Clock::duration pause = std::chrono::seconds(15);
  };

  // Whether the ring goes on past it.
  bool attend(std::uint32_t job, const std::string& node, Clock::duration now, Round& round);

  std::string own_;
  std::map<std::uint32_t, Names> rings_;  // the nodes that follow this one
  std::map<std::string, Neighbour> neighbours_;
  std::map<std::pair<std::uint32_t, std::string>, Silence> silences_;
};

}  // namespace sanity::daemon
