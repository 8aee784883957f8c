#include "store/job_folder.hpp"

#include <fcntl.h>
#include <syslog.h>

#include "base/descriptor.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "base/system_files.hpp"
#include "core/protocol/messages.hpp"
#include "store/job_records.hpp"
#include "store/json_file.hpp"

namespace sanity::store {
namespace {

constexpr const char* prolog_file = "prolog.json";
constexpr const char* config_file = "sanity-check.conf";
constexpr const char* failure_file = "failures.json";

// An empty file can be made even on a full file system.
void make_mark(const fs::path& file) {
  fs::create_directories(file.parent_path());
  const Descriptor mark(
      checked(open(file.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0644), "cannot make " + file.string()));
}

}  // namespace

void JobFolder::begin() const {
  clear();
  or_log([&] { fs::create_directories(path_); });
}

void JobFolder::clear() const {
  or_log([&] { fs::remove_all(path_); });
}

void JobFolder::retire() const {
  try {
    if (fs::exists(path_ / config_file)) load_site_config();
    clear();
  } catch (const InputError&) {
    for (const fs::path& file : entries_of(path_)) {
      if (!file.filename().string().starts_with(config_file)) or_log([&] { fs::remove(file); });
    }
  }
}

void JobFolder::save(const Record& prolog) const {
  or_log([&] { replace_file(path_ / prolog_file, encode(prolog), false); });
}

std::optional<Record> JobFolder::prolog_record() const {
  try {
    return decode_record(read_file(path_ / prolog_file));
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

void JobFolder::save(const Config& config) const {
  if (!config.file.empty()) or_log([&] { copy_config(config.file, path_ / config_file); });
}

Config JobFolder::config() const {
  try {
    return load_site_config();
  } catch (const InputError& error) {
    const fs::path copy = path_ / config_file;
    if (!fs::exists(copy)) throw;
    syslog(LOG_ERR, "job %u keeps the configuration that it started with: %s", job_, error.what());
    return load_config(copy);
  }
}

void JobFolder::set_refusal(bool refused) const {
  const fs::path file = path_ / refusal_file;
  or_log([&] { refused ? make_mark(file) : void(fs::remove(file)); });
}

void JobFolder::set(Mark mark) const {
  if (job_ < first_unallocated_job) or_log([&] { make_mark(path_ / name_of(mark)); });
}

void JobFolder::note_failure(const TaskFailure& failure) const {
  constexpr std::size_t most = 16;
  if (!exists()) return;
  or_log([&] {
    const FileLock turn(path_ / "failures.lock", 1s);
    std::vector<TaskFailure> known = failures();
    if (known.size() >= most) known.erase(known.begin());
    known.push_back(failure);
    replace_file(path_ / failure_file, dump(known), false);
  });
}

std::vector<TaskFailure> JobFolder::failures() const {
  return read_json_file<std::vector<TaskFailure>>(path_ / failure_file).value_or(std::vector<TaskFailure>());
}

Names JobFolder::silent_nodes() const {
  return split(first_line(path_ / "silent"), ",");
}

void JobFolder::set_silent_nodes(const Names& nodes) const {
  or_log([&] { replace_file(path_ / "silent", join(nodes, ","), false); });
}

bool JobFolder::has_failed_task(const Config& config) const {
  // Release 0.1.0 kept the mark in state_dir, and its jobs may still be running.
  return has(Mark::task_failed) ||
         fs::exists(JobRecords(config.state_dir).folder_of(job_) / name_of(Mark::task_failed));
}

}  // namespace sanity::store
