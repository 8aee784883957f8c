#include "store/job_records.hpp"

#include <algorithm>
#include <charconv>

#include <fmt/format.h>

#include <sys/stat.h>
#include <map>

#include "base/files.hpp"
#include "base/system_files.hpp"
#include "store/folders.hpp"

namespace sanity::store {
namespace {

// Slurm reuses a job's id. What was written this long before the latest job's first prolog is an earlier job's.
constexpr std::int64_t longest_start_seconds = 3600;

std::int64_t written_at(const fs::path& path) {
  struct stat seen{};
  return stat(path.c_str(), &seen) == 0 ? seen.st_mtime : 0;
}

// The folders of jobs, the newest first, with the seconds since 1970 at which each was last written to.
std::multimap<std::int64_t, fs::path, std::greater<>> jobs_in(const fs::path& folder) {
  std::multimap<std::int64_t, fs::path, std::greater<>> jobs;
  for (const fs::path& job : entries_of(folder)) {
    if (job.filename().string().find_first_not_of("0123456789") == std::string::npos)
      jobs.emplace(written_at(job), job);
  }
  return jobs;
}

std::optional<std::uint32_t> whole_number(std::string_view text) {
  std::uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

std::optional<Record> read_record(const fs::path& file) {
  try {
    return decode_record(read_file(file));
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

std::vector<std::uint32_t> ids_since(const fs::path& folder, std::int64_t time) {
  std::vector<std::uint32_t> ids;
  for (const auto& [written, job] : jobs_in(folder)) {
    if (const auto id = whole_number(job.filename().string()); id && written >= time) ids.push_back(*id);
  }
  std::ranges::sort(ids);
  return ids;
}

}  // namespace

fs::path JobRecords::file_of(std::uint32_t job, int restart, Stage stage, const std::string& node) const {
  return folder_of(job) / fmt::format("{}.{}.{}.json", restart, name_of(stage), node);
}

// A file for each task, since many nodes write at once. The outbox delivers only files that end in .json.
fs::path JobRecords::file_of_task(std::uint32_t array, std::uint32_t task) const {
  return arrays_ / std::to_string(array) / fmt::format("{}.json", task);
}

void JobRecords::write(const Record& record, bool sync) const {
  const fs::path file = file_of(record.job, record.restart, record.stage, record.node);
  replace_file(file, encode(record), sync);
  if (has_failure(record)) replace_file(failed_ / file.lexically_relative(jobs_), "true", false);
  if (const auto task = whole_number(record.task); task && record.array != 0)
    replace_file(file_of_task(record.array, *task), std::to_string(record.job), sync);
}

std::optional<std::uint32_t> JobRecords::job_of_task(std::uint32_t array, std::uint32_t task) const {
  return whole_number(first_line(file_of_task(array, task)));
}

std::map<std::uint32_t, std::uint32_t> JobRecords::tasks_of(std::uint32_t array) const {
  std::map<std::uint32_t, std::uint32_t> jobs;
  for (const fs::path& file : entries_of(arrays_ / std::to_string(array))) {
    const auto task = whole_number(file.stem().string());
    if (const auto job = task ? job_of_task(array, *task) : std::nullopt) jobs.emplace(*task, *job);
  }
  return jobs;
}

std::optional<Record> JobRecords::read(std::uint32_t job, int restart, Stage stage, const std::string& node) const {
  return read_record(file_of(job, restart, stage, node));
}

StoredJob JobRecords::read_job(std::uint32_t job) const {
  StoredJob found;
  std::vector<std::pair<std::int64_t, Record>> written;
  std::int64_t began = 0;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder_of(job), error)) {
    if (entry.path().extension() != ".json") continue;
    try {
      const auto& [time, record] = written.emplace_back(written_at(entry), decode_record(read_file(entry)));
      if (record.restart == 0 && record.stage == Stage::prolog) began = std::max(began, std::min(time, record.time));
    } catch (const std::exception& cause) {
      found.notes.push_back(entry.path().string() + ": " + printable(cause.what(), 200));
    }
  }
  if (error && error != std::errc::no_such_file_or_directory)
    found.notes.push_back(folder_of(job).string() + ": " + error.message());
  for (auto& [time, record] : written) {
    if (time >= began - longest_start_seconds) found.records.push_back(std::move(record));
  }
  if (found.records.size() < written.size())
    found.notes.emplace_back("The records of an earlier job with this id are left out.");
  return found;
}

std::vector<std::uint32_t> JobRecords::jobs_since(std::int64_t time) const {
  return ids_since(jobs_, time);
}

std::vector<std::uint32_t> JobRecords::failed_jobs_since(std::int64_t time) const {
  return ids_since(failed_, time);
}

std::vector<Record> JobRecords::read_failures(std::uint32_t job) const {
  std::vector<Record> records;
  for (const fs::path& mark : entries_of(failed_ / std::to_string(job))) {
    // A later step of the job, or a later job with its id, may have written a record of the same name.
    auto record = read_record(folder_of(job) / mark.filename());
    if (record && has_failure(*record)) records.push_back(std::move(*record));
  }
  return records;
}

void JobRecords::prune(std::chrono::seconds keep, std::int64_t now) const {
  const TrustedTime time = trusted_time(jobs_.parent_path(), "jobs/.clock", now, keep);
  if (!time.is_new) return;
  std::error_code gone;
  for (const fs::path& folder : {jobs_, arrays_, failed_}) {
    for (const auto& [written, job] : jobs_in(folder)) {
      if (written < time.now - keep.count()) fs::remove_all(job, gone);
    }
  }
}

void JobRecords::keep_newest(std::size_t most) const {
  std::error_code gone;
  for (const fs::path& folder : {jobs_, arrays_, failed_}) {
    if (entries_of(folder).size() <= 2 * most) continue;
    for (std::size_t seen = 0; const auto& [written, job] : jobs_in(folder)) {
      if (++seen > most) fs::remove_all(job, gone);
    }
  }
}

}  // namespace sanity::store
