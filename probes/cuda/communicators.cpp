#include "probes/cuda/communicators.hpp"

#include <future>
#include <set>
#include <thread>

#include <fmt/core.h>

#include "probes/nvml/conditions.hpp"

namespace sanity {

Communicators::Communicators(Group& team, std::vector<Gpu>& gpus) : gpus_(gpus), counts_(team.size()) {
  counts_[team.rank()] = static_cast<int>(gpus.size());
  counts_ = greatest_of_each(team, counts_);
}

int Communicators::first_rank(const Group& party, int node) const {
  int before = 0;
  for (int earlier = 0; earlier < node; ++earlier) before += gpus_of(party, earlier);
  return before;
}

void Communicators::open(const Probe& probe) {
  std::vector<std::future<void>> opening;
  opening.reserve(gpus_.size());
  for (Gpu& gpu : gpus_) opening.push_back(std::async(std::launch::async, &Gpu::open, &gpu, std::cref(probe)));
  for (auto& opened : opening) opened.get();
}

void Communicators::note_conditions(Probe& probe) const {
  std::set<std::string> limits;
  for (const Gpu& gpu : gpus_) {
    probe.result.shared = probe.result.shared || (!probe.order().take_turns && gpu.has_company());
    for (const std::string& limit : nvml::read_limits(gpu.device().bus_id)) limits.insert(limit);
  }
  probe.result.limits = join(limits);
}

void Communicators::connect(const Probe& probe, Group& party, int lanes) {
  const std::string doing = "the start of NCCL" + (party.size() == 2 ? " with " + party.name(party.around(1)) : "");
  while (std::ssize(made_[party.members()]) < lanes) {
    probe.on_device_at_length(doing);
    starting_ = true;
    ncclUniqueId id{};
    try {
      prepare_together(party, [&] {
        if (party.rank() == 0) require(ncclGetUniqueId(&id), doing);
      });
    } catch (const AgreedFailure& failure) {
      // The rest of the team knows nothing of it.
      throw ProbeFailure(failure.outcome, failure.what());
    }
    id = broadcast(party, 0, id);

    std::vector<ncclComm_t> fresh(gpus_.size());
    launch(doing, [&] {
      for (const Gpu& gpu : gpus_) {
        gpu.make_current();
        require(ncclCommInitRank(&fresh[gpu.position()], ranks(party), id,
                                 first_rank(party, party.rank()) + gpu.position()),
                doing);
      }
    });
    made_[party.members()].push_back(fresh);
    starting_ = false;
  }
}

void Communicators::launch(std::string_view doing, const std::function<void()>& calls) {
  require(ncclGroupStart(), doing);
  calls();
  require(ncclGroupEnd(), doing);
}

void Communicators::wait(const Mark& mark, std::string_view doing) {
  const std::vector<ncclComm_t> communicators = all();
  cudaError_t state = cudaSuccess;
  while ((state = cudaEventQuery(mark.get())) == cudaErrorNotReady) {
    for (ncclComm_t communicator : communicators) {
      ncclResult_t result = ncclSuccess;
      require(ncclCommGetAsyncError(communicator, &result), doing);
      require(result, doing);
    }
    // The device keeps the time, and NCCL's proxy threads may need this core.
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
  if (state != cudaSuccess) abort();
  sanity::require(state, doing);
}

void Communicators::require(ncclResult_t result, std::string_view doing) {
  if (result == ncclSuccess) return;
  const std::string cause = printable(trim(ncclGetLastError(nullptr)), 120);
  // While NCCL starts, a system error is as likely a full /dev/shm or a limit on locked memory as the network.
  const bool network = result == ncclRemoteError || (result == ncclSystemError && !starting_);
  abort();
  if (network)
    throw ProbeFailure(Outcome::device_error, fmt::format("lost a peer or the network in {}: {}", doing, cause));
  fail_in_library(fmt::format("NCCL error {} ({})", static_cast<int>(result), cause), doing);
}

std::vector<ncclComm_t> Communicators::all() const {
  std::vector<ncclComm_t> found;
  for (const auto& [party, lanes] : made_) {
    for (const auto& lane : lanes) found.insert(found.end(), lane.begin(), lane.end());
  }
  return found;
}

// NCCL's kernels would wait for their peers for good, and freeing any memory would wait for them.
void Communicators::abort() {
  ncclGroupStart();
  for (ncclComm_t communicator : all()) ncclCommAbort(communicator);
  ncclGroupEnd();
  made_.clear();
}

}  // namespace sanity
