#include "core/blame/evidence.hpp"

#include <algorithm>
#include <set>

namespace sanity::inline core {
namespace {

// That some good node of the job has such strikes, were they as random as the other pairs' failures.
constexpr double most_chance_of_error = 1e-4;

std::size_t count_partners(const std::vector<Meeting>& meetings) {
  std::set<std::size_t> partners;
  for (const Meeting& meeting : meetings) partners.insert(meeting.partner);
  return partners.size();
}

int likest(const std::vector<Meeting>& meetings) {
  return meetings.empty() ? most_unlike : std::ranges::min(meetings, {}, &Meeting::unlikeness).unlikeness;
}

// The trials of one path.
class Hearing {
 public:
  Hearing(const std::vector<Seat>& seats, const std::vector<Trial>& trials, Path path)
      : trials_(trials), cases_(seats.size()) {
    for (std::size_t i = 0; i < trials.size(); ++i) {
      const auto [a, b] = trials[i].nodes;
      if (path_between(seats[a], seats[b]) != path) continue;
      for (const auto& [node, partner] : {Pair{a, b}, Pair{b, a}}) {
        const Meeting& meeting =
            cases_[node].meetings.emplace_back(Meeting{i, partner, unlikeness(seats[a], seats[b])});
        if (trials[i].showing == Showing::good) cases_[node].passes.push_back(meeting);
      }
    }
  }

  std::vector<Case> decide(bool two_will_do) && {
    clear();
    count_strikes();
    for (Case& one : cases_) {
      // Congestion slows a pair more often than it hangs one, so it must not raise the bar for a hang.
      for (const bool only_faults : {true, false}) {
        if (one.strikes.size() < 2 || one.status == Status::convicted) break;
        auto testimony = testimony_against(one, only_faults);
        if (!is_proof(one, testimony, only_faults, two_will_do)) continue;
        one.status = Status::convicted;
        one.testimony = std::move(testimony);
      }
    }
    return std::move(cases_);
  }

 private:
  bool counts(const Meeting& meeting, bool only_faults) const {
    const Trial& trial = trials_[meeting.trial];
    return only_faults ? trial.showing == Showing::faulty : trial.is_bad();
  }

  // An unlike pair may pass only for want of peers, which does not outweigh a failure with a liker partner.
  void clear() {
    for (Case& one : cases_) {
      for (const Meeting& meeting : one.meetings) {
        if (counts(meeting, false) && !cases_[meeting.partner].passes.empty() && !one.passes.empty())
          one.reach = std::min(one.reach, meeting.unlikeness);
      }
    }
    for (Case& one : cases_) {
      std::erase_if(one.passes, [&](const Meeting& pass) { return pass.unlikeness > one.reach; });
      if (one.passes.empty()) continue;
      one.status = Status::cleared;
      one.reach = likest(one.passes);
    }
  }

  // A node that passes under its own switch and fails beyond it has an uplink to thank.
  void count_strikes() {
    for (Case& one : cases_) {
      for (const Meeting& meeting : one.meetings) {
        if (cases_[meeting.partner].status != Status::cleared) continue;
        if (counts(meeting, false) && meeting.unlikeness <= one.reach) one.strikes.push_back(meeting);
        if (one.status != Status::cleared) continue;
        among_cleared_ += trials_[meeting.trial].showing == Showing::unclear ? 0 : 0.5;
        stray_failures_ += counts(meeting, false) ? 0.5 : 0;
        stray_faults_ += counts(meeting, true) ? 0.5 : 0;
      }
    }
  }

  // Between two nodes that have both passed, the one that fails less often is the witness.
  std::vector<Meeting> testimony_against(const Case& one, bool only_faults) const {
    std::vector<Meeting> testimony = one.strikes;
    std::erase_if(testimony, [&](const Meeting& strike) {
      return !counts(strike, only_faults) ||
             (!one.passes.empty() && cases_[strike.partner].strikes.size() >= one.strikes.size());
    });
    return testimony;
  }

  // How often two cleared nodes failed together, leaving this one out.
  double stray_rate(const Case& one, bool only_faults) const {
    double strays = only_faults ? stray_faults_ : stray_failures_;
    for (const Meeting& meeting : one.meetings) {
      if (!one.passes.empty() && !cases_[meeting.partner].passes.empty() && counts(meeting, only_faults)) --strays;
    }
    // A node in doubt gets many trials in which to be unlucky, and a few good pairs do not prove the network quiet.
    if (!only_faults && !one.passes.empty()) return (strays + 1) / (among_cleared_ + 30);
    return strays / std::max(1.0, among_cleared_);
  }

  // Two hangs or wrong results convict. A low figure is weaker evidence and takes one more, as does an earlier pass.
  bool is_proof(const Case& one, const std::vector<Meeting>& testimony, bool only_faults, bool two_will_do) const {
    const bool has_passed = !one.passes.empty();
    const std::size_t fewest = 2 + (has_passed ? 1 : 0) + (only_faults || (two_will_do && !has_passed) ? 0 : 1);
    if (testimony.size() < fewest || count_partners(testimony) < 2) return false;
    // Unless one pair has both passed and failed, the fault may be steady, and lie on some paths only.
    const auto passed_with = [&](const Meeting& strike) {
      return std::ranges::count(one.passes, strike.partner, &Meeting::partner) > 0;
    };
    if (has_passed && std::ranges::none_of(one.strikes, passed_with)) return false;

    const double rate = stray_rate(one, only_faults);
    auto chance = static_cast<double>(cases_.size());
    for (std::size_t strike = 1; strike <= testimony.size(); ++strike)
      chance *= rate * static_cast<double>(one.passes.size() + strike) / static_cast<double>(strike);
    return chance <= most_chance_of_error;
  }

  const std::vector<Trial>& trials_;
  std::vector<Case> cases_;
  // Trials between cleared nodes, of which each end adds half.
  double among_cleared_ = 0;
  double stray_failures_ = 0;
  double stray_faults_ = 0;
};

}  // namespace

Path path_between(const Seat& a, const Seat& b) {
  return a.clique != 0 && a.clique == b.clique ? Path::nvlink : Path::network;
}

int unlikeness(const Seat& a, const Seat& b) {
  return (a.leaf == b.leaf ? 0 : 2) + (a.gpus == b.gpus ? 0 : 1);
}

std::size_t Case::witnesses() const {
  return count_partners(strikes);
}

Evidence::Evidence(const std::vector<Seat>& seats, const std::vector<Trial>& trials, bool two_will_do)
    : cases_{Hearing(seats, trials, Path::nvlink).decide(two_will_do),
             Hearing(seats, trials, Path::network).decide(two_will_do)} {
  for (std::size_t node = 0; node < seats.size(); ++node) {
    const bool convicted = std::ranges::any_of(cases_, [&](const auto& all) { return !all[node].testimony.empty(); });
    for (std::vector<Case>& all : cases_) {
      if (convicted) all[node].status = Status::convicted;
      if (seats[node].not_ready) all[node].status = Status::not_ready;
    }
  }
  // A conviction explains its partners' failures.
  for (std::vector<Case>& all : cases_) {
    for (Case& one : all)
      std::erase_if(one.strikes, [&](const Meeting& strike) { return all[strike.partner].status != Status::cleared; });
  }
}

}  // namespace sanity::inline core
