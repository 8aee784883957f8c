// The watch of a job in words: for `sanity-check watch`, and for the job's own output.
#pragma once

#include "core/watch/job_status.hpp"
#include "core/watch/watch_news.hpp"

namespace sanity::report {

// Who or what is at the root of the wait: "rank 2 (n3, pid 4711) is stopped, by a signal or a debugger"
std::string describe_hang(const JobStatus& status);
// The same, or whatever else matters most.
std::string watch_headline(const JobStatus& status);
// What is not watched, and why that may be.
Lines watch_notes(const JobStatus& status);

Lines watch_text(std::uint32_t job, const JobStatus& status);
Lines news_lines(std::uint32_t job, WatchNews news, const JobStatus& status);
// The next line is that of whoever ends the try, or may not.
Lines ending_lines(const JobStatus& status);

}  // namespace sanity::report
