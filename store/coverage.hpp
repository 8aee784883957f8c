// What each of a node's devices has been through: state_dir/coverage.json. It needs no SQLite, since a prolog reads it.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/model/record.hpp"

namespace sanity::store {

// A check as a whole, or one of the lists of core's Coverage.
enum class TestKind : std::uint8_t { check, type, shape, algorithm, values, instruction };
SANITY_NAMES(TestKind, "check", "type", "shape", "algorithm", "values", "instruction")

struct PassedTest {
  std::string check;
  TestKind kind = TestKind::check;
  std::string name;  // empty for the check as a whole
  std::int64_t count = 0;
  std::int64_t time = 0;         // of the last pass
  std::int64_t time_before = 0;  // of the one before, which stands if a job's other nodes outvote the last

  bool operator==(const PassedTest&) const = default;
};

using PassedTests = std::map<std::string, std::vector<PassedTest>>;  // by the device's identity

// Counts the record's passes, and drops the devices that have had none since `used_since`.
PassedTests count_passes(PassedTests passed, const Record& record, std::int64_t used_since);

// As in WorkOrder.
std::map<std::string, std::map<std::string, std::int64_t>> types_tested(const PassedTests& passed);
// When the device last passed the test that it has now failed, earlier than `before`; 0 if that is not on file.
std::int64_t last_pass(const PassedTests& passed, const Exposure& failed, std::int64_t before);

// None, if the file is missing or damaged; throws if it is newer or unreadable.
PassedTests read_coverage(const fs::path& state_dir);
void write_coverage(const fs::path& state_dir, const PassedTests& passed);

}  // namespace sanity::store
