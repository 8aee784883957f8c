#include "probes/team/mpi_group.hpp"

#include <mpi.h>

#include <algorithm>
#include <array>

#include <fmt/core.h>

namespace sanity {
namespace {

void require(int status, std::string_view call) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  int kind = MPI_ERR_UNKNOWN;
  MPI_Error_string(status, text.data(), &length);
  MPI_Error_class(status, &kind);
  throw ProbeFailure(kind == MPI_ERR_NO_MEM ? Outcome::checker_error : Outcome::device_error,
                     fmt::format("{}: {}", call, text.data()));
}

class MpiGroup : public Group {
 public:
  explicit MpiGroup(int expected_size) {
    int provided = 0;
    if (MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided) != MPI_SUCCESS) {
      throw std::runtime_error("MPI did not start");
    }
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
    // Under a launcher that MPI does not understand, each process becomes a world of its own, and would test nothing.
    if (size_ != expected_size) {
      MPI_Finalize();
      throw std::runtime_error(fmt::format("MPI joined {} of {} nodes; check srun's --mpi type", size_, expected_size));
    }
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  std::string_view transport() const override { return "MPI"; }

  void allgather(std::span<std::byte> all) override {
    const int each = static_cast<int>(all.size() / size_);
    require(MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, all.data(), each, MPI_BYTE, MPI_COMM_WORLD), "MPI_Allgather");
  }

  void allreduce(std::span<float> values) override {
    constexpr std::size_t most = 1U << 28U;  // MPI counts in an int
    while (!values.empty()) {
      const std::size_t count = std::min(values.size(), most);
      require(MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(count), MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD),
              "MPI_Allreduce");
      values = values.subspan(count);
    }
  }

  void leave() override {
    require(MPI_Barrier(MPI_COMM_WORLD), "MPI_Barrier");
    MPI_Finalize();
  }

 private:
  int rank_ = 0;
  int size_ = 0;
};

}  // namespace

std::unique_ptr<Group> join_mpi_world(int size) {
  return std::make_unique<MpiGroup>(size);
}

}  // namespace sanity
