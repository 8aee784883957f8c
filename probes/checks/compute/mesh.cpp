#include "probes/checks/compute/mesh.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/format.h>

#include "probes/workers/failure.hpp"

namespace sanity::probes {
namespace {

using Copies = std::vector<PeerCopy>;

bool touches(const PeerCopy& copy, int gpu) {
  return copy.from == gpu || copy.to == gpu;
}

// One wrong link could be either end's fault. A GPU that is wrong with each of several peers is at fault itself.
bool is_wrong_with_all_peers(int gpu, const Copies& copies) {
  std::set<int> peers;
  std::set<int> wrong;
  for (const PeerCopy& copy : copies) {
    if (!touches(copy, gpu)) continue;
    const int peer = copy.from == gpu ? copy.to : copy.from;
    peers.insert(peer);
    if (copy.outcome == Outcome::wrong) wrong.insert(peer);
  }
  return peers.size() > 1 && wrong == peers;
}

template <typename Filter>
double fastest(const Copies& copies, Filter counts) {
  double rate = 0;
  for (const PeerCopy& copy : copies) {
    if (counts(copy)) rate = std::max(rate, copy.gb_per_s);
  }
  return rate;
}

double fastest_at(const Copies& copies, int PeerCopy::* end, int gpu) {
  return fastest(copies, [&](const PeerCopy& copy) { return copy.*end == gpu; });
}

Reading describe(const PeerCopy& copy, const std::string& name, const Copies& copies) {
  const double back =
      fastest(copies, [&](const PeerCopy& other) { return other.from == copy.to && other.to == copy.from; });
  const auto in_mb = [](double gb_per_s) { return std::llround(gb_per_s * 1e3); };
  return {.subject = name,
          .numbers = {{"mb_per_s", in_mb(copy.gb_per_s)},
                      {"back_mb_per_s", in_mb(back)},
                      {"sender_best_mb_per_s", in_mb(fastest_at(copies, &PeerCopy::from, copy.from))},
                      {"receiver_best_mb_per_s", in_mb(fastest_at(copies, &PeerCopy::to, copy.to))}}};
}

}  // namespace

Copies copy_over_mesh(int gpus, const std::function<bool(int, int)>& linked,
                      const std::function<double(int, int)>& copy) {
  Copies copies;
  for (int from = 0; from < gpus; ++from) {
    for (int to = 0; to < gpus; ++to) {
      if (from == to || !linked(from, to)) continue;
      try {
        copies.push_back({.from = from, .to = to, .gb_per_s = copy(from, to)});
      } catch (const ProbeFailure& failure) {
        copies.push_back({.from = from, .to = to, .outcome = failure.outcome, .detail = failure.what()});
        if (failure.outcome != Outcome::wrong) return copies;
      }
    }
  }
  return copies;
}

void conclude_mesh(Probe& probe, int gpu, const std::vector<std::string>& labels, const Copies& copies) {
  const auto name = [&](const PeerCopy& copy) { return labels.at(copy.from) + " to " + labels.at(copy.to); };
  const PeerCopy* failed = nullptr;
  for (const PeerCopy& copy : copies) {
    if (copy.outcome == Outcome::verified) continue;
    failed = &copy;
    if (copy.outcome == Outcome::wrong && touches(copy, gpu) && is_wrong_with_all_peers(gpu, copies)) {
      probe.wrong(fmt::format("with every peer; {}, {}", name(copy), copy.detail));
      return;
    }
    if (copy.from == gpu && (copy.outcome != Outcome::wrong || !is_wrong_with_all_peers(copy.to, copies))) {
      probe.end(copy.outcome, fmt::format("link {}, {}", name(copy), copy.detail));
      return;
    }
  }

  // The best of each direction, so that one slow peer does not lower every GPU's figure.
  const double rate = std::min(fastest_at(copies, &PeerCopy::from, gpu), fastest_at(copies, &PeerCopy::to, gpu));
  if (failed != nullptr && (rate == 0 || failed->outcome != Outcome::wrong)) {
    probe.not_applicable(fmt::format("not finished, since the copy from {} failed", name(*failed)));
  } else if (rate == 0) {
    probe.not_applicable(labels.size() == 1 ? "no other GPU is idle and sound"
                                            : "no peer access over NVLink to another GPU under test");
  } else {
    for (const PeerCopy& copy : copies) {
      if (copy.from == gpu && copy.gb_per_s > 0) probe.result.readings.push_back(describe(copy, name(copy), copies));
    }
    probe.result.figures = {{"gb_per_s", rate}, {"peers", static_cast<double>(probe.result.readings.size())}};
    probe.verified();
  }
}

}  // namespace sanity::probes
