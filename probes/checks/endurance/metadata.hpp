// Creates, examines, renames and removes so many empty files, and counts each operation in `done`. The figures are
// named like create_p99_ms.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <string>

#include "probes/checks/endurance/own_folder.hpp"

namespace sanity::probes {

std::map<std::string, double> time_metadata(const OwnFolder& folder, int files, std::atomic<std::int64_t>& done);

}  // namespace sanity::probes
