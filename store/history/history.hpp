// A node's own history. It is kept by the day, so that its size does not depend on the number of jobs.
#pragma once

#include "store/history/database.hpp"
#include "store/history/profile.hpp"

namespace sanity::store {

class History {
 public:
  // Throws NewerFormat, and whatever Database throws.
  History(const fs::path& file, const Config& config);

  // All of the record, or none.
  void add(const Record& record, const std::string& driver, std::int64_t trusted_now);

  // There is news, or the last profile has grown old.
  bool is_due(std::int64_t now);
  void mark_published(std::int64_t now);
  Profile profile(const Baselines& baselines, std::int64_t now);
  Timeline timeline(const Baselines& baselines, std::int64_t now);

 private:
  // These say whether they met news, which is published at once.
  bool add_device(const DeviceProfile& device, const std::string& boot);
  bool add_streaks(const Record& record);
  bool add_figures(const Record& record, const std::string& driver);
  void add_rise(const std::string& device, const std::string& counter, std::int64_t time, std::int64_t count);
  void add_wrong_results(const Record& record);
  void add_entry(const std::string& table, const Entry& entry);
  void prune(std::int64_t now);

  Database database_;
  const Config& config_;
};

}  // namespace sanity::store
