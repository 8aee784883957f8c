#pragma once

#include <filesystem>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/process.hpp"

namespace sanity::slurm {

// A Slurm command failed, or did not answer in time.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

using Row = std::map<std::string_view, std::string>;

// Runs Slurm's commands by absolute path: libslurm changes its ABI with every release.
class Commands {
 public:
  // Until `retry_until`, a command that fails is run once more, and again for as long as the controller is away.
  Commands(std::filesystem::path bin_dir, Clock::time_point retry_until)
      : bin_dir_(std::move(bin_dir)), retry_until_(retry_until) {}

  // They read some 90 variables, so they get only those that we choose.
  Launch launch(std::string_view name, Arguments arguments) const;
  // Returns the standard output. Throws Error.
  std::string call(std::string_view name, const Arguments& arguments) const;
  // For squeue and sinfo. A field that is not set is empty.
  std::vector<Row> table(std::string_view name, Arguments arguments, const std::vector<std::string_view>& fields) const;
  // Returns when the controller answers, or at `retry_until`. False if it had to be waited for.
  bool await_controller() const;

 private:
  std::string call_once(std::string_view name, const Arguments& arguments) const;

  std::filesystem::path bin_dir_;
  Clock::time_point retry_until_;
};

}  // namespace sanity::slurm
