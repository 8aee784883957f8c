// Times a series of collective operations.
#pragma once

#include "probes/checks/communication/verifier.hpp"

namespace sanity::probes {

constexpr std::size_t small_elements = 256;  // of the message whose latency is measured

// What a bandwidth check times.
struct Series {
  std::string_view noun;  // "all-reduce"
  Collective collective = Collective::allreduce;
  int lanes = 1;
  std::size_t elements = 0;
  int iterations = 0;  // if 0, as many as the speed allows
};

struct Bandwidth {
  double median_gb_per_s = 0;  // as this node saw it
  double best_gb_per_s = 0;    // each iteration as the party's slowest node saw it
};

struct Latency {
  double median_us = 0;
  double spread_us = 0;  // between the quartiles
};

// Times one party, while the rest of the team does the same in other parties or stands by. Work goes in batches of
// a fraction of a second, and the whole team meets after each, so no node is silent while any transfer moves.
class Stopwatch {
 public:
  Stopwatch(const Probe& probe, Group& team, Group& party, Exchanger& exchanger, Verifier& verifier,
            const Series& series);

  Latency latency();
  Bandwidth bandwidth();

 private:
  struct Times {
    std::vector<double> own;
    std::vector<double> slowest;
  };
  struct Pace {
    std::size_t elements = 0;
    double seconds = 0;
  };

  Operation operation(const std::string& phase, std::size_t elements);
  Times run(const std::vector<Operation>& batch);
  Pace warm_up();

  const Probe& probe_;
  Group& team_;
  Group& party_;
  Exchanger& exchanger_;
  Verifier& verifier_;
  Series series_;
  int ranks_;
  int sequence_ = 0;
};

// Ends a round of pairs: returns once no party of the team is at work.
void stand_by(const Probe& probe, Group& team);

}  // namespace sanity::probes
