// Refuses at submission what the site could not cut down later without changing the size of the script's job.
#include <algorithm>
#include <cstdio>

#include "prolog/stages.hpp"

namespace sanity::prolog {

int admit(const std::string& request, const std::string& partitions) {
  const Request asked = decode_request(request);
  const Config config = load_site_config();
  Names candidates = split(partitions, ",");
  // Which partition is the default, only the controller knows.
  if (candidates.empty()) {
    candidates = {""};
    for (const Partition& partition : config.partitions) candidates.push_back(partition.name);
  }
  int most = 0;
  for (const std::string& partition : candidates)
    most = std::max(most, make_plan(config, asked, partition, 0).usable_spares);
  if (most == asked.spares) return 0;
  std::fprintf(stderr, "sbatch: error: --sanity-check-spares: the site allows at most %d.\n", most);
  return halt_status;
}

}  // namespace sanity::prolog
