#include "engine/node/reuse.hpp"

#include <algorithm>
#include <ctime>

#include "base/files.hpp"
#include "base/log.hpp"
#include "core/catalogue/catalogue.hpp"
#include "core/model/record.hpp"

namespace sanity::engine {
namespace {

fs::path file_of(const Runner& runner, const std::string& check) {
  const std::size_t devices = std::hash<std::string>()(join(runner.selection.ids));
  return runner.config.state_dir / "passes" / (check + "." + std::to_string(devices) + ".json");
}

std::int64_t seconds_since_boot() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return now.tv_sec;
}

Measurements recent_pass(const Runner& runner, const std::string& check, std::chrono::seconds lifetime) {
  try {
    Record pass = decode_record(read_file(file_of(runner, check)));
    const std::int64_t age = std::time(nullptr) - pass.time;
    if (pass.selection != runner.selection || age < 0 || age > std::min(lifetime.count(), seconds_since_boot()))
      return {};
    for (Measurement& measurement : pass.measurements) measurement.figures[reused_figure] = static_cast<double>(age);
    return std::move(pass.measurements);
  } catch (const std::exception&) {
    return {};
  }
}

void remember_passes(const Runner& runner, const Measurements& fresh) {
  if (overall(judge(fresh, runner.config.thresholds)) > Verdict::pass) {
    forget_passes(runner.config);
    return;
  }
  std::map<std::string, Measurements> by_check;
  for (const Measurement& measurement : fresh) by_check[measurement.check].push_back(measurement);
  or_log([&] {
    for (auto& [check, own] : by_check) {
      replace_file(
          file_of(runner, check),
          encode(Record{.time = std::time(nullptr), .selection = runner.selection, .measurements = std::move(own)}),
          false);
    }
  });
}

}  // namespace

Measurements measure_or_reuse(const Runner& runner, const Plan& plan) {
  // Only the kernel log can vouch that nothing has happened since.
  const bool watched = std::ranges::count(plan.node_checks, "kernel-log") > 0;
  if (plan.reuse_pass_for.count() == 0 || !watched || !plan.settings.empty())
    return measure_with_retest(runner, plan.node_checks);

  std::vector<std::string> passive = plan.node_checks;
  std::erase_if(passive, [](const std::string& check) { return find_check(check).kind != CheckKind::passive; });
  Measurements all = measure(runner, passive);
  std::vector<std::string> due;
  for (const std::string& check : plan.node_checks) {
    if (find_check(check).kind == CheckKind::passive) continue;
    Measurements earlier = recent_pass(runner, check, plan.reuse_pass_for);
    if (earlier.empty()) due.push_back(check);
    std::ranges::move(earlier, std::back_inserter(all));
  }
  Measurements fresh = measure_with_retest(runner, due);
  remember_passes(runner, fresh);
  std::ranges::move(fresh, std::back_inserter(all));
  return all;
}

void forget_passes(const Config& config) {
  std::error_code ignored;
  fs::remove_all(config.state_dir / "passes", ignored);
}

}  // namespace sanity::engine
