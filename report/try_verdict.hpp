// What a try met while it ran, and the verdict on it, from the records that follow the start of its script.
#pragma once

#include "report/job_report.hpp"

namespace sanity::report {

// An epilog's record or a daemon's. Those of the epilogs must come first.
void add_afterwards(Try& attempt, const Record& record);
void add_postmortem(Try& attempt, const Record& record);
// One that root gave. The greater cause stands.
void add_verdict(Try& attempt, const JobVerdict& verdict);
// Once all is added. Where root gave no verdict, it makes one of what the try met.
void settle_verdict(Try& attempt);

}  // namespace sanity::report
