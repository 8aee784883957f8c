// What the proving job's records and output show, and why a part may not have run.
#include <algorithm>

#include <fmt/format.h>

#include "core/catalogue/catalogue.hpp"
#include "tools/doctor/proof.hpp"

namespace sanity::doctor {
namespace {

std::string why_it_did_not_end(const ProofFacts& facts) {
  const std::string job = facts.job == 0 ? "The job" : fmt::format("Job {}", facts.job);
  const std::string said = facts.complaint.empty() ? facts.state_reason : facts.complaint;
  switch (facts.end) {
    case ProofEnd::refused:
      return fmt::format(
          "Slurm took no job from {}: {}. Give what the site needs with --user, --partition, --account, "
          "--qos, --reservation or --sbatch-option.",
          facts.user, facts.complaint);
    case ProofEnd::not_started:
      return fmt::format(
          "{} got no node in {} s ({}), and was cancelled. Give a longer --wait, or a --partition or "
          "--reservation that has room.",
          job, facts.waited.count(), said);
    case ProofEnd::removed:
      return fmt::format("{} left the queue before it was seen on a node{}.", job,
                         facts.state.empty() ? "" : fmt::format(", as {} ({})", facts.state, said));
    case ProofEnd::not_ended:
      return fmt::format("{} was still {} on {} after {} s ({}), and was cancelled. See slurmd's log there.", job,
                         facts.state, facts.node, facts.waited.count(), said);
    default:
      return facts.job == 0 ? "doctor was interrupted, and left no job."
                            : fmt::format("doctor was interrupted, and cancelled job {}.", facts.job);
  }
}

class ProofJudge {
 public:
  explicit ProofJudge(const ProofFacts& facts)
      : facts_(facts), job_(fmt::format("job {} on {}", facts.job, facts.node)) {
    for (const std::string& line : split(facts.output, "\n")) {
      if (line.starts_with(script_mark)) signs_ = split(line, " ");
    }
  }

  Proof judge() {
    if (!facts_.sbatch_has_option && facts_.end != ProofEnd::interrupted && facts_.job != 0)
      miss(proof_.plugin, "plugin",
           "sbatch on this host does not know --sanity-check, so it has not loaded the plugin.");
    if (facts_.end != ProofEnd::ended) {
      doubt(why_it_did_not_end(facts_));
      return proof_;
    }
    judge_plugin();
    if (facts_.records) {
      judge_prolog();
      judge_gate();
      judge_epilog();
      judge_findings();
    } else {
      doubt(fmt::format("The records of {} are not in shared_dir, and srun did not bring them from the node: {}.", job_,
                        facts_.complaint));
    }
    if (signs_.empty() && !(facts_.records && was_stopped(*facts_.records))) judge_silent_script();
    if (facts_.undelivered) {
      proof_.diagnostics.push_back({Severity::warning, "shared_dir",
                                    fmt::format("The records of {} stayed on the node. Is the same folder mounted "
                                                "there and here, and can root write to it there?",
                                                job_)});
    }
    if (proof_.is_whole()) {
      proof_.diagnostics.push_back(
          {Severity::note, "proof",
           fmt::format("The plugin, the prolog, the gate and the epilog each ran for {}.", job_)});
    }
    return proof_;
  }

 private:
  const Record* record_of(Stage stage) const {
    if (!facts_.records) return nullptr;
    const auto found = std::ranges::find(*facts_.records, stage, &Record::stage);
    return found == facts_.records->end() ? nullptr : &*found;
  }

  bool has_sign(const char* sign) const { return std::ranges::count(signs_, sign) > 0; }

  // The gate's own words, or those of whatever kept it from starting.
  std::string quoted_output() const {
    Lines lines = split(facts_.output, "\n");
    std::erase_if(lines, [](const std::string& line) { return line.starts_with(script_mark); });
    return lines.empty() ? "" : " Its output says: " + printable(join(lines, "; "), 400);
  }

  void miss(Shown& part, const std::string& topic, const std::string& text) {
    part = Shown::missing;
    proof_.diagnostics.push_back({Severity::mistake, "proof of the " + topic, text});
  }

  void doubt(const std::string& text) {
    proof_.diagnostics.push_back({Severity::warning, "proof", "Not proved. " + text});
  }

  void judge_plugin() {
    if (!facts_.sbatch_has_option) return;
    if (!signs_.empty() && !has_sign(request_sign)) {
      miss(proof_.plugin, "plugin",
           fmt::format("sbatch took --sanity-check, but the request did not reach {}. Does a job_submit or cli_filter "
                       "plugin remove it?",
                       job_));
    } else if (has_sign(plugin_sign) || record_of(Stage::gate) != nullptr) {
      proof_.plugin = Shown::ran;
    } else if (!signs_.empty()) {
      miss(proof_.plugin, "plugin",
           fmt::format(
               "The script of {} started without it. See that plugstack.conf lists it there, and restart slurmd.",
               job_));
    }
  }

  void judge_prolog() {
    if (record_of(Stage::prolog) != nullptr) {
      proof_.prolog = Shown::ran;
    } else if (!signs_.empty() || record_of(Stage::gate) != nullptr) {
      miss(proof_.prolog, "prolog",
           fmt::format("It left no record of {}. Either the Prolog there does not reach ours, which doctor --nodes {} "
                       "looks into, or ours gave up, and slurmd's log and the system log say why.",
                       job_, facts_.node));
    }
  }

  void judge_gate() {
    const Record* prolog = record_of(Stage::prolog);
    const Record* gate = record_of(Stage::gate);
    // Root repeats the checks after a gate that has accused a node, and after one that broke, which has no finding.
    if (gate != nullptr && (record_of(Stage::confirm) == nullptr || !gate->findings.empty())) {
      proof_.gate = Shown::ran;
    } else if (prolog != nullptr && prolog->action != JobAction::ran) {
      doubt(fmt::format(
          "The prolog stopped {} before its gate: {}. See sanity-check report {}, and prove it --on another node.",
          job_, printable(prolog->reason, 300), facts_.job));
    } else if (proof_.plugin != Shown::ran || prolog == nullptr) {
      // It needs both, and their diagnostics have said why.
      if (proof_.plugin == Shown::missing || proof_.prolog == Shown::missing) proof_.gate = Shown::missing;
    } else if (gate != nullptr) {
      miss(proof_.gate, "gate", fmt::format("It began for {}, but could not run its step.{}", job_, quoted_output()));
    } else {
      miss(proof_.gate, "gate",
           fmt::format(
               "It left no record of {}, although the plugin and the prolog ran. The system log there says why.{}",
               job_, quoted_output()));
    }
  }

  void judge_epilog() {
    const Record* prolog = record_of(Stage::prolog);
    const auto is_repeated = [](const Measurement& measurement) {
      return measurement.outcome == Outcome::verified && find_check(measurement.check).kind == CheckKind::passive;
    };
    if (record_of(Stage::epilog) != nullptr) {
      proof_.epilog = Shown::ran;
    } else if (prolog == nullptr || prolog->action != JobAction::ran) {
      return;
    } else if (std::ranges::none_of(prolog->measurements, is_repeated)) {
      doubt(fmt::format(
          "The epilog leaves a record only where a passive check worked in the prolog, and none did for {}.", job_));
    } else {
      miss(proof_.epilog, "epilog",
           fmt::format("It left no record of {}. Either the Epilog there does not reach ours, which doctor --nodes {} "
                       "looks into, or ours gave up, and slurmd's log and the system log say why.",
                       job_, facts_.node));
    }
  }

  // A check that cannot work guards nothing, however well it is hooked in.
  void judge_findings() {
    const Record* prolog = record_of(Stage::prolog);
    if (prolog == nullptr || prolog->action != JobAction::ran) return;
    Lines amiss;
    for (const Finding& finding : prolog->findings) {
      if (finding.verdict >= Verdict::inconclusive)
        amiss.push_back(fmt::format("{}: {}", finding.check, finding.summary()));
    }
    if (amiss.empty()) return;
    proof_.diagnostics.push_back({Severity::warning, "checks",
                                  fmt::format("Not all passed for {}. {}", job_, printable(join(amiss, "; "), 600))});
  }

  void judge_silent_script() {
    if (proof_.is_whole() && facts_.state == "COMPLETED") return;
    doubt(fmt::format(
        "The script of {} printed nothing, and the job ended as {} ({}). Another Prolog may have failed, or "
        "{} cannot write {} there; then give --folder.{}",
        job_, facts_.state, facts_.state_reason, facts_.user, facts_.output_file.string(), quoted_output()));
  }

  const ProofFacts& facts_;
  std::string job_;
  Lines signs_;  // empty unless the script ran
  Proof proof_;
};

}  // namespace

Proof judge_proof(const ProofFacts& facts) {
  return ProofJudge(facts).judge();
}

}  // namespace sanity::doctor
