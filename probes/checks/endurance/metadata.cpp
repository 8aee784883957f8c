#include "probes/checks/endurance/metadata.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <vector>

#include <fmt/format.h>

namespace sanity::probes {
namespace {

struct MetadataOperation {
  std::string_view name;
  int (*apply)(int folder, const std::string& file);
};

constexpr auto metadata_operations = std::to_array<MetadataOperation>({
    {"create",
     [](int folder, const std::string& file) {
       const int fd = openat(folder, file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
       return fd < 0 ? fd : close(fd);
     }},
    // A network file system would otherwise answer from its client's cache.
    {"stat",
     [](int folder, const std::string& file) {
       struct statx status{};
       return statx(folder, file.c_str(), AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &status);
     }},
    {"rename",
     [](int folder, const std::string& file) {
       return renameat(folder, file.c_str(), folder, (file + ".done").c_str());
     }},
    {"remove", [](int folder, const std::string& file) { return unlinkat(folder, (file + ".done").c_str(), 0); }},
});

}  // namespace

std::map<std::string, double> time_metadata(const OwnFolder& folder, int files, std::atomic<std::int64_t>& done) {
  std::map<std::string, double> figures;
  for (const auto& [name, apply] : metadata_operations) {
    std::vector<double> milliseconds;
    for (int number = 0; number < files; ++number, ++done) {
      const std::string file = std::to_string(number);
      const auto begin = std::chrono::steady_clock::now();
      if (apply(folder.fd(), file) != 0) {
        throw std::system_error(errno, std::generic_category(),
                                fmt::format("cannot {} a file in {}", name, folder.path().string()));
      }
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

}  // namespace sanity::probes
