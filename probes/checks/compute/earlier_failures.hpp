// What a GPU's earlier checks mean for its later ones, which must not report the same fault as their own.
#pragma once

#include <optional>
#include <string>

#include "core/model/measurement.hpp"

namespace sanity::probes {

class EarlierFailures {
 public:
  void note(const Measurement& done) {
    // A device error sticks to the context, and every check keeps its data in memory.
    const bool wrong = done.outcome == Outcome::wrong;
    if (done.outcome == Outcome::device_error || (wrong && done.check == "memory")) spoiled_by_ = done.check;
    if (wrong) wrong_in_ = done.check;
  }

  // After another wrong result the GPU's own checks go on, since sdc may name the SM; but it could taint its peers.
  std::optional<std::string> reason_to_skip(const std::string& check) const {
    const std::string& failed = spoiled_by_.empty() && check == "nvlink" ? wrong_in_ : spoiled_by_;
    return failed.empty() ? std::nullopt : std::optional("not run, since " + failed + " failed");
  }

 private:
  std::string spoiled_by_;
  std::string wrong_in_;
};

}  // namespace sanity::probes
