#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

namespace sanity {

// Creates, examines, renames and removes so many empty files, and counts each operation in `done`. The figures are
// named like create_p99_ms.
std::map<std::string, double> time_metadata(const std::filesystem::path& folder, int files,
                                            std::atomic<std::int64_t>& done);

}  // namespace sanity
