#include "engine/exposures.hpp"

#include <limits>

#include "base/log.hpp"
#include "base/process.hpp"
#include "core/protocol/json.hpp"
#include "store/baselines.hpp"
#include "store/coverage.hpp"
#include "store/job_log.hpp"

namespace sanity::engine {
namespace {

// So many at once are the check's fault, and not the devices'.
constexpr std::size_t most_convicted = 256;

Exposures find_exposures(const Config& config, Exposures convicted, const std::optional<Record>& unstarted) {
  store::PassedTests passed;
  or_log([&] { passed = store::read_coverage(config.state_dir); });
  const std::int64_t before = unstarted ? unstarted->time : std::numeric_limits<std::int64_t>::max();
  for (Exposure& exposure : convicted) exposure.last_passed = store::last_pass(passed, exposure, before);
  // Of the tests that one device failed, that with the oldest pass has all the others' jobs.
  std::ranges::stable_sort(convicted, {}, [](const Exposure& one) { return std::tie(one.label, one.last_passed); });
  const auto repeated = std::ranges::unique(convicted, {}, &Exposure::label);
  convicted.erase(repeated.begin(), repeated.end());
  for (Exposure& exposure : convicted) store::JobLog(config).list_jobs(exposure, unstarted.value_or(Record()));
  return convicted;
}

}  // namespace

Exposures convicted_devices(const Findings& findings, const Measurements& measurements) {
  Exposures convicted;
  for (const Finding& finding : findings) {
    if (finding.reason != Reason::wrong_result || finding.node.empty() || finding.by_user) continue;
    const auto found = std::ranges::find_if(measurements, [&](const Measurement& measurement) {
      return std::tie(measurement.node, measurement.check, measurement.device.label) ==
                 std::tie(finding.node, finding.check, finding.device) &&
             !is_view(measurement);
    });
    if (found == measurements.end() || store::identity_of(*found).empty()) continue;
    convicted.push_back({finding.node, finding.device, store::identity_of(*found), is_gpu(found->device.kind),
                         finding.check, found->failed_test});
    if (convicted.size() == most_convicted) break;
  }
  return convicted;
}

Exposures with_their_jobs(const Config& config, const std::string& node, Exposures convicted,
                          const std::optional<Record>& unstarted) {
  std::erase_if(convicted, [&](const Exposure& exposure) { return exposure.node != node; });
  if (convicted.empty()) return {};
  const auto answer = ask_detached([&] { return dump(find_exposures(config, convicted, unstarted)); }, 2s);
  return answer ? parse_json<Exposures>(*answer) : Exposures();
}

}  // namespace sanity::engine
