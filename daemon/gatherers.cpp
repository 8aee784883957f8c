#include "daemon/gatherers.hpp"

#include <unistd.h>

#include "daemon/service.hpp"
#include "store/job_folder.hpp"

namespace sanity::daemon {

void Gatherers::keep(const Config& config, const std::vector<store::RunningJob>& jobs, Clock::time_point now) {
  std::erase_if(gatherers_, [&](const auto& entry) {
    return std::ranges::count(jobs, entry.first,
                              [](const store::RunningJob& job) { return std::pair(job.id, job.restart); }) == 0;
  });
  for (const store::RunningJob& job : jobs) {
    const store::JobFolder folder(job.id, config.run_dir);
    if (!folder.has(store::Mark::watched)) continue;
    const auto [entry, is_new] = gatherers_.try_emplace({job.id, job.restart});
    Gatherer& own = entry->second;
    if (is_new) own.is_first_node = job.nodes().at(0) == job.node;
    if (const auto status = own.process ? own.process->wait_for(0ms) : std::nullopt) {
      own.is_needed = *status != W_EXITCODE(not_needed_status, 0);
      own.process.reset();
    }
    const bool may_be_ours = own.is_first_node || folder.has(store::Mark::batch_host);
    if (own.process || !own.is_needed || !may_be_ours || !own.starts.allows(now)) continue;
    own.process = std::make_unique<Process>(
        with_our_log(on_node(job.node, {"daemon-gather", std::to_string(job.id)}, Lifetime::ours)));
  }
}

}  // namespace sanity::daemon
