// Reads a stage's record on standard input, and tells the site what it must know of it. Nobody waits for this program.
// An argument replaces the milliseconds for which it waits for the try's other nodes.
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <future>
#include <iostream>
#include <thread>

#include <fmt/format.h>

#include "store/folders.hpp"
#include "store/job_folder.hpp"
#include "tools/notify/claims.hpp"
#include "tools/notify/election.hpp"
#include "tools/notify/gather.hpp"
#include "tools/notify/message.hpp"
#include "tools/notify/site_command.hpp"
#include "tools/notify/streaks.hpp"
#include "tools/notify/webhook.hpp"

namespace sanity::notify {
namespace {

// Each runs in a thread of its own, and the destructor waits for all.
using Subprocesses = std::vector<std::future<void>>;

void start(Subprocesses& subprocesses, const SiteCommand& command) {
  subprocesses.push_back(std::async(std::launch::async, [command] { run_site_command(command); }));
}

Subprocesses start_telling(const NotifySettings& settings, const Incident& incident) {
  Subprocesses subprocesses;
  if (std::ranges::none_of(settings.events, [&](Event event) { return incident.events.contains(event); })) return {};
  syslog(LOG_NOTICE, "%s", title_of(incident).c_str());
  for (const Webhook& webhook : settings.webhooks) {
    subprocesses.push_back(std::async(std::launch::async, post, webhook,
                                      fmt::format("webhook {}", subprocesses.size() + 1),
                                      format_message(incident, webhook.format)));
  }
  if (!settings.command.empty()) {
    start(subprocesses, {"notify.command", settings.command, {}, format_message(incident, WebhookFormat::json) + "\n"});
  }
  return subprocesses;
}

SiteCommand on_drain(std::vector<std::string> arguments, const Record& record, const std::string& node) {
  const std::string reason = reason_for(record, node);
  arguments.insert(arguments.end(), {node, reason});
  return {"notify.on_drain for " + node,
          std::move(arguments),
          {{"SANITY_NODE", node},
           {"SANITY_REASON", reason},
           {"SANITY_JOB", std::to_string(record.job)},
           {"SANITY_USER", record.user},
           {"SANITY_STAGE", std::string(name_of(record.stage))}}};
}

// Nothing, if the record calls for no message. A full state_dir must not silence a failure.
std::optional<News> news_in(const Config& config, const Record& record) {
  News news;
  try {
    news = follow_streaks(config.state_dir, record, config.notify.inconclusive_in_a_row);
    const bool failure = has_failed(record) && !(news.same_failure && record.drained.empty());
    // A prolog that fails keeps its record twice.
    if ((!failure && news.streak.empty()) || !Claims(config.state_dir).take(identity_of(record))) return std::nullopt;
  } catch (const std::system_error& error) {
    syslog(LOG_WARNING, "%s", error.what());
    if (!has_failed(record)) return std::nullopt;
  }
  return news;
}

void notify(const Record& record, std::chrono::milliseconds wait) {
  if (record.stage == Stage::gate) return;
  const Config config = store::with_sound_state_dir(store::JobFolder(record.job).config());
  const auto news = news_in(config, record);
  if (!news) return;

  const auto job_ended = Clock::now() + wait;
  prepare_webhooks();
  const auto incident = gather_incident(config, record, news->streak, wait);
  Subprocesses subprocesses = incident ? start_telling(config.notify, *incident) : Subprocesses();
  if (config.notify.on_drain.empty() || record.drained.empty()) return;
  // The site's command may reboot this node, so the message, and the stage that ends the job, have a head start.
  const auto head_start = Clock::now() + 15s;
  for (const auto& subprocess : subprocesses) subprocess.wait_until(head_start);
  std::this_thread::sleep_until(job_ended);
  for (const std::string& node : record.drained) start(subprocesses, on_drain(config.notify.on_drain, record, node));
}

}  // namespace
}  // namespace sanity::notify

int main(int count, char** arguments) {
  using std::chrono::milliseconds;
  openlog("sanity-check", LOG_PID | LOG_PERROR, LOG_DAEMON);
  umask(022);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  try {
    std::string line;
    std::getline(std::cin, line);
    sanity::notify::notify(sanity::decode_record(line),
                           count > 1 ? milliseconds(sanity::parse_integer(arguments[1], 0, 60'000))
                                     : milliseconds(sanity::notify::gathering_time));
  } catch (const std::exception& error) {
    syslog(LOG_ERR, "nobody was notified: %s", sanity::printable(error.what(), 600).c_str());
    _exit(2);
  }
  // A thread may still be stuck in shared_dir.
  _exit(0);
}
