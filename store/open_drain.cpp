#include "store/open_drain.hpp"

#include <sys/stat.h>

#include "base/system_files.hpp"
#include "store/incidents.hpp"
#include "store/outbox.hpp"

namespace sanity::store {

std::optional<std::int64_t> open_drain_time(const Config& config, const std::string& node, std::int64_t before) {
  std::int64_t drained = 0;
  std::int64_t resumed = 0;
  // In the order in which a file travels, so that none is missed on its way.
  for (const fs::path& root : {Outbox(config).folder(), config.shared_dir}) {
    for (const fs::path& file : entries_of(node_folder(root, node))) {
      const auto words = split(file.filename().string(), ".");
      if (words.size() < 3 || file.extension() != ".json") continue;
      const std::int64_t time = std::strtoll(words[0].c_str(), nullptr, 10);
      if (words[1] == name_of(IncidentKind::resumed)) resumed = std::max(resumed, time);
      if (words[1] != name_of(IncidentKind::drained) || time >= before || time <= drained) continue;
      // An incident has the time at which its stage began. It is filed once the node has been drained.
      if (struct stat status{}; stat(file.c_str(), &status) == 0 && status.st_mtime < before) drained = time;
    }
  }
  return drained > resumed ? std::optional(drained) : std::nullopt;
}

}  // namespace sanity::store
