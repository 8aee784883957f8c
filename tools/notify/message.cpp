#include "tools/notify/message.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "core/protocol/json.hpp"

namespace sanity::notify {
namespace {

// Slack refuses a section of more than 3,000 characters, and a person reads no more than a few lines.
constexpr std::size_t most_lines = 4;
constexpr std::size_t most_line_bytes = 250;
constexpr std::size_t most_section_bytes = 3000;

std::string some_of(const std::set<std::string>& nodes) {
  constexpr std::size_t most_named = 8;
  if (nodes.size() <= most_named) return join(nodes);
  const std::vector<std::string> first(nodes.begin(), std::next(nodes.begin(), most_named));
  return fmt::format("{} and {} more", join(first), nodes.size() - most_named);
}

Names jobs_in_doubt(const Incident& incident) {
  Names lines;
  for (const Exposure& exposure : incident.exposures) {
    Names jobs;
    for (const ExposedJob& job : exposure.jobs) jobs.push_back(fmt::format("{} of {}", job.job, job.user));
    if (!jobs.empty()) lines.push_back(fmt::format("{}: {}: {}", exposure.node, in_one_line(exposure), join(jobs)));
  }
  return lines;
}

std::string change_title(const Incident& incident) {
  const auto has = [&](Event event) { return incident.events.contains(event); };
  // Its comment says if it failed.
  if (has(Event::remedied) && incident.events.size() == 1) {
    return fmt::format("{} was begun on {}, as the driver asks",
                       incident.remedy == Remedy::reboot ? "a reboot" : "a GPU reset", some_of(incident.nodes));
  }
  Names done;
  if (has(Event::repaired)) done.emplace_back("repaired");
  if (has(Event::resumed)) done.emplace_back("resumed");
  return fmt::format("{} was {} {}", some_of(incident.nodes), join(done, " and "),
                     incident.by.empty() ? "automatically" : "by " + incident.by);
}

std::string failure_title(const Incident& incident) {
  const std::string owner = incident.user.empty() ? "" : " of " + incident.user;
  const std::string subject =
      incident.job == 0 ? fmt::format("the {}", name_of(incident.stage)) : fmt::format("job {}{}", incident.job, owner);
  const std::string where = incident.nodes.empty() ? "" : " on " + some_of(incident.nodes);
  std::string title = incident.events.contains(Event::failed)
                          ? fmt::format("{} {}failed its checks{}", subject, incident.follow_up ? "also " : "", where)
                          : fmt::format("the checks keep coming out inconclusive{}, last in {}", where, subject);
  if (incident.action != JobAction::ran) title += fmt::format(" and was {}", name_of(incident.action));
  if (!incident.drained.empty()) title += "; drained " + some_of(incident.drained);
  if (incident.events.contains(Event::brake)) title += "; the brake has tripped, and no more nodes are drained";
  return title;
}

bool tells_of_change(const Incident& incident) {
  return std::ranges::any_of(std::array{Event::resumed, Event::repaired, Event::remedied},
                             [&](Event event) { return incident.events.contains(event); });
}

std::string where_to_look(const Incident& incident) {
  if (incident.events.contains(Event::brake_on) || incident.events.contains(Event::brake_off)) return "brake";
  if (tells_of_change(incident)) return "history " + some_of(incident.nodes);
  return incident.job == 0 ? "nodes" : fmt::format("report {}", incident.job);
}

std::string text_of(const Incident& incident) {
  std::vector<std::string> lines = {"sanity-check: " + title_of(incident)};
  if (!incident.drilled.empty() && !incident.is_drill()) lines.push_back("Only a drill: " + some_of(incident.drilled));
  if (!incident.comment.empty()) lines.push_back("Note: " + printable(incident.comment, most_line_bytes));
  const Names jobs = jobs_in_doubt(incident);
  for (const auto* texts : {&incident.reasons, &incident.notes, &jobs}) {
    for (std::size_t i = 0; i < std::min(texts->size(), most_lines); ++i) {
      lines.push_back(printable(texts->at(i), most_line_bytes));
    }
    if (texts->size() > most_lines) lines.push_back(fmt::format("and {} more", texts->size() - most_lines));
  }
  if (incident.events.contains(Event::brake)) lines.emplace_back("See: sanity-check brake");
  lines.push_back("See: sanity-check " + where_to_look(incident));
  return join(lines, "\n");
}

std::string escaped_for_slack(std::string_view text) {
  const std::map<char, std::string_view> entities = {{'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}};
  std::string escaped;
  for (const char& letter : text) {
    const auto entity = entities.find(letter);
    const std::string_view piece = entity == entities.end() ? std::string_view(&letter, 1) : entity->second;
    if (escaped.size() + piece.size() > most_section_bytes) break;
    escaped += piece;
  }
  return escaped;
}

}  // namespace

std::string title_of(const Incident& incident) {
  if (incident.events.contains(Event::brake_on))
    return printable(incident.by, 100) + " put the brake on: the checks only observe, on every node";
  if (incident.events.contains(Event::brake_off))
    return printable(incident.by, 100) + " took the brake off: the checks act as configured";
  const std::string title = tells_of_change(incident) ? change_title(incident) : failure_title(incident);
  return printable((incident.is_drill() ? "DRILL: " : "") + title, 600);
}

std::string format_message(const Incident& incident, WebhookFormat format) {
  if (format == WebhookFormat::slack) {
    return dump({{"text", escaped_for_slack(text_of(incident))},
                 {"mrkdwn", false},
                 {"unfurl_links", false},
                 {"unfurl_media", false}});
  }
  return dump({{"schema", 1},
               {"key", incident.key},
               {"drill", incident.is_drill()},
               {"drilled", incident.drilled},
               {"by", incident.by},
               {"comment", incident.comment},
               {"remedy", incident.remedy},
               {"events", incident.events},
               {"time", incident.time},
               {"stage", incident.stage},
               {"job", incident.job},
               {"restart", incident.restart},
               {"user", incident.user},
               {"fate", incident.action},
               {"follow_up", incident.follow_up},
               {"nodes", incident.nodes},
               {"drained", incident.drained},
               {"spared", incident.spared},
               {"reasons", incident.reasons},
               {"notes", incident.notes},
               {"findings", incident.findings},
               {"exposures", incident.exposures},
               {"text", text_of(incident)}});
}

}  // namespace sanity::notify
