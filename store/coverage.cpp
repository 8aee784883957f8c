#include "store/coverage.hpp"

#include <algorithm>
#include <utility>

#include "core/catalogue/catalogue.hpp"
#include "store/baselines.hpp"

namespace sanity::store {
namespace {

constexpr std::size_t most_covered_devices = 64;
// Of one device. Only the algorithms have no end, since each release of the library brings new ones.
constexpr std::size_t most_tests = 256;

// A device that gave a wrong result has proved nothing in that stage, whatever else it got right.
bool counts_as_pass(const Measurement& measurement, const Record& record) {
  const auto is_wrong = [&](const Finding& finding) {
    return finding.reason == Reason::wrong_result && finding.device == measurement.device.label;
  };
  return measurement.node == record.node && measurement.outcome == Outcome::verified && is_fresh(measurement) &&
         find_check(measurement.check).kind != CheckKind::passive && !is_view(measurement) &&
         !identity_of(measurement).empty() && std::ranges::none_of(record.findings, is_wrong);
}

void count_pass(std::vector<PassedTest>& tests, const PassedTest& pass) {
  const auto found = std::ranges::find_if(tests, [&](const PassedTest& test) {
    return std::tie(test.kind, test.check, test.name) == std::tie(pass.kind, pass.check, pass.name);
  });
  if (found == tests.end()) {
    tests.push_back(pass);
    return;
  }
  ++found->count;
  found->time_before = std::exchange(found->time, pass.time);
}

void count_measurement(std::vector<PassedTest>& tests, const Measurement& measurement, std::int64_t time) {
  const auto count = [&](TestKind kind, const Names& names) {
    for (const std::string& name : names) count_pass(tests, {measurement.check, kind, name, 1, time});
  };
  const Coverage& covered = measurement.covered;
  count(TestKind::check, {""});
  count(TestKind::type, covered.types);
  count(TestKind::shape, covered.shapes);
  count(TestKind::algorithm, covered.algorithms);
  count(TestKind::values, covered.values);
  count(TestKind::instruction, covered.instructions);
  if (tests.size() <= most_tests) return;
  std::ranges::stable_sort(tests, std::greater(), [](const PassedTest& test) {
    return std::pair(test.kind != TestKind::algorithm, test.time);
  });
  tests.resize(most_tests);
}

std::int64_t latest_pass_of(const PassedTests::value_type& device) {
  std::int64_t latest = 0;
  for (const PassedTest& test : device.second) latest = std::max(latest, test.time);
  return latest;
}

}  // namespace

PassedTests count_passes(PassedTests passed, const Record& record, std::int64_t used_since) {
  for (const Measurement& measurement : record.measurements) {
    if (counts_as_pass(measurement, record))
      count_measurement(passed[identity_of(measurement)], measurement, record.time);
  }
  std::erase_if(passed, [&](const auto& device) { return latest_pass_of(device) < used_since; });
  while (passed.size() > most_covered_devices) passed.erase(std::ranges::min_element(passed, {}, latest_pass_of));
  return passed;
}

std::map<std::string, std::map<std::string, std::int64_t>> types_tested(const PassedTests& passed) {
  std::map<std::string, std::map<std::string, std::int64_t>> counts;
  for (const auto& [device, tests] : passed) {
    for (const PassedTest& test : tests) {
      if (test.check == "gemm" && test.kind == TestKind::type) counts[device][test.name] = test.count;
    }
  }
  return counts;
}

std::int64_t last_pass(const PassedTests& passed, const Exposure& failed, std::int64_t before) {
  const auto device = passed.find(failed.device);
  if (device == passed.end()) return 0;
  for (const PassedTest& test : device->second) {
    if (test.check != failed.check || test.name != failed.test) continue;
    if (test.time < before) return test.time;
    return test.time_before < before ? test.time_before : 0;
  }
  return 0;
}

}  // namespace sanity::store
