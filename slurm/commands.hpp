// Runs Slurm's commands by absolute path, since libslurm changes its ABI with every release.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/process.hpp"
#include "slurm/scheduler.hpp"

namespace sanity::slurm {

using Row = std::map<std::string_view, std::string>;

// 0 if the text does not begin with one.
std::uint32_t number(const std::string& text);
// What follows the key in scontrol's KEY=VALUE words; empty if it has no such key.
std::string value_of(const std::string& text, std::string_view key, std::string_view separators = " \n");

class Commands {
 public:
  // With any patience, a command that fails is run once more, and again while the controller is away. All calls share
  // one such wait, until the controller has answered again.
  Commands(fs::path bin_dir, std::chrono::seconds patience) : bin_dir_(std::move(bin_dir)), patience_(patience) {}

  const fs::path& bin_dir() const { return bin_dir_; }
  bool exist() const;

  // They read some 90 variables, so they get only those that we choose.
  Launch launch(std::string_view name, Arguments arguments) const;
  // Returns the standard output. Throws Error.
  std::string call(std::string_view name, const Arguments& arguments) const;
  // For squeue and sinfo. A field that is not set is empty.
  std::vector<Row> table(std::string_view name, Arguments arguments, const std::vector<std::string_view>& fields) const;
  // Returns when the controller answers, or the patience has run out. False if it had to be waited for.
  bool await_controller() const;
  std::string call_once(std::string_view name, const Arguments& arguments) const;

 private:
  bool has_patience() const;  // The first call since the controller last answered begins the wait.

  fs::path bin_dir_;
  std::chrono::seconds patience_;
  mutable std::optional<Clock::time_point> unanswered_since_;
};

}  // namespace sanity::slurm
