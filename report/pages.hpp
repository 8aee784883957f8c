// Reports as HTML files that need nothing else. web/certificate*.js draw them.
#pragma once

#include <string>
#include <string_view>

#include "report/array_report.hpp"
#include "report/job_report.hpp"

namespace sanity::report {

// `json` holds a "certificate", and for a comparison also the "earlier" one and the "comparison".
std::string certificate_page(std::string_view json);

// `name` is the job's, or empty if Slurm has forgotten it.
std::string job_page(const JobReport& report, const std::string& name);
std::string array_page(const ArrayReport& report, const std::string& name);

// On standard output. A terminal has no use for it, and is told of a new file STEM.html instead. Throws
// std::system_error.
void print_page(std::string_view page, const std::string& stem);

}  // namespace sanity::report
