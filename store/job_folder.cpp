#include "store/job_folder.hpp"

#include <fcntl.h>
#include <syslog.h>

#include "base/descriptor.hpp"
#include "base/files.hpp"
#include "core/protocol/plugin.hpp"
#include "store/job_records.hpp"

namespace sanity::store {
namespace {

namespace fs = std::filesystem;

constexpr const char* prolog_file = "prolog.json";
constexpr const char* config_file = "sanity-check.conf";
constexpr const char* failed_task_file = "task-failed";

void or_log(const auto& work) {
  try {
    work();
  } catch (const std::runtime_error& error) {
    syslog(LOG_ERR, "%s", error.what());
  }
}

// An empty file can be made even on a full file system.
void make_mark(const fs::path& file) {
  fs::create_directories(file.parent_path());
  const Descriptor mark(
      checked(open(file.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0644), "cannot make " + file.string()));
}

}  // namespace

void clear_job_folder(std::uint32_t job) {
  or_log([&] { fs::remove_all(job_folder(job)); });
}

void retire_job_folder(std::uint32_t job) {
  try {
    if (fs::exists(job_folder(job) / config_file)) load_site_config();
    clear_job_folder(job);
  } catch (const InputError&) {
    for (const char* name : {prolog_file, failed_task_file}) or_log([&] { fs::remove(job_folder(job) / name); });
    set_refusal(job, false);
  }
}

void save_prolog_record(const Record& record) {
  or_log([&] { replace_file(job_folder(record.job) / prolog_file, encode(record)); });
}

std::optional<Record> saved_prolog_record(std::uint32_t job) {
  try {
    return decode_record(read_file(job_folder(job) / prolog_file));
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

void save_job_config(std::uint32_t job, const Config& config) {
  if (!config.file.empty()) or_log([&] { copy_config(config.file, job_folder(job) / config_file); });
}

Config load_job_config(std::uint32_t job) {
  try {
    return load_site_config();
  } catch (const InputError& error) {
    const fs::path copy = job_folder(job) / config_file;
    if (!fs::exists(copy)) throw;
    syslog(LOG_ERR, "job %u keeps the configuration that it started with: %s", job, error.what());
    return load_config(copy);
  }
}

void set_refusal(std::uint32_t job, bool refused) {
  const fs::path file = job_folder(job) / refusal_file;
  or_log([&] { refused ? make_mark(file) : void(fs::remove(file)); });
}

void note_failed_task(std::uint32_t job) {
  if (job < first_unallocated_job) or_log([&] { make_mark(job_folder(job) / failed_task_file); });
}

bool has_failed_task(const Config& config, std::uint32_t job) {
  // Release 0.1.0 kept the mark in state_dir, and its jobs may still be running.
  return fs::exists(job_folder(job) / failed_task_file) ||
         fs::exists(JobRecords(config.state_dir).folder_of(job) / failed_task_file);
}

}  // namespace sanity::store
