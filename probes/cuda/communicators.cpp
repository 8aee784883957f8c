#include "probes/cuda/communicators.hpp"

#include <future>
#include <numeric>
#include <thread>

#include <fmt/core.h>

namespace sanity {

Communicators::Communicators(Group& group, std::vector<Gpu>& gpus) : group_(group), gpus_(gpus) {
  const auto counts = gather(group, static_cast<int>(gpus.size()));
  ranks_ = std::reduce(counts.begin(), counts.end());
  first_rank_ = std::reduce(counts.begin(), counts.begin() + group.rank());
}

void Communicators::open(const Probe& probe) {
  std::vector<std::future<void>> opening;
  opening.reserve(gpus_.size());
  for (Gpu& gpu : gpus_) opening.push_back(std::async(std::launch::async, &Gpu::open, &gpu, std::cref(probe)));
  for (auto& opened : opening) opened.get();
}

std::string Communicators::connect(const Probe& probe) {
  if (!connected_) {
    probe.on_device("the start of NCCL");
    ncclUniqueId id{};
    prepare_together(group_, [&] {
      if (group_.rank() == 0) require(ncclGetUniqueId(&id), "the start of NCCL");
    });
    id = gather(group_, id).front();

    communicators_.assign(gpus_.size(), nullptr);
    require(ncclGroupStart(), "the start of NCCL");
    for (const Gpu& gpu : gpus_) {
      gpu.make_current();
      require(ncclCommInitRank(&communicators_[gpu.position()], ranks_, id, rank_of(gpu)), "the start of NCCL");
    }
    require(ncclGroupEnd(), "the start of NCCL");
    connected_ = true;
  }
  int version = 0;
  ncclGetVersion(&version);
  return fmt::format("NCCL {}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

void Communicators::launch(const std::function<ncclResult_t(const Gpu&, ncclComm_t)>& call) {
  require(ncclGroupStart(), "a collective");
  for (const Gpu& gpu : gpus_) require(call(gpu, communicators_[gpu.position()]), "a collective");
  require(ncclGroupEnd(), "a collective");
}

void Communicators::wait(const Mark& mark) {
  cudaError_t state = cudaSuccess;
  while ((state = cudaEventQuery(mark.get())) == cudaErrorNotReady) {
    for (ncclComm_t communicator : communicators_) {
      ncclResult_t result = ncclSuccess;
      require(ncclCommGetAsyncError(communicator, &result), "a collective");
      require(result, "a collective");
    }
    // The device keeps the time, and NCCL's proxy threads may need this core.
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
  if (state != cudaSuccess) abort();
  sanity::require(state, "a collective");
}

void Communicators::require(ncclResult_t result, std::string_view doing) {
  if (result == ncclSuccess) return;
  const std::string cause = printable(trim(ncclGetLastError(nullptr)), 120);
  // While NCCL starts, a system error is as likely a full /dev/shm or a limit on locked memory as the network.
  const bool network = result == ncclRemoteError || (result == ncclSystemError && connected_);
  abort();
  if (network)
    throw ProbeFailure(Outcome::device_error, fmt::format("lost a peer or the network in {}: {}", doing, cause));
  fail_in_library(fmt::format("NCCL error {} ({})", static_cast<int>(result), cause), doing);
}

// NCCL's kernels would wait for their peers for good, and freeing any memory would wait for them.
void Communicators::abort() {
  if (!connected_) return;
  connected_ = false;
  ncclGroupStart();
  for (ncclComm_t communicator : communicators_) ncclCommAbort(communicator);
  ncclGroupEnd();
}

}  // namespace sanity
