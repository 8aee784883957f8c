#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/model/record.hpp"

// What the stages of one try of a job hand to each other on a node. It is kept in memory, under /run, from the prolog
// to the epilog, so that neither a full or hanging state_dir nor a configuration saved meanwhile blinds a later stage.
// Root writes it, and a failure to do so is only logged.
namespace sanity::store {

void clear_job_folder(std::uint32_t job);
// The same, at the end of a try. While the site's configuration is broken, the job's copy stays for the notifier and
// the archivist, which may not have read it yet.
void retire_job_folder(std::uint32_t job);

void save_prolog_record(const Record& record);
// Of the try that is running.
std::optional<Record> saved_prolog_record(std::uint32_t job);

void save_job_config(std::uint32_t job, const Config& config);
// The site's configuration; if that has been broken since the job's prolog, the one that the prolog had.
Config load_job_config(std::uint32_t job);

// While this is set, the plugin starts none of the job's tasks on this node, whatever has become of Slurm or of us.
void set_refusal(std::uint32_t job, bool refused);

// A task or the script failed on this node. An Epilog is not told, and may not ask the controller.
void note_failed_task(std::uint32_t job);
bool has_failed_task(const Config& config, std::uint32_t job);

}  // namespace sanity::store
