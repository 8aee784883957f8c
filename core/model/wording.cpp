#include "core/model/wording.hpp"

#include <cctype>
#include <charconv>

#include <fmt/format.h>

#include "core/catalogue/catalogue.hpp"

namespace sanity::inline core {
namespace {

// Slurm keeps these words across an upgrade, so the parser must go on knowing any that a release has written.
constexpr auto reason_words =
    std::to_array<std::pair<Reason, std::string_view>>({{Reason::slow, "slow "},
                                                        {Reason::wrong_result, "wrong result: "},
                                                        {Reason::hung, "hung "},
                                                        {Reason::stalled, "stalled "},
                                                        {Reason::device_error, "failed: "},
                                                        {Reason::not_ready, "not ready: "}});
// In the order of Excuse.
constexpr auto excuse_words =
    std::to_array<std::string_view>({"", ", while another process used the device", ", beside other traffic",
                                     ", while other work ran there", ", but no clean retest confirms it"});
constexpr std::string_view see_report = "; see sanity-check report";
constexpr std::string_view wrong_since_words = "; then a wrong result";
constexpr std::string_view seed_words = ", seed ";
constexpr std::string_view outvoted_words = " like devices";

bool can_be_reproduced(const Finding& finding) {
  return finding.reason == Reason::wrong_result && finding.seed.has_value();
}

std::optional<Seed> parse_seed(std::string_view text) {
  const std::size_t start = text.rfind(seed_words);
  if (start == std::string_view::npos) return std::nullopt;
  text.remove_prefix(start + seed_words.size());
  Seed seed = -1;
  std::from_chars(text.begin(), text.end(), seed);
  return seed >= 0 && seed <= largest_seed ? std::optional(seed) : std::nullopt;
}

std::string_view word_for(Reason reason) {
  const auto* found = std::ranges::find(reason_words, reason, [](const auto& entry) { return entry.first; });
  return found == reason_words.end() ? "" : found->second;
}

std::string word_for(Blame blame) {
  return blame == Blame::none ? "" : fmt::format("{}: ", name_of(blame));
}

// "wrong result", "slow", or else the verdict.
std::string_view in_brief(const Finding& finding) {
  const std::string_view word = word_for(finding.reason);
  return word.empty() ? name_of(finding.verdict) : word.substr(0, word.find_last_not_of(": ") + 1);
}

bool take_front(std::string_view& text, std::string_view front) {
  if (!text.starts_with(front)) return false;
  text.remove_prefix(front.size());
  return true;
}

std::string_view take_word(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find(' '));
  text.remove_prefix(std::min(text.size(), word.size() + 1));
  return word;
}

// Only a failure that no node answers for has a place, which ends where the reason's word begins.
void parse_reason(std::string_view text, Finding& finding) {
  for (std::string_view rest = text; !rest.empty(); take_word(rest)) {
    for (const auto& [reason, word] : reason_words) {
      if (!rest.starts_with(word)) continue;
      finding.reason = reason;
      finding.place = text.substr(0, text.size() - rest.size());
      finding.detail = rest.substr(word.size());
      return;
    }
    if (finding.blame == Blame::none) return;
  }
}

// "INC0042", "[OPS-7]", "ticket 4711:", or a link. A sentence in front of our text makes the drain its writer's.
bool is_ticket_number(std::string_view text) {
  constexpr auto labels = std::to_array<std::string_view>(
      {"bug", "case", "change",  "chg", "id", "inc", "incident",   "issue", "jira", "no",     "nr",  "otrs",
       "ref", "req",  "request", "rma", "rt", "see", "servicenow", "snow",  "sr",   "ticket", "tkt", "zendesk"});
  const auto has_digit = [](std::string_view word) {
    return word.find_first_of("0123456789") != std::string_view::npos;
  };
  return has_digit(text) && std::ranges::all_of(split(lower(text), " \t"), [&](const std::string& word) {
           const auto parts = split(word, "#:.,;|-/=[]()");
           return has_digit(word) || parts.empty() || (parts.size() == 1 && std::ranges::count(labels, parts[0]) > 0);
         });
}

// Reads "drill, certify, job 7" and its shorter forms. Returns false for any other text.
bool parse_origin(std::string_view text, DrainReason& reason) {
  const bool drill = take_front(text, "drill, ");
  const bool certify = take_front(text, "certify, ") || text == "certify";
  std::uint32_t job = 0;
  const bool has_job = take_front(text, "job ") && std::from_chars(text.begin(), text.end(), job).ptr == text.end();
  if (!has_job && text != "idle sweep" && text != "certify") return false;
  reason.certify = certify;
  reason.job = job;
  reason.worst.drill = drill ? "drill" : "";
  return true;
}

// Where the brackets that end our text begin, or npos.
std::size_t find_origin(std::string_view text, DrainReason& reason) {
  for (std::size_t open = text.rfind(" ("); open != std::string_view::npos; open = text.substr(0, open).rfind(" (")) {
    const std::size_t close = text.find(')', open);
    if (close != std::string_view::npos && parse_origin(text.substr(open + 2, close - open - 2), reason)) return open;
  }
  return std::string_view::npos;
}

std::string without_joints(std::string_view text) {
  constexpr std::string_view joints = " \t:;,|-";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(joints)));
  return std::string(text.substr(0, text.find_last_not_of(joints) + 1));
}

}  // namespace

std::string Finding::summary() const {
  return fmt::format("{}{}{}{}{}", word_for(blame), place, word_for(reason), detail,
                     excuse_words.at(static_cast<std::size_t>(excuse)));
}

std::string headline(const Finding& finding) {
  std::vector<std::string> words = {finding.check, finding.device, finding.summary()};
  if (finding.verdict == Verdict::inconclusive) words.insert(words.end() - 1, "inconclusive:");
  std::erase(words, "");
  return join(words, " ");
}

std::string headline_with_node(const Finding& finding) {
  return (finding.node.empty() ? "" : finding.node + ": ") + headline(finding);
}

std::string command_to_reproduce(const Finding& finding) {
  if (!can_be_reproduced(finding)) return "";
  return fmt::format("sanity-check run --checks {} --set {}={}", finding.check, seed_setting(finding.check),
                     finding.seed.value_or(0));
}

std::string outvoted_by(std::size_t devices) {
  return fmt::format("differs from {}{}", devices, outvoted_words);
}

void parse_summary(std::string_view text, Finding& finding) {
  for (const Blame blame : {Blame::fabric, Blame::undecided, Blame::unconfirmed}) {
    if (finding.blame == Blame::none && take_front(text, word_for(blame))) finding.blame = blame;
  }
  for (std::size_t excuse = 1; excuse < excuse_words.size() && finding.excuse == Excuse::none; ++excuse) {
    if (!text.ends_with(excuse_words.at(excuse)) || text.starts_with(word_for(Reason::stalled))) continue;
    finding.excuse = static_cast<Excuse>(excuse);
    text.remove_suffix(excuse_words.at(excuse).size());
  }
  finding.reason = reason_behind(finding.verdict);
  finding.detail = text;
  // A passive check's summary can begin with the site's own words, such as the name of a script.
  const Check* check = look_up_check(finding.check);
  if (check != nullptr && check->kind != CheckKind::passive) parse_reason(text, finding);
  const bool can_be_unready = check != nullptr && (check->reads_driver || finding.check == "host");
  if (can_be_unready && text.starts_with(word_for(Reason::not_ready))) parse_reason(text, finding);
  for (std::size_t kind = 1; kind < names(ReferenceKind()).size() && finding.reason == Reason::slow; ++kind) {
    const auto missed = static_cast<ReferenceKind>(kind);
    if (text.find(fmt::format(", {} ", name_of(missed))) != std::string_view::npos) finding.missed = missed;
  }
  if (finding.reason == Reason::wrong_result && text.find(outvoted_words) != std::string_view::npos)
    finding.missed = ReferenceKind::peers;
}

Finding parse_headline(std::string_view text) {
  Finding finding{.verdict = Verdict::fault};
  std::string_view word = take_word(text);
  if (word.ends_with(':')) {
    finding.node = word.substr(0, word.size() - 1);
    word = take_word(text);
  }
  if (look_up_check(word) != nullptr) finding.check = word;
  Finding with_device = finding;
  parse_summary(text, finding);
  if (finding.reason != Reason::unhealthy || finding.blame != Blame::none) return finding;
  with_device.device = take_word(text);
  parse_summary(text, with_device);
  return with_device.reason != Reason::unhealthy || with_device.blame != Blame::none ? with_device : finding;
}

std::string format_drain_reason(const DrainReason& reason) {
  const Finding& worst = reason.worst;
  // The seed is here for a retest, which may have no shared_dir to read it from.
  std::string tail = can_be_reproduced(worst) ? fmt::format("{}{}", seed_words, worst.seed.value_or(0)) : "";
  if (reason.others > 0) tail += fmt::format(", +{} more", reason.others);
  if (reason.brief) tail = reason.certify ? "" : see_report;
  Lines origin = {worst.drill.empty() ? "" : "drill", reason.certify ? "certify" : ""};
  if (reason.job != 0 || !reason.certify)
    origin.push_back(reason.job == 0 ? "idle sweep" : fmt::format("job {}", reason.job));
  std::erase(origin, "");
  tail += fmt::format(" ({})", join(origin));
  const std::string what = reason.brief ? fmt::format("{} {}", worst.check, in_brief(worst)) : headline(worst);
  return printable(std::string(drain_prefix) + what, max_drain_reason_bytes - tail.size()) + tail;
}

std::optional<DrainReason> parse_drain_reason(std::string_view text) {
  const std::size_t start = text.find(drain_prefix);
  if (start == std::string_view::npos) return std::nullopt;
  const std::string_view before = text.substr(0, start);
  text.remove_prefix(start);
  DrainReason reason;
  const std::size_t brackets = find_origin(text, reason);
  const bool whole = brackets != std::string_view::npos;
  if (start > 0 && (!whole || std::isalnum(static_cast<unsigned char>(before.back())) || !is_ticket_number(before)))
    return std::nullopt;
  const std::size_t mark = text.rfind(wrong_since_words);
  reason.wrong_since = mark != std::string_view::npos;
  reason.text = text.substr(0, whole ? text.find(')', brackets) + 1 : mark);
  std::string after(text.substr(reason.text.size()));
  if (reason.wrong_since && mark >= reason.text.size())
    after.erase(mark - reason.text.size(), wrong_since_words.size());
  Lines added = {without_joints(before), without_joints(after)};
  std::erase(added, "");
  reason.added = join(added, " ");
  text = text.substr(0, std::min(brackets, reason.text.size())).substr(drain_prefix.size() - 1);
  take_front(text, " ");
  const std::string drill = reason.worst.drill;
  reason.worst = parse_headline(text);
  reason.worst.drill = drill;
  if (reason.worst.reason == Reason::wrong_result) reason.worst.seed = parse_seed(text);
  reason.silent = reason.worst.check == "host" && reason.worst.detail == stopped_answering;

  take_word(text);
  text = text.substr(0, text.find(see_report));
  reason.brief = text == name_of(Verdict::fault);
  for (const auto& [why, word] : reason_words) {
    if (text != in_brief({.reason = why})) continue;
    reason.brief = true;
    reason.worst.reason = why;
  }
  return reason;
}

std::string with_wrong_result_since(std::string_view reason) {
  return std::string(reason).append(wrong_since_words);
}

}  // namespace sanity::inline core
