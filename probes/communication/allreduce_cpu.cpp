#include <chrono>

#include "probes/communication/allreduce.hpp"
#include "probes/cpu/processor.hpp"

namespace sanity {
namespace {

class HostReducer : public Reducer {
 public:
  HostReducer(const Probe& probe, Group& group) : probe_(probe), group_(group) {}

  AllreducePlan plan() const override {
    return {.ranks = group_.size(), .default_bytes = 4 << 20, .default_iterations = 5};
  }

  void allocate(std::size_t elements) override {
    probe_.on_host("allocation");
    values_.resize(elements);
  }

  std::string connect() override { return std::string(group_.transport()); }

  void start(const patterns::Summands& summands, std::span<const Sabotage> sabotage) override {
    const int rank = group_.rank();
    for (std::size_t index = 0; index < values_.size(); ++index) values_[index] = summands.share(rank, index);
    // The ranks set out together, so that a neighbour's filling is not taken for time on the wire.
    gather(group_, std::byte{});

    const auto begin = std::chrono::steady_clock::now();
    stall(sabotage.front());
    group_.allreduce(values_);
    last_ = {.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - begin).count(),
             .wrong_device = probe_.result.device.label};
    corrupt(sabotage.front(), values_);

    for (std::size_t index = 0; index < values_.size(); ++index) {
      if (values_[index] != summands.sum(index) && last_.wrong_elements++ == 0) last_.first_wrong = index;
    }
  }

  Reduction finish() override { return last_; }

 private:
  const Probe& probe_;
  Group& group_;
  std::vector<float> values_;
  Reduction last_;
};

}  // namespace

void check_allreduce_on_cpu(Probe& probe, Group& group) {
  HostReducer reducer(probe, group);
  check_allreduce(probe, group, reducer);
}

}  // namespace sanity
