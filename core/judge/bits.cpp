#include "core/judge/bits.hpp"

#include <fmt/format.h>

#include "core/judge/judge.hpp"
#include "core/model/wording.hpp"

namespace sanity::inline core {
namespace {

bool has_digest(const Measurement& measurement) {
  return measurement.outcome == Outcome::verified && !measurement.digest.empty();
}

bool has_seeded_digest(const Measurement& measurement) {
  return measurement.outcome == Outcome::verified && measurement.seed && !measurement.seeded_digest.empty() &&
         !measurement.figures.contains(reused_figure);
}

void call_wrong(Finding& finding, ReferenceKind missed, std::string detail) {
  finding.verdict = Verdict::fault;
  finding.reason = Reason::wrong_result;
  finding.excuse = Excuse::none;
  finding.missed = missed;
  finding.detail = std::move(detail);
}

void doubt_bits(Finding& finding, std::string detail) {
  if (finding.verdict != Verdict::pass) return;
  finding.verdict = Verdict::warn;
  finding.detail = std::move(detail);
}

void judge_by_vote(Finding& finding, const std::string& digest, const DigestVote& vote) {
  if (vote.outvoted(digest)) {
    call_wrong(finding, ReferenceKind::peers, outvoted_by(vote.majority()));
  } else if (vote.undecided()) {
    doubt_bits(finding, "its result differs from a like device's, and no majority says which is right");
  }
}

void judge_fixed_digest(Finding& finding, const Measurement& measurement, const DigestVote& vote) {
  const std::string& digest = measurement.digest;
  const KnownDigests& known = measurement.known_digests;
  // The fleet comes first, since what the device gave before may have been the wrong result.
  const std::string& expected = known.fleet.empty() ? known.own : known.fleet;
  if (expected.empty() || vote.outvoted(digest)) {
    judge_by_vote(finding, digest, vote);
    return;
  }
  if (digest == expected) return;
  const std::string detail = known.fleet.empty()
                                 ? "differs from its own earlier runs"
                                 : fmt::format("differs from {} like GPUs of the fleet", known.fleet_votes);
  // Two devices do not go wrong in the same bits, so something has changed that the workload does not name.
  if (vote.votes_for(digest) > 1) {
    doubt_bits(finding, "its result " + detail + ", but a like device gives the same");
  } else {
    call_wrong(finding, ReferenceKind::baseline, detail);
  }
}

}  // namespace

BitsJudge::Group BitsJudge::group_of(const Measurement& measurement, std::optional<Seed> seed) {
  return {measurement.check, measurement.device.model, measurement.workload, seed};
}

void BitsJudge::add(const Measurement& measurement) {
  if (has_digest(measurement)) votes_[group_of(measurement, std::nullopt)].add(measurement.digest);
  if (has_seeded_digest(measurement)) votes_[group_of(measurement, measurement.seed)].add(measurement.seeded_digest);
}

void BitsJudge::judge(Finding& finding, const Measurement& measurement) const {
  if (has_digest(measurement)) judge_fixed_digest(finding, measurement, votes_.at(group_of(measurement, std::nullopt)));
  if (has_seeded_digest(measurement) && finding.reason != Reason::wrong_result)
    judge_by_vote(finding, measurement.seeded_digest, votes_.at(group_of(measurement, measurement.seed)));
}

bool differ_in_bits(const Measurement& first, const Measurement& second) {
  if (first.workload != second.workload) return false;
  const bool same_data = has_seeded_digest(first) && has_seeded_digest(second) && first.seed == second.seed;
  return first.digest != second.digest || (same_data && first.seeded_digest != second.seeded_digest);
}

}  // namespace sanity::inline core
