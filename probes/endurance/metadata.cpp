#include "probes/endurance/metadata.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <vector>

#include <fmt/core.h>

namespace sanity {
namespace {

struct MetadataOperation {
  std::string_view name;
  int (*apply)(const std::string& file);
};

constexpr auto metadata_operations = std::to_array<MetadataOperation>({
    {"create",
     [](const std::string& file) {
       const int fd = open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
       return fd < 0 ? fd : close(fd);
     }},
    // A network file system would otherwise answer from its client's cache.
    {"stat",
     [](const std::string& file) {
       struct statx status{};
       return statx(AT_FDCWD, file.c_str(), AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &status);
     }},
    {"rename", [](const std::string& file) { return rename(file.c_str(), (file + ".done").c_str()); }},
    {"remove", [](const std::string& file) { return unlink((file + ".done").c_str()); }},
});

}  // namespace

std::map<std::string, double> time_metadata(const std::filesystem::path& folder, int files,
                                            std::atomic<std::int64_t>& done) {
  std::map<std::string, double> figures;
  for (const auto& [name, apply] : metadata_operations) {
    std::vector<double> milliseconds;
    for (int number = 0; number < files; ++number, ++done) {
      const std::string file = folder / std::to_string(number);
      const auto begin = std::chrono::steady_clock::now();
      if (apply(file) != 0)
        throw std::system_error(errno, std::generic_category(), fmt::format("cannot {} {}", name, file));
      milliseconds.push_back(
          std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - begin).count());
    }
    std::ranges::sort(milliseconds);
    for (const int percent : {50, 95, 99}) {
      figures[fmt::format("{}_p{}_ms", name, percent)] = milliseconds.at((files * percent + 99) / 100 - 1);
    }
  }
  return figures;
}

}  // namespace sanity
