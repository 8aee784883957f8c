#include <algorithm>
#include <array>

#include "kernels/summands.hpp"
#include "probes/communication/allreduce.hpp"
#include "probes/cuda/communicators.hpp"

namespace sanity {
namespace {

using kernels::Mismatches;

// With the next all-reduce already queued, the ranks set out together however late their hosts are.
constexpr int queue = 3;

// What one GPU holds.
struct Rank {
  struct Marks {
    Mark begun;
    Mark reduced;
    Mark verified;
  };

  Rank(const Gpu& owner, std::size_t elements) : gpu(owner), values(allocate_on_device<float>(elements)) {}

  const Gpu& gpu;
  PinnedMemory<Mismatches> reported = allocate_pinned<Mismatches>(queue);
  DeviceMemory<Mismatches> found = allocate_on_device<Mismatches>(1);
  DeviceMemory<float> values;
  std::array<Marks, queue> marks;
};

class NcclReducer : public Reducer {
 public:
  NcclReducer(const Probe& probe, Communicators& nccl) : probe_(probe), nccl_(nccl) {}

  AllreducePlan plan() const override {
    return {.ranks = nccl_.ranks(),
            .local_ranks = static_cast<int>(nccl_.gpus().size()),
            .default_bytes = 64 << 20,
            .default_iterations = 5,
            .queue = queue};
  }

  void allocate(std::size_t elements) override {
    nccl_.open(probe_);
    probe_.on_device("allocation");
    elements_ = elements;
    for (const Gpu& gpu : nccl_.gpus()) {
      gpu.make_current();
      ranks_.emplace_back(gpu, elements);
      // Loading a kernel on its first use waits for the device, which can deadlock once NCCL's kernels are running.
      fill(ranks_.back(), patterns::Summands(1, 0));
      compare(ranks_.back(), patterns::Summands(1, 0), 0);
      require(cudaStreamSynchronize(gpu.stream()), "allocation");
    }
  }

  std::string connect() override { return nccl_.connect(probe_); }

  void start(const patterns::Summands& summands, std::span<const Sabotage> sabotage) override {
    const std::size_t slot = started_++ % queue;
    for (const Rank& rank : ranks_) {
      rank.gpu.make_current();
      fill(rank, summands);
      rank.marks.at(slot).begun.record(rank.gpu.stream());
      rank.gpu.stall(sabotage[rank.gpu.position()]);
    }
    nccl_.launch([&](const Gpu& gpu, ncclComm_t communicator) {
      float* values = ranks_[gpu.position()].values.get();
      return ncclAllReduce(values, values, elements_, ncclFloat, ncclSum, communicator, gpu.stream());
    });
    for (const Rank& rank : ranks_) {
      rank.gpu.make_current();
      rank.marks.at(slot).reduced.record(rank.gpu.stream());
      rank.gpu.corrupt(sabotage[rank.gpu.position()], rank.values.get(), elements_, 32);
      compare(rank, summands, slot);
    }
  }

  Reduction finish() override {
    const std::size_t slot = finished_++ % queue;
    Reduction reduction;
    for (const Rank& rank : ranks_) {
      const auto& [begun, reduced, verified] = rank.marks.at(slot);
      nccl_.wait(verified);
      reduction.seconds = std::max(reduction.seconds, reduced.seconds_since(begun));
      const Mismatches& found = rank.reported.get()[slot];
      if (found.compared != elements_) {
        throw ProbeFailure(Outcome::wrong, rank.gpu.device().label + " did not compare the whole result");
      }
      if (found.count > 0 && reduction.wrong_elements == 0) {
        reduction = {reduction.seconds, found.count, found.first, rank.gpu.device().label};
      }
    }
    return reduction;
  }

 private:
  void fill(const Rank& rank, const patterns::Summands& summands) const {
    require(kernels::fill_shares(rank.values.get(), elements_, summands, nccl_.rank_of(rank.gpu), rank.gpu.stream()),
            "the filling of inputs");
  }

  void compare(const Rank& rank, const patterns::Summands& summands, std::size_t slot) const {
    cudaStream_t stream = rank.gpu.stream();
    Mismatches* reported = rank.reported.get() + slot;
    *reported = {};
    require(kernels::compare_sums(rank.values.get(), elements_, summands, rank.found.get(), stream), "verifying");
    require(cudaMemcpyAsync(reported, rank.found.get(), sizeof(Mismatches), cudaMemcpyDeviceToHost, stream),
            "verifying");
    rank.marks.at(slot).verified.record(stream);
  }

  const Probe& probe_;
  Communicators& nccl_;
  std::size_t elements_ = 0;
  std::vector<Rank> ranks_;
  std::size_t started_ = 0;
  std::size_t finished_ = 0;
};

}  // namespace

void check_allreduce_on_gpus(Probe& probe, Group& group, Communicators& communicators) {
  NcclReducer reducer(probe, communicators);
  check_allreduce(probe, group, reducer);
}

}  // namespace sanity
