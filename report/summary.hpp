// Findings as text. Every line is printable, whoever wrote the findings.
#pragma once

#include "core/model/finding.hpp"

namespace sanity::report {

// An indented line for each check, and one for each of the worst findings. The length does not grow with the job.
Lines summarize(const Findings& findings);

// An indented line for every finding, in columns.
Lines tabulate(const Findings& findings);

// An indented line for each command that repeats a wrong result. Both of the above end with these.
Lines how_to_reproduce(const Findings& findings);

// "passed", "passed with warnings", "failed" and so on.
std::string_view in_words(Verdict verdict);

}  // namespace sanity::report
