// The files behind a node's summary: baselines and coverage, and the folder of its incidents.
// docs/reference/formats.md lists them.
#include <algorithm>
#include <cctype>

#include <fmt/format.h>

#include "store/node_json.hpp"
#include "store/stored_json.hpp"

namespace sanity::store {

SANITY_JSON_FIELDS(BaselineKey, device, check, workload, driver, limits)
SANITY_JSON_FIELDS(Baseline, series, runs, used_on_day, digest, digest_runs)
SANITY_JSON_FIELDS(PassedTest, check, kind, name, count, time, time_before)

namespace {

constexpr int baselines_format = 1;
constexpr int coverage_format = 1;
constexpr std::string_view baselines_file = "baselines.json";
constexpr std::string_view coverage_file = "coverage.json";

template <typename Learned>
Learned read_learned(const fs::path& file, int format, const char* key) {
  try {
    return read_stored(file, format).at(key).get<Learned>();
  } catch (const NewerFormat&) {
    throw;
  } catch (const std::system_error& error) {
    // Taken for none, they would be overwritten, and a device that has slowed would become its own baseline.
    if (error.code() != std::errc::no_such_file_or_directory) throw;
    return {};
  } catch (const std::exception&) {
    return {};
  }
}

}  // namespace

Baselines read_baselines(const fs::path& state_dir) {
  return read_learned<Baselines>(state_dir / baselines_file, baselines_format, "baselines");
}

void write_baselines(const fs::path& state_dir, const Baselines& baselines) {
  write_stored(state_dir / baselines_file, baselines_format, {{"baselines", baselines}});
}

PassedTests read_coverage(const fs::path& state_dir) {
  return read_learned<PassedTests>(state_dir / coverage_file, coverage_format, "devices");
}

void write_coverage(const fs::path& state_dir, const PassedTests& passed) {
  write_stored(state_dir / coverage_file, coverage_format, {{"devices", passed}});
}

fs::path node_folder(const fs::path& root, const std::string& node) {
  const auto fits = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.'; };
  if (node.empty() || node.size() > 253 || node.front() == '.' || !std::ranges::all_of(node, fits)) {
    throw InputError(fmt::format("'{}' is not the name of one node, which has only letters, digits, '-', '_' and '.'.",
                                 printable(node, 80)));
  }
  return root / "nodes" / node;
}

}  // namespace sanity::store
