#include "core/model/exposure.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace sanity::inline core {

std::string in_one_line(const Exposure& exposure) {
  const std::string test = exposure.check + (exposure.test.empty() ? "" : " (" + exposure.test + ")");
  return fmt::format("{}{} ran on {}{} {}", exposure.cut_short ? "at least " : "", counted(exposure.jobs.size(), "job"),
                     exposure.label, exposure.last_passed > 0 ? " since it last passed" : ", with no pass on file of",
                     test);
}

}  // namespace sanity::inline core
