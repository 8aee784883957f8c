#include "probes/checks/communication/overlap.hpp"

#include <cmath>
#include <list>

#include <fmt/format.h>

#include "kernels/matrix.hpp"
#include "probes/checks/communication/verifier.hpp"
#include "probes/devices/cuda/matmul.hpp"
#include "probes/transport/collectives.hpp"

namespace sanity::probes {
namespace {

constexpr int size = 8192;
constexpr std::size_t matrix_elements = std::size_t{size} * size;
constexpr int products = 8;
constexpr int repeats = 3;

// Exact products on one GPU, on a stream beside that of the all-reduces.
class Products {
 public:
  Products(Probe& probe, const Gpu& gpu)
      : gpu_(gpu), matmul_(size, gpu.half_type(), kernels::NumberType::fp32, scratch_.get()) {
    if (const auto slow = probe.take_drill("slow-overlap", gpu.position()))
      slowdown_ = static_cast<int>(std::ceil(slow->slowdown));
    for (const auto& [matrix, factor] :
         {std::pair(a_.get(), kernels::patterns::Factor::a), std::pair(b_.get(), kernels::patterns::Factor::b)}) {
      require(kernels::fill_matrix(matrix, size, gpu.half_type(), kernels::patterns::Inputs::integers, factor,
                                   gpu.stream()),
              "the filling of inputs");
    }
    require(kernels::predict_checksums(size, sums(0), sums(products), gpu.stream()), "the checksums");
  }

  int slowdown() const { return slowdown_; }

  void begin(int count) {
    gpu_.make_current();
    begun_.record(gpu_.stream());
    stream_.branch();
    for (int product = 0; product < count; ++product) {
      require(cudaMemsetAsync(product_.get(), 0, matrix_elements * sizeof(float), stream_.get()), "a product");
      matmul_.run(a_.get(), b_.get(), product_.get(), stream_.get());
      require(kernels::checksum_product(product_.get(), size, sums(product % products), stream_.get()),
              "the checksums");
    }
  }

  // After whatever else has been queued on the GPU's own stream.
  void end() {
    gpu_.make_current();
    stream_.join();
    ended_.record(gpu_.stream());
  }

  double seconds(Communicators& nccl) const {
    nccl.wait(ended_, "the products");
    return ended_.seconds_since(begun_);
  }

  void verify(Verifier& verifier, std::string_view phase) const {
    gpu_.make_current();
    std::vector<std::uint64_t> found(std::size_t{products + 1} * size);
    require(cudaMemcpy(found.data(), sums(0), found.size() * sizeof(std::uint64_t), cudaMemcpyDeviceToHost),
            "the checksums");
    require(cudaMemsetAsync(sums(0), 0, sizeof(std::uint64_t) * products * size, gpu_.stream()), "the checksums");
    const auto expected = std::span(found).last(size);
    for (std::size_t index = 0; index < found.size() - size; ++index) {
      if (found[index] == expected[index % size]) continue;
      verifier.note(
          fmt::format("row {} of product {} on {}, in {}", index % size, index / size + 1, gpu_.device().label, phase));
      return;
    }
  }

 private:
  std::uint64_t* sums(int product) const { return sums_.get() + static_cast<std::size_t>(product) * size; }

  const Gpu& gpu_;
  DeviceMemory<std::uint16_t> a_ = allocate_on_device<std::uint16_t>(matrix_elements);
  DeviceMemory<std::uint16_t> b_ = allocate_on_device<std::uint16_t>(matrix_elements);
  DeviceMemory<float> product_ = allocate_on_device<float>(matrix_elements);
  DeviceMemory<std::byte> scratch_ = allocate_on_device<std::byte>(Matmul::workspace_bytes);
  // Each product's row sums, and then the right ones.
  DeviceMemory<std::uint64_t> sums_ = allocate_on_device<std::uint64_t>(std::size_t{products + 1} * size);
  Matmul matmul_;
  SideStream stream_{gpu_};
  Mark begun_;
  Mark ended_;
  int slowdown_ = 1;
};

struct Trial {
  Probe& probe;
  Group& team;
  Communicators& nccl;
  NcclExchanger& exchanger;
  std::size_t elements;
  Verifier verifier{probe, static_cast<int>(nccl.gpus().size())};
  std::list<Products> gpus;
  int sequence = 0;

  // The time of the slowest GPU of any node.
  double once(const std::string& phase, bool multiply, int reductions) {
    probe.on_device(phase);
    const bool together = multiply && reductions > 0;
    std::vector<Operation> batch;
    for (int index = 0; index < reductions; ++index) {
      batch.push_back({.phase = phase, .elements = elements, .sequence = sequence++});
      if (together) verifier.plant(batch.back(), index, reductions);
    }
    meet(team);
    for (Products& gpu : gpus) gpu.begin(multiply ? products * (together ? gpu.slowdown() : 1) : 0);
    exchanger.enqueue(team, batch);
    for (Products& gpu : gpus) gpu.end();
    verifier.note(batch, exchanger.collect(team, batch));
    double seconds = 0;
    for (const Products& gpu : gpus) {
      seconds = std::max(seconds, gpu.seconds(nccl));
      if (multiply) gpu.verify(verifier, phase);
    }
    return greatest(team, seconds);
  }

  double best(const std::string& phase, bool multiply, int reductions) {
    double seconds = once(phase, multiply, reductions);
    for (int repeat = 1; repeat < repeats; ++repeat) seconds = std::min(seconds, once(phase, multiply, reductions));
    return seconds;
  }
};

}  // namespace

void check_overlap(Probe& probe, Group& team, Communicators& nccl, NcclExchanger& exchanger) {
  if (exchanger.ranks(team) < 2) {
    probe.not_applicable("it needs two GPUs");
    return;
  }
  // NVLink needs large messages to stay busy for as long as the products take.
  Trial trial{probe, team, nccl, exchanger, (team.size() == 1 ? 256U << 20U : 4U << 20U) / sizeof(float)};
  prepare_together(team, [&] {
    exchanger.allocate(trial.elements, 1);
    probe.on_host("the loading of cuBLASLt");
    for (const Gpu& gpu : nccl.gpus()) {
      gpu.make_current();
      trial.gpus.emplace_back(probe, gpu).begin(1);
      trial.gpus.back().end();
    }
    probe.on_device(waiting_for_others);
  });

  trial.verifier.conclude([&] {
    exchanger.connect(team);
    const double multiplying = trial.best("the products alone", true, 0);
    // The figure says most when both take equally long.
    const double one_reduction = trial.best("the all-reduces alone", false, 1);
    const int reductions =
        static_cast<int>(std::clamp<double>(std::round(multiplying / one_reduction), 1, Exchanger::max_batch));
    const double reducing = trial.best("the all-reduces alone", false, reductions);
    const double together = trial.best("the products and all-reduces at once", true, reductions);
    probe.result.figures = {{"percent", 100 * std::max(multiplying, reducing) / together},
                            {"products_ms", 1e3 * multiplying},
                            {"allreduces_ms", 1e3 * reducing},
                            {"together_ms", 1e3 * together},
                            {"ranks", exchanger.ranks(team)}};
    probe.result.workload =
        fmt::format("{}^3 on {} GPUs, {}", size, exchanger.ranks(team), exchanger.transport().library);
  });
}

}  // namespace sanity::probes
