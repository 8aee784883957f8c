#include "probes/transport/mpi_wire.hpp"

#include <mpi.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>

#include <fmt/core.h>

#include "probes/workers/failure.hpp"

namespace sanity::probes {
namespace {

class MpiWire : public Wire {
 public:
  explicit MpiWire(const Team& team) : team_(team) {
    int provided = 0;
    if (MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided) != MPI_SUCCESS) {
      throw std::runtime_error("MPI did not start");
    }
    int size = 0;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    // Under a launcher that MPI does not understand, each process becomes a world of its own, and would test nothing.
    if (size != team.size) {
      MPI_Finalize();
      throw std::runtime_error(fmt::format("MPI joined {} of {} nodes; check srun's --mpi type", size, team.size));
    }
  }

  int rank() const override { return rank_; }
  std::string_view name() const override { return "MPI"; }

  void exchange(std::vector<Transfer> transfers, const Waiting& waiting) override {
    constexpr std::size_t most = 1U << 30U;  // MPI counts in an int
    std::vector<MPI_Request> requests;
    std::vector<int> peers;
    for (auto& [peer, bytes, outgoing, lane] : transfers) {
      while (!bytes.empty()) {
        const int count = static_cast<int>(std::min(bytes.size(), most));
        MPI_Request* request = &requests.emplace_back();
        require(outgoing ? MPI_Isend(bytes.data(), count, MPI_BYTE, peer, lane, MPI_COMM_WORLD, request)
                         : MPI_Irecv(bytes.data(), count, MPI_BYTE, peer, lane, MPI_COMM_WORLD, request),
                peer);
        peers.push_back(peer);
        bytes = bytes.subspan(count);
      }
    }
    for (std::size_t index = 0; index < requests.size(); ++index) {
      if (waiting) waiting(peers[index]);
      complete(requests[index], peers[index]);
    }
  }

  void close() override { MPI_Finalize(); }

 private:
  // MPI_Wait would spin for good, on a core that NCCL's proxy or a rail's worker may need.
  void complete(MPI_Request& request, int peer) const {
    const auto tired = std::chrono::steady_clock::now() + 2ms;
    for (int done = 0;;) {
      require(MPI_Test(&request, &done, MPI_STATUS_IGNORE), peer);
      if (done != 0) return;
      if (std::chrono::steady_clock::now() > tired) std::this_thread::sleep_for(20us);
    }
  }

  void require(int status, int peer) const {
    if (status == MPI_SUCCESS) return;
    std::array<char, MPI_MAX_ERROR_STRING> text{};
    int length = 0;
    int kind = MPI_ERR_UNKNOWN;
    MPI_Error_string(status, text.data(), &length);
    MPI_Error_class(status, &kind);
    if (kind == MPI_ERR_NO_MEM) throw std::runtime_error(text.data());
    throw ProbeFailure(Outcome::device_error, fmt::format("lost {}: {}", member_name(team_, peer), text.data()));
  }

  const Team& team_;
  int rank_ = 0;
};

}  // namespace

std::unique_ptr<Wire> join_mpi_world(const Team& team) {
  return std::make_unique<MpiWire>(team);
}

}  // namespace sanity::probes
