#include "probes/transport/mpi_wire.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>

#include <fmt/format.h>

#include "base/process.hpp"
#include "probes/transport/mpi/bridge.h"
#include "probes/workers/failure.hpp"

namespace sanity::probes {
namespace {

template <typename Function>
Function* from_bridge(const char* name) {
  // Open MPI's own plugins look for its symbols in the global scope.
  void* library = dlopen(mpi_bridge().c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* symbol = library != nullptr ? dlsym(library, name) : nullptr;
  if (symbol == nullptr) throw std::runtime_error(fmt::format("cannot load MPI: {}", dlerror()));
  return reinterpret_cast<Function*>(symbol);
}

#define SANITY_MPI(function) from_bridge<decltype(function)>(#function)

struct Bridge {
  decltype(sanity_mpi_join)* join = SANITY_MPI(sanity_mpi_join);
  decltype(sanity_mpi_leave)* leave = SANITY_MPI(sanity_mpi_leave);
  decltype(sanity_mpi_send)* send = SANITY_MPI(sanity_mpi_send);
  decltype(sanity_mpi_receive)* receive = SANITY_MPI(sanity_mpi_receive);
  decltype(sanity_mpi_test)* test = SANITY_MPI(sanity_mpi_test);
  decltype(sanity_mpi_explain)* explain = SANITY_MPI(sanity_mpi_explain);
};

class MpiWire : public Wire {
 public:
  explicit MpiWire(const Team& team) : team_(team) {
    int size = 0;
    if (mpi_.join(&rank_, &size) != 0) throw std::runtime_error("MPI did not start");
    // Under a launcher that MPI does not understand, each process becomes a world of its own, and would test nothing.
    if (size != team.size) {
      mpi_.leave();
      throw std::runtime_error(fmt::format("MPI joined {} of {} nodes; check srun's --mpi type", size, team.size));
    }
  }

  int rank() const override { return rank_; }
  std::string_view name() const override { return "MPI"; }

  void exchange(std::vector<Transfer> transfers, const Waiting& waiting) override {
    constexpr std::size_t most = 1U << 30U;  // MPI counts in an int
    std::vector<int> requests;
    std::vector<int> peers;
    for (auto& [peer, bytes, outgoing, lane] : transfers) {
      while (!bytes.empty()) {
        const int count = static_cast<int>(std::min(bytes.size(), most));
        int* request = &requests.emplace_back();
        require(outgoing ? mpi_.send(bytes.data(), count, peer, lane, request)
                         : mpi_.receive(bytes.data(), count, peer, lane, request),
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

  void close() override { mpi_.leave(); }

 private:
  // MPI_Wait would spin for good, on a core that NCCL's proxy or a rail's worker may need.
  void complete(int request, int peer) const {
    const auto tired = std::chrono::steady_clock::now() + 2ms;
    for (int done = 0;;) {
      require(mpi_.test(request, &done), peer);
      if (done != 0) return;
      if (std::chrono::steady_clock::now() > tired) std::this_thread::sleep_for(20us);
    }
  }

  void require(int status, int peer) const {
    if (status == 0) return;
    std::array<char, 256> text{};
    int out_of_memory = 0;
    mpi_.explain(status, text.data(), text.size(), &out_of_memory);
    if (out_of_memory != 0) throw std::runtime_error(text.data());
    throw ProbeFailure(Outcome::device_error, fmt::format("lost {}: {}", member_name(team_, peer), text.data()));
  }

  const Bridge mpi_;
  const Team& team_;
  int rank_ = 0;
};

}  // namespace

std::unique_ptr<Wire> join_mpi_world(const Team& team) {
  return std::make_unique<MpiWire>(team);
}

}  // namespace sanity::probes
