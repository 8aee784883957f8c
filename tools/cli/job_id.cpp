#include "tools/cli/job_id.hpp"

#include <limits>

#include <fmt/format.h>

#include "report/array_tasks.hpp"

namespace sanity::cli {

AskedJob find_job(const slurm::Client& slurm, const Config& config, std::string_view typed) {
  typed = trim(typed);
  const auto number = [&](std::string_view digits) {
    try {
      return static_cast<std::uint32_t>(parse_integer(digits, 0, std::numeric_limits<std::uint32_t>::max()));
    } catch (const InputError&) {
      throw InputError("'" + printable(typed, 60) + "' is not a job's id. Write it as 4711, or as 4711_3 in an array.");
    }
  };
  const auto mark = typed.find('_');
  if (mark == std::string_view::npos) return {number(typed)};
  const std::uint32_t array = number(typed.substr(0, mark));
  const std::uint32_t index = number(typed.substr(mark + 1));
  try {
    return {slurm.id_of_task(fmt::format("{}_{}", array, index)), true};
  } catch (const slurm::Error&) {
    const store::JobRecords store(config.shared_dir.empty() ? config.state_dir : config.shared_dir);
    if (const auto id = report::find_stored_task(array, index, store)) return {*id, true};
    throw;
  }
}

}  // namespace sanity::cli
