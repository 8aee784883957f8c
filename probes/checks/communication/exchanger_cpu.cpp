#include "probes/checks/communication/exchanger_cpu.hpp"

#include <unistd.h>

#include <chrono>
#include <csignal>

#include "probes/devices/cpu/processor.hpp"

namespace sanity::probes {
namespace {

struct Buffers {
  std::span<float> in;
  std::span<float> out;
  int lane = 0;
};

using Lanes = std::vector<Buffers>;

std::span<float> part(const Group& party, std::span<float> all, int steps) {
  const std::size_t owner = party.around(steps);
  const std::size_t begin = all.size() * owner / party.size();
  return all.subspan(begin, all.size() * (owner + 1) / party.size() - begin);
}

// One step of an algorithm, on all lanes at once. `route` gives what a lane sends and what it receives.
template <typename Route>
void step(Group& party, const Lanes& lanes, int destination, int source, Route route) {
  std::vector<Transfer> transfers;
  for (const Buffers& buffers : lanes) {
    const auto [sent, received] = route(buffers);
    transfers.push_back(to(destination, sent, buffers.lane));
    transfers.push_back(from(source, received, buffers.lane));
  }
  party.exchange(std::move(transfers));
}

// Passes each rank's own part of the result round the ring.
void circulate(Group& party, const Lanes& lanes) {
  for (int done = 0; done + 1 < party.size(); ++done) {
    step(party, lanes, party.around(1), party.around(-1),
         [&](const Buffers& own) { return std::pair(part(party, own.out, -done), part(party, own.out, -done - 1)); });
  }
}

void allreduce(Group& party, const Lanes& lanes, int /*peer*/) {
  // Each part goes round once, collecting shares, and ends complete at the rank that it belongs to.
  for (int hop = 1; hop < party.size(); ++hop) {
    step(party, lanes, party.around(1), party.around(-1), [&](const Buffers& own) {
      return std::pair(part(party, hop == 1 ? own.in : own.out, -hop), part(party, own.out, -hop - 1));
    });
    for (const Buffers& own : lanes) {
      const auto sums = part(party, own.out, -hop - 1);
      std::ranges::transform(sums, part(party, own.in, -hop - 1), sums.begin(), std::plus());
    }
  }
  circulate(party, lanes);
}

void allgather(Group& party, const Lanes& lanes, int /*peer*/) {
  for (const Buffers& own : lanes) std::ranges::copy(own.in, part(party, own.out, 0).begin());
  circulate(party, lanes);
}

void alltoall(Group& party, const Lanes& lanes, int /*peer*/) {
  for (const Buffers& own : lanes) std::ranges::copy(part(party, own.in, 0), part(party, own.out, 0).begin());
  for (int distance = 1; distance < party.size(); ++distance) {
    step(party, lanes, party.around(distance), party.around(-distance),
         [&](const Buffers& own) { return std::pair(part(party, own.in, distance), part(party, own.out, -distance)); });
  }
}

void swap_with(Group& party, const Lanes& lanes, int peer) {
  step(party, lanes, peer, peer, [](const Buffers& own) { return std::pair(own.in, own.out); });
}

// In the order of Collective.
constexpr std::array algorithms{allreduce, allgather, alltoall, swap_with};

class HostExchanger : public Exchanger {
 public:
  explicit HostExchanger(const Probe& probe) : probe_(probe) {}

  std::vector<Device> devices() const override { return {probe_.result.device}; }
  // Small enough to cross within one time slice of a busy machine, and too large for the burst of a rate limit.
  std::int64_t default_bytes() const override { return 1 << 20; }
  int ranks(const Group& party) const override { return party.size(); }
  void connect(Group& party) override { library_ = party.transport(); }
  TransportNames transport() const override { return {library_, ""}; }

  void allocate(std::size_t elements, int lanes) override {
    probe_.on_host("allocation");
    // Only reserved: touching gigabytes at once would be a long silence.
    memory_.resize(lanes);
    for (auto& lane : memory_) lane.reserve(2 * elements);
  }

  std::vector<Completion> run(Group& party, std::span<const Operation> batch) override {
    std::vector<Completion> completions;
    for (const Operation& operation : batch) completions.push_back(perform(party, operation));
    return completions;
  }

 private:
  Completion perform(Group& party, const Operation& operation) {
    probe_.on_device(operation.phase);
    const int count = static_cast<int>(memory_.size());
    const auto payload_of = [&](int lane) {
      return kernels::patterns::Payload(operation.collective, party.size(), party.rank(), operation.peer,
                                        operation.elements, operation.sequence * count + lane);
    };
    Lanes lanes;
    for (int lane = 0; lane < count; ++lane) {
      const kernels::patterns::Payload payload = payload_of(lane);
      memory_[lane].resize(std::max(memory_[lane].size(), 2 * operation.elements));
      const std::span all(memory_[lane]);
      lanes.push_back({all.first(payload.inputs()), all.last(payload.outputs()), lane});
      for (std::size_t index = 0; index < payload.inputs(); ++index) all[index] = payload.input(index);
    }
    // The ranks set out together, so that a neighbour's filling is not taken for time on the wire.
    if (operation.collective != Collective::swap) meet(party);
    if (operation.fatal) kill(getpid(), SIGKILL);

    const auto begin = std::chrono::steady_clock::now();
    stall(operation.effect_of(0));
    algorithms.at(static_cast<std::size_t>(operation.collective))(party, lanes, operation.peer);
    Completion done{.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - begin).count(),
                    .wrong_device = probe_.result.device.label};
    // Where the nodes share cores, one that verifies would hold up one that is still being timed.
    if (operation.collective != Collective::swap) meet(party);
    corrupt(operation.effect_of(0), lanes.back().out);

    for (const Buffers& own : lanes) {
      const kernels::patterns::Payload payload = payload_of(own.lane);
      for (std::size_t index = 0; index < own.out.size(); ++index) {
        if (own.out[index] != payload.output(index) && done.wrong_elements++ == 0) done.first_wrong = index;
      }
    }
    return done;
  }

  const Probe& probe_;
  std::string library_;
  std::vector<std::vector<float>> memory_;  // by lane: the input, then the result
};

}  // namespace

std::unique_ptr<Exchanger> make_host_exchanger(const Probe& probe) {
  return std::make_unique<HostExchanger>(probe);
}

}  // namespace sanity::probes
