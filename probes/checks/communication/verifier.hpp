// Plants the drills of one collective check, and keeps its first wrong result. That does not end the check, or the
// other nodes would report a lost peer.
#pragma once

#include "probes/checks/communication/exchanger.hpp"

namespace sanity::probes {

class Verifier {
 public:
  Verifier(Probe& probe, int local_ranks);

  // For operation `index` of `count`. Each drill strikes once.
  void plant(Operation& operation, int index, int count);
  void note(std::span<const Operation> batch, std::span<const Completion> completions);
  void note(const std::string& error);

  // Runs the check's body and ends the probe. A wrong result outranks whatever the body throws after it.
  void conclude(const std::function<void()>& body);

 private:
  Probe& probe_;
  int local_ranks_;
  std::vector<Drill> drills_;
  std::string error_;
};

}  // namespace sanity::probes
