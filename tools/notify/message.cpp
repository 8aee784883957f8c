#include "tools/notify/message.hpp"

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

std::string text_of(const Incident& incident) {
  std::vector<std::string> lines = {"sanity-check: " + title_of(incident)};
  const Names jobs = jobs_in_doubt(incident);
  for (const auto* texts : {&incident.reasons, &incident.notes, &jobs}) {
    for (std::size_t i = 0; i < std::min(texts->size(), most_lines); ++i) {
      lines.push_back(printable(texts->at(i), most_line_bytes));
    }
    if (texts->size() > most_lines) lines.push_back(fmt::format("and {} more", texts->size() - most_lines));
  }
  if (incident.events.contains(Event::brake)) lines.emplace_back("See: sanity-check brake");
  lines.push_back(incident.job == 0 ? "See: sanity-check nodes"
                                    : fmt::format("See: sanity-check report {}", incident.job));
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
  return printable(title, 600);
}

std::string format_message(const Incident& incident, WebhookFormat format) {
  if (format == WebhookFormat::slack) {
    return dump({{"text", escaped_for_slack(text_of(incident))},
                 {"mrkdwn", false},
                 {"unfurl_links", false},
                 {"unfurl_media", false}});
  }
  return dump({{"schema", 1},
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
