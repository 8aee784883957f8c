#include "tools/monitor/exporter/record_watch.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/files.hpp"
#include "base/system_files.hpp"

namespace sanity::monitor {
namespace {

constexpr std::size_t most_watched = 256;
constexpr std::size_t read_at_start = 32;

// A folder that has only just been written may be written again within the same tick of the clock.
bool has_changed(const fs::path& folder, fs::file_time_type& seen) {
  std::error_code error;
  const auto written = fs::last_write_time(folder, error);
  if (error == std::errc::no_such_file_or_directory) return false;
  if (error) throw std::system_error(error, "cannot read " + folder.string());
  const bool fresh = fs::file_time_type::clock::now() - written < std::chrono::seconds(2);
  return std::exchange(seen, fresh ? fs::file_time_type::min() : written) != written;
}

}  // namespace

void RecordWatch::find_new_jobs() {
  const bool first = known_.empty();
  if (!has_changed(jobs_, listed_)) return;
  std::vector<std::uint32_t> jobs;
  std::vector<std::pair<Time, std::uint32_t>> added;
  for (const auto& entry : fs::directory_iterator(jobs_)) {
    const std::string name = entry.path().filename();
    if (name.find_first_not_of("0123456789") != std::string::npos) continue;
    const auto job = jobs.emplace_back(static_cast<std::uint32_t>(std::strtoul(name.c_str(), nullptr, 10)));
    if (std::error_code gone; !std::ranges::binary_search(known_, job))
      added.emplace_back(entry.last_write_time(gone), job);
  }
  std::ranges::sort(added, std::greater());
  added.resize(std::min(added.size(), first ? read_at_start : most_watched));
  for (const auto& [written, job] : added) watched_.try_emplace(job);
  std::ranges::sort(jobs);
  known_ = std::move(jobs);
}

void RecordWatch::read_new_records(std::uint32_t job, Folder& folder, std::vector<Record>& records) const {
  const fs::path path = jobs_ / std::to_string(job);
  if (!has_changed(path, folder.written)) return;
  folder.active = Time::clock::now();
  for (const fs::path& file : entries_of(path)) {
    const fs::path name = file.filename();
    if (file.extension() != ".json" || (!folder.read.insert(name).second && !folder.postmortems.contains(name)))
      continue;
    try {
      const std::string text = read_file(file);
      Record record = decode_record(text);
      const std::size_t hash = std::hash<std::string>()(text);
      if (record.stage == Stage::postmortem && std::exchange(folder.postmortems[name], hash) == hash) continue;
      records.push_back(std::move(record));
    } catch (const std::exception& error) {
      std::fprintf(stderr, "sanity-check: %s is left out: %s\n", file.c_str(), printable(error.what(), 200).c_str());
    }
  }
}

std::vector<Record> RecordWatch::news(const std::set<std::uint32_t>& running) {
  find_new_jobs();
  // A long job's epilog is still to come when its last step has ended.
  for (const std::uint32_t job : running) watched_[job].active = Time::clock::now();
  std::vector<Record> records;
  for (auto& [job, folder] : watched_) read_new_records(job, folder, records);
  while (watched_.size() > most_watched + running.size()) {
    watched_.erase(std::ranges::min_element(watched_, {}, [&](const auto& entry) {
      return std::pair(running.contains(entry.first), entry.second.active);
    }));
  }
  std::ranges::sort(records, {},
                    [](const Record& record) { return std::tuple(record.time, record.job, record.stage); });
  return records;
}

}  // namespace sanity::monitor
