#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "core/judge/assess.hpp"

namespace sanity::inline core {
namespace {

template <typename Value>
Value value_of(const std::map<std::string, Value>& values, const std::string& key) {
  const auto found = values.find(key);
  return found == values.end() ? Value() : found->second;
}

std::string boot_of(const Readings& readings) {
  const auto boot = std::ranges::find(readings, "boot", &Reading::subject);
  return boot == readings.end() ? "" : value_of(boot->facts, "id");
}

// One look at the host, with what is known of earlier ones in the same boot.
struct HostLook {
  const RuleContext& context;
  Readings remembered;
  Readings at_prolog;
  Assessment assessment;
  bool has_controllers = false;
  bool has_uncorrected = false;  // on a controller, and not yet answered for

  void report(Verdict verdict, std::string summary, Cause cause = Cause::none, bool settles = false) {
    assessment.symptoms.push_back({"", verdict, std::move(summary), cause, settles});
  }
};

struct Rise {
  std::int64_t fresh = 0;  // since the last look
  std::int64_t held = 0;   // since boot, or since an administrator last resumed the node
  Cause cause = Cause::none;
};

Reading last_reading(const HostLook& look, const Reading& reading) {
  const auto last = std::ranges::find(look.remembered, reading.subject, &Reading::subject);
  return last == look.remembered.end() ? Reading() : *last;
}

// A harmless rise is fresh, but is not held.
Rise follow_counter(HostLook& look, const Reading& reading, const std::string& counter, bool harmless = false) {
  const std::int64_t now = value_of(reading.numbers, counter);
  const Reading before = last_reading(look, reading);
  const std::int64_t then = value_of(before.numbers, counter);
  // A fall means that somebody has reset the counter, and all of what it shows now is new.
  Rise rise{.fresh = now < then ? now : now - then};
  rise.held = look.context.resumed ? 0 : value_of(before.numbers, "held") + (harmless ? 0 : rise.fresh);
  const auto prolog = std::ranges::find(look.at_prolog, reading.subject, &Reading::subject);
  if (prolog != look.at_prolog.end() && now > value_of(prolog->numbers, counter)) rise.cause = Cause::hardware;
  look.assessment.remember.emplace_back(reading).numbers["held"] = rise.held;
  return rise;
}

void judge_controller(HostLook& look, const Reading& controller) {
  const Rise rise = follow_counter(look, controller, "uncorrected");
  look.has_controllers = true;
  if (rise.held == 0) return;
  look.has_uncorrected = true;
  const std::string dimms = value_of(controller.facts, "dimms");
  look.report(Verdict::fault,
              fmt::format("uncorrected memory errors: {} on {}{}", rise.held, controller.subject,
                          dimms.empty() ? "" : " (" + dimms + ")"),
              rise.cause);
}

// HardwareCorrupted also counts pages that were retired after corrected errors, with their data intact. Since 6.3 the
// kernel counts the lost ones apart; before, only the memory controllers can tell.
void judge_pages(HostLook& look, const Reading& pages) {
  const bool counts_failures = pages.numbers.contains("failures");
  const std::int64_t failures = value_of(pages.numbers, "failures");
  const bool precaution = counts_failures ? failures == value_of(last_reading(look, pages).numbers, "failures")
                                          : look.has_controllers && !look.has_uncorrected;
  const Rise rise = follow_counter(look, pages, "corrupted_kb", precaution);
  if (rise.held > 0 && (!counts_failures || failures > 0)) {
    look.report(Verdict::fault, fmt::format("corrupted memory: {} kB (HardwareCorrupted)", rise.held), rise.cause);
  } else if (precaution && rise.fresh > 0) {
    look.report(Verdict::warn, fmt::format("{} kB of memory retired as a precaution", rise.fresh));
  }
}

void judge_mount(HostLook& look, const Reading& mount) {
  const std::string state = value_of(mount.facts, "state");
  const std::string error = value_of(mount.facts, "error");
  if (state == "missing") look.report(Verdict::fault, mount.subject + " is not mounted", Cause::none, true);
  if (state == "hung") look.report(Verdict::fault, mount.subject + " hangs");
  if (state == "broken") look.report(Verdict::fault, mount.subject + " fails: " + error);
  if (state == "unknown") {
    look.report(Verdict::inconclusive, fmt::format("{} could not be checked: {}", mount.subject,
                                                   error.empty() ? "no table of mounts" : error));
  }
}

void judge_script(HostLook& look, const Reading& script) {
  const std::string state = value_of(script.facts, "state");
  const std::string text = value_of(script.facts, "text");
  const std::int64_t status = value_of(script.numbers, "status");
  const bool listed = value_of(script.numbers, "listed") != 0;  // among its fail_statuses, if it has any
  const auto report = [&](Verdict verdict, const std::string& what) {
    look.report(verdict, fmt::format("{} {}{}{}", script.subject, what, text.empty() ? "" : ": ", text));
  };
  // The hardware may be sound, and another job's load can make a script slow, so no answer is no reason to drain. But
  // a job may not start without the answer of one that the site requires.
  const auto report_no_answer = [&](const std::string& what) {
    const bool bars_jobs = value_of(script.numbers, "required") && value_of(script.numbers, "drains");
    report(bars_jobs ? Verdict::fault : Verdict::inconclusive, what);
    if (bars_jobs) look.assessment.symptoms.back().reason = Reason::not_ready;
  };
  if (state == "timed-out") {
    report_no_answer(fmt::format("timed out after {} s", value_of(script.numbers, "seconds")));
  } else if (state == "signalled") {
    report_no_answer(fmt::format("was ended by signal {}", status));
  } else if (state == "not-started" || (!listed && (status == 126 || status == 127))) {
    // Those two are what a shell, env and the dynamic loader exit with when they cannot run a program.
    report_no_answer("could not be started");
  } else if (status != 0 && !listed && script.numbers.contains("listed")) {
    report_no_answer(fmt::format("could not check, and exited {}", status));
  } else if (status != 0) {
    report(value_of(script.numbers, "drains") ? Verdict::fault : Verdict::warn, fmt::format("exited {}", status));
  }
}

struct HostRule {
  std::string_view kind;
  void (*judge)(HostLook&, const Reading&);
  std::string_view noun;  // for the summary, if they are counted there
};

constexpr auto host_rules = std::to_array<HostRule>({
    {"controller", judge_controller, "memory controller"},
    {"pages", judge_pages, ""},
    {"mount", judge_mount, "mount"},
    {"script", judge_script, "script"},
});

}  // namespace

Assessment assess_host(const Measurement& measurement, const RuleContext& context) {
  const std::string boot = boot_of(measurement.readings);
  const auto of_this_boot = [&](const Readings& readings) { return boot_of(readings) == boot ? readings : Readings(); };
  HostLook look{context, of_this_boot(context.remembered), of_this_boot(context.at_prolog)};
  look.assessment.remember = {{"boot", {}, {{"id", boot}}}};
  // A counter that cannot be read just now stands where it last stood.
  Readings readings = measurement.readings;
  for (const Reading& kept : look.remembered) {
    if (std::ranges::count(readings, kept.subject, &Reading::subject) == 0) readings.push_back(kept);
  }

  std::vector<std::string> seen;
  bool has_counters = false;
  for (const HostRule& rule : host_rules) {
    int count = 0;
    for (const Reading& reading : readings) {
      if (value_of(reading.facts, "kind") != rule.kind) continue;
      rule.judge(look, reading);
      ++count;
    }
    has_counters |= count > 0 && (rule.kind == "controller" || rule.kind == "pages");
    if (count > 0 && !rule.noun.empty()) seen.push_back(counted(count, rule.noun));
  }
  seen.insert(seen.begin(), has_counters ? "memory errors" : "this kernel counts no memory errors");
  look.assessment.summary = (has_counters ? "looked at " : "") + join(seen);
  return look.assessment;
}

}  // namespace sanity::inline core
