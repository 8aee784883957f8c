// What a node publishes of its history, in its folder in shared_dir.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "store/baselines.hpp"
#include "store/coverage.hpp"

namespace sanity::store {

// The means of the last day on which a series was measured.
struct Speed {
  BaselineKey series;
  std::int64_t time = 0;
  double value = 0;
  double baseline = 0;  // 0 until there is one
};

// The name of a rise that is no counter of the driver's: the stages in which a device gave a wrong result.
constexpr const char* wrong_results = "wrong_results";

struct DeviceProfile {
  std::string id;
  std::string label;
  std::int64_t last_seen = 0;
  bool replaced = false;  // another device has since been seen in its slot
  std::map<std::string, std::string> facts;
  std::map<std::string, std::int64_t> counters;
  std::map<std::string, std::vector<std::int64_t>> weekly_rises;  // the last four weeks, the latest first
  std::vector<Speed> speeds;                                      // its latest of gemm, if it has one

  std::string fact(const std::string& key) const { return facts.contains(key) ? facts.at(key) : ""; }
};

struct UserJobs {
  std::string user;
  std::int64_t jobs = 0;
  std::int64_t failed = 0;
};

struct Streak {
  std::string check;
  std::int64_t inconclusive = 0;  // in a row
  std::int64_t time = 0;
  std::string summary;
};

// Small, since `nodes` reads that of every node.
struct Profile {
  std::int64_t time = 0;
  std::vector<DeviceProfile> devices;
  std::vector<UserJobs> jobs;  // within the offender window, and since the last repair
  std::vector<Streak> streaks;
};

struct Curve {
  BaselineKey series;
  double baseline = 0;
  std::vector<std::pair<std::int64_t, double>> means;  // each with the start of its first day, the oldest first
};

// All findings or kernel messages of one kind on one day.
struct Entry {
  std::int64_t time = 0;  // of the last
  std::int64_t count = 0;
  std::int64_t job = 0;
  std::string kind;     // a check and a verdict, or a message's code
  std::string subject;  // a device's label or a PCI address
  std::string text;
};

// The rest, which only `history` reads.
struct Timeline {
  std::vector<Curve> curves;
  std::vector<Entry> findings;
  std::vector<Entry> kernel_log;
  PassedTests coverage;
};

// The devices that were measured or read, with their facts and counters. Not those of which nothing tells who they are.
std::vector<DeviceProfile> devices_in(const Measurements& measurements, std::int64_t time);
// The messages about hardware that the check `kernel-log` read.
std::vector<Entry> kernel_messages_in(const Measurements& measurements, std::int64_t time, std::int64_t job);

// Nothing, if the file is missing; or if it cannot be read, and then a message is added to `unreadable`.
std::optional<Profile> read_profile(const fs::path& folder, std::vector<std::string>& unreadable);
std::optional<Timeline> read_timeline(const fs::path& folder, std::vector<std::string>& unreadable);
void write_history(const fs::path& folder, const Profile& profile, const Timeline& timeline);
// Those of the node's latest wrong result that made no incident. Any node may write them.
Exposures read_exposures(const fs::path& folder, std::vector<std::string>& unreadable);
void write_exposures(const fs::path& folder, const Exposures& exposures);

}  // namespace sanity::store
