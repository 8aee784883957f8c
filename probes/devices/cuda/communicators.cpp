#include "probes/devices/cuda/communicators.hpp"

#include <future>
#include <set>
#include <thread>

#include <fmt/format.h>

#include "probes/devices/cuda/nvlink_services.hpp"
#include "probes/devices/nvml/conditions.hpp"
#include "probes/workers/grace.hpp"

namespace sanity::probes {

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
    probe.result.shared = probe.result.shared || gpu.has_other_processes();
    for (const std::string& limit : nvml::read_limits(gpu.device().bus_id)) limits.insert(limit);
  }
  probe.result.limits = join(limits);
}

void Communicators::connect(const Probe& probe, Group& party, int lanes) {
  const std::string doing = "the start of NCCL" + (party.size() == 2 ? " with " + party.name(party.around(1)) : "");
  while (std::ssize(made_[party.members()]) < lanes) {
    probe.on_device_at_length(doing);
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
    const auto join = [&] {
      for (const Gpu& gpu : gpus_) {
        gpu.make_current();
        const int rank = first_rank(party, party.rank()) + gpu.position();
        require(ncclCommInitRank(&fresh[gpu.position()], ranks(party), id, rank), doing);
      }
    };
    set_up(probe, party, doing, [&] { launch(doing, join); });
    made_[party.members()].push_back(fresh);
  }
}

std::vector<ncclComm_t> Communicators::split(const Probe& probe, const Group& party,
                                             const std::function<int(int rank)>& colour_of) {
  const std::string doing = "the start of NCCL";
  std::vector<ncclComm_t> fresh(gpus_.size());
  const auto divide = [&] {
    for (const Gpu& gpu : gpus_) {
      gpu.make_current();
      const int rank = first_rank(party, party.rank()) + gpu.position();
      require(ncclCommSplit(of(party, 0, gpu), colour_of(rank), rank, &fresh[gpu.position()], nullptr), doing);
    }
  };
  set_up(probe, party, doing, [&] { launch(doing, divide); });
  split_.insert(split_.end(), fresh.begin(), fresh.end());
  return fresh;
}

void Communicators::set_up(const Probe& probe, const Group& party, const std::string& doing,
                           const std::function<void()>& calls) {
  try {
    const Grace grace(probe, doing, nccl_start_allowance(ranks(party)));
    calls();
  } catch (const ProbeFailure& failure) {
    if (failure.outcome == Outcome::checker_error) require_nvlink_services(gpus_);
    throw;
  }
}

void Communicators::launch(std::string_view doing, const std::function<void()>& calls) {
  require(ncclGroupStart(), doing);
  calls();
  require(ncclGroupEnd(), doing);
}

void Communicators::wait(const Mark& mark, std::string_view doing) {
  try {
    // The device keeps the time, and NCCL's proxy threads may need this core.
    while (!has_reached(mark, doing)) std::this_thread::sleep_for(std::chrono::microseconds(50));
  } catch (const ProbeFailure&) {
    abort();
    throw;
  }
}

bool Communicators::has_reached(const Mark& mark, std::string_view doing) const {
  const cudaError_t state = cudaEventQuery(mark.get());
  if (state != cudaErrorNotReady) {
    sanity::probes::require(state, doing);
    return true;
  }
  for (ncclComm_t communicator : all()) {
    ncclResult_t result = ncclSuccess;
    verify(ncclCommGetAsyncError(communicator, &result), doing);
    verify(result, doing, NcclPhase::transfer);
  }
  return false;
}

void Communicators::require(ncclResult_t result, std::string_view doing) {
  try {
    verify(result, doing);
  } catch (const ProbeFailure&) {
    abort();
    throw;
  }
}

void Communicators::verify(ncclResult_t result, std::string_view doing, NcclPhase phase) {
  if (result == ncclSuccess) return;
  const std::string cause = printable(trim(ncclGetLastError(nullptr)), 120);
  if (blames_network(result, phase))
    throw ProbeFailure(Outcome::device_error, fmt::format("lost a peer or the network in {}: {}", doing, cause));
  fail_in_library(fmt::format("NCCL error {} ({})", static_cast<int>(result), cause), doing);
}

std::vector<ncclComm_t> Communicators::all() const {
  std::vector<ncclComm_t> found = split_;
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
  split_.clear();
}

}  // namespace sanity::probes
