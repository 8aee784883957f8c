#include "probes/checks/compute/word_errors.hpp"
#include "probes/checks/endurance/combined_load.hpp"
#include "probes/devices/cpu/processor.hpp"

namespace sanity::probes {
namespace {

// One core, timed by its own thread's clock, and no sensor.
class HostLoad : public BurnLoad {
 public:
  explicit HostLoad(const Probe& probe) : multiplier_(make_host_multiplier(probe)) {}

  Multiplier& multiplier() override { return *multiplier_; }
  std::size_t memory_bytes() const override { return words_.size() * sizeof(std::uint64_t); }
  double seconds() const override { return thread_seconds(); }
  CurvePoint sense() override { return {}; }

  std::optional<std::string> replace_pattern(kernels::patterns::WordPattern pattern,
                                             const DrillEffect& effect) override {
    if (const auto flip = effect.flip) words_[flip->element % words_.size()] ^= std::uint64_t{1} << (flip->bit % 64);
    auto error = held_ ? word_error(count_on_host(words_, *held_), words_.size()) : std::nullopt;
    for (std::size_t index = 0; index < words_.size(); ++index) words_[index] = pattern.at(index);
    held_ = pattern;
    return error;
  }

 private:
  std::unique_ptr<Multiplier> multiplier_;
  std::vector<std::uint64_t> words_ = std::vector<std::uint64_t>(8 << 20);
  std::optional<kernels::patterns::WordPattern> held_;
};

void burn_host(Probe& own, int position, Heartbeat& heartbeat) {
  HostLoad load(own);
  burn_device(own, load, position, heartbeat);
}

}  // namespace

void check_burn_on_cpu(Probe& probe, Group& team) {
  check_burn(probe, team, {probe.result.device}, burn_host);
}

void check_combined_load_on_cpu(Probe& probe, Group& team, Exchanger& exchanger) {
  check_combined_load(probe, team, exchanger, {probe.result.device}, burn_host);
}

}  // namespace sanity::probes
