// The jobs whose results are in doubt, since they ran on a device that has now given a wrong one.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sanity::inline core {

struct ExposedJob {
  std::uint32_t job = 0;
  std::string user;
  std::int64_t time = 0;  // of its start

  bool operator==(const ExposedJob&) const = default;
};

struct Exposure {
  std::string node;
  std::string label;
  std::string device;  // its identity
  bool on_gpu = false;
  std::string check;
  std::string test;              // as Measurement::failed_test
  std::int64_t last_passed = 0;  // 0 if no pass is on file
  std::vector<ExposedJob> jobs;  // the latest first
  bool cut_short = false;        // earlier jobs are left out, or no longer on file
};

using Exposures = std::vector<Exposure>;

// "3 jobs ran on gpu2 since it last passed gemm (fp16)"
std::string in_one_line(const Exposure& exposure);

}  // namespace sanity::inline core
