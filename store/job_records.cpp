#include "store/job_records.hpp"

#include <algorithm>
#include <fstream>
#include <system_error>

#include <fmt/format.h>

#include "base/files.hpp"

namespace sanity::store {
namespace {

namespace fs = std::filesystem;

bool older_than(const fs::path& path, std::chrono::seconds age) {
  std::error_code error;
  const auto written = fs::last_write_time(path, error);
  return error || fs::file_time_type::clock::now() - written > age;
}

}  // namespace

fs::path JobRecords::file_of(std::uint32_t job, int restart, Stage stage, const std::string& node) const {
  return folder_of(job) / fmt::format("{}.{}.{}.json", restart, name_of(stage), node);
}

void JobRecords::write(const Record& record) const {
  replace_file(file_of(record.job, record.restart, record.stage, record.node), encode(record));
}

std::optional<Record> JobRecords::read(std::uint32_t job, int restart, Stage stage, const std::string& node) const {
  try {
    return decode_record(read_file(file_of(job, restart, stage, node)));
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

StoredJob JobRecords::read_job(std::uint32_t job) const {
  StoredJob found;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder_of(job), error)) {
    if (entry.path().extension() != ".json") continue;
    try {
      found.records.push_back(decode_record(read_file(entry.path())));
    } catch (const std::exception& cause) {
      found.unreadable.push_back(entry.path().string() + ": " + printable(cause.what(), 200));
    }
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    found.unreadable.push_back(folder_of(job).string() + ": " + error.message());
  }
  return found;
}

void JobRecords::prune(std::chrono::seconds keep) const {
  const fs::path stamp = jobs_ / ".pruned";
  if (!older_than(stamp, std::chrono::hours(1)) || !(std::ofstream(stamp) << '\n')) return;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(jobs_, error)) {
    const std::string name = entry.path().filename();
    const bool is_job = name.find_first_not_of("0123456789") == std::string::npos;
    if (is_job && older_than(entry.path(), keep)) fs::remove_all(entry.path(), error);
  }
}

}  // namespace sanity::store
