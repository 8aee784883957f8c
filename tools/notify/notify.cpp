// Reads a stage's record on standard input, and tells the site what it must know of it. Nobody waits for this program.
// An argument replaces the milliseconds for which it waits for the try's other nodes.
// `notify brake on|off WHO CONFIGURATION` tells of the brake's switch instead.
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <future>
#include <iostream>
#include <thread>

#include <fmt/format.h>

#include "base/log.hpp"
#include "store/folders.hpp"
#include "store/job_folder.hpp"
#include "tools/notify/claims.hpp"
#include "tools/notify/election.hpp"
#include "tools/notify/gather.hpp"
#include "tools/notify/known_faults.hpp"
#include "tools/notify/message.hpp"
#include "tools/notify/shared_dir.hpp"
#include "tools/notify/site_command.hpp"
#include "tools/notify/streaks.hpp"
#include "tools/notify/webhook.hpp"

namespace sanity::notify {
namespace {

// Each runs in a thread of its own and says whether it succeeded. The destructor waits for all.
using Deliveries = std::vector<std::future<bool>>;

void start(Deliveries& deliveries, const SiteCommand& command) {
  deliveries.push_back(std::async(std::launch::async, [command] { return run_site_command(command).succeeded; }));
}

Deliveries start_telling(const NotifySettings& settings, const Incident& incident) {
  Deliveries deliveries;
  if (std::ranges::none_of(settings.events, [&](Event event) { return incident.events.contains(event); })) return {};
  syslog(LOG_NOTICE, "%s", title_of(incident).c_str());
  for (const Webhook& webhook : settings.webhooks) {
    const Posting posting{webhook, settings.proxy, fmt::format("webhook {}", deliveries.size() + 1), incident.key,
                          format_message(incident, webhook.format)};
    deliveries.push_back(std::async(std::launch::async, post, posting));
  }
  if (!settings.command.empty()) {
    start(deliveries, {"notify.command",
                       settings.command,
                       {{"SANITY_KEY", incident.key}, {"SANITY_DRILL", incident.is_drill() ? "1" : "0"}},
                       format_message(incident, WebhookFormat::json) + "\n"});
  }
  return deliveries;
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
           {"SANITY_STAGE", std::string(name_of(record.stage))},
           {"SANITY_KEY", fmt::format("{}.drained.{}", node, record.time)},
           {"SANITY_DRILL", is_drill(record, node) ? "1" : "0"}}};
}

// Does the work where the known faults are kept; nothing if they cannot be had. A shared_dir that fails is given up for
// the rest of this run.
template <typename Work>
auto with_known_faults(Config& config, const Work& work) {
  std::optional<decltype(work(config.state_dir))> result;
  const auto in_shared = [&] { result = in_shared_dir([work, root = config.shared_dir] { return work(root); }); };
  if (!config.shared_dir.empty() && !or_log(in_shared)) config.shared_dir.clear();
  if (!result) or_log([&] { result = work(config.state_dir); });
  return result;
}

// A prolog that fails keeps its record twice. A full state_dir must not silence it.
bool is_first_time(const Config& config, const std::string& name) {
  bool first = true;
  or_log([&] { first = Claims(config.state_dir).take(name); });
  return first;
}

Deliveries tell_of_change(Config& config, const Record& record) {
  if (!changes_node(record) || !is_first_time(config, change_in(record, "", false).key)) return {};
  const auto afresh = [record](const fs::path& root) { return start_afresh(root, record); };
  const LastDrain drain = with_known_faults(config, afresh).value_or(LastDrain());
  return start_telling(config.notify, change_in(record, drain.reason, drain.drill || is_drill(record)));
}

Deliveries start_on_drain(const Config& config, const Record& record, const Deliveries& message,
                          Clock::time_point job_ended) {
  if (config.notify.on_drain.empty() || record.drained.empty()) return {};
  // The site's command may reboot this node, so the message, and the stage that ends the job, have a head start.
  const auto head_start = Clock::now() + 15s;
  for (const auto& delivery : message) delivery.wait_until(head_start);
  std::this_thread::sleep_until(job_ended);
  Deliveries commands;
  for (const std::string& node : record.drained) start(commands, on_drain(config.notify.on_drain, record, node));
  return commands;
}

void tell_of_checks(Config& config, const Record& record, std::chrono::milliseconds wait) {
  News news;
  or_log([&] { news.streak = follow_streaks(config.state_dir, record, config.notify.inconclusive_in_a_row); });
  const bool troubled = has_failed(record) || !news.streak.empty();
  if (troubled && !is_first_time(config, identity_of(record))) return;
  const auto job_ended = Clock::now() + wait;
  const auto enter = [record](const fs::path& root) { return enter_faults(root, record); };
  news.failure = with_known_faults(config, enter).value_or(has_failed(record));
  if (!troubled) return;

  prepare_webhooks();
  const auto [incident, left_out] = gather_incident(config, record, news, wait);
  Deliveries message = incident ? start_telling(config.notify, *incident) : Deliveries();
  const Deliveries commands = start_on_drain(config, record, message, job_ended);
  const bool heard = std::ranges::count_if(message, &std::future<bool>::get) > 0;
  // The next job that meets the fault tries again.
  if (left_out || (incident && !heard)) {
    with_known_faults(config, [record, nodes = incident ? incident->nodes : std::set{record.node}](
                                  const fs::path& root) { return withdraw_faults(root, record, nodes), true; });
  }
}

void notify(const Record& record, std::chrono::milliseconds wait) {
  if (record.stage == Stage::gate) return;
  Config config = store::with_sound_state_dir(store::JobFolder(record.job).config());
  if (changes_node(record)) prepare_webhooks();
  const Deliveries change = tell_of_change(config, record);
  tell_of_checks(config, record, wait);
}

void run(const Arguments& arguments) {
  if (arguments.size() == 4 && arguments[0] == "brake") {
    prepare_webhooks();
    start_telling(load_config(arguments[3]).notify,
                  turn_of_brake(arguments[1] == "on", arguments[2], std::time(nullptr)));
    return;
  }
  std::string line;
  std::getline(std::cin, line);
  notify(decode_record(line),
         arguments.empty() ? gathering_time : std::chrono::milliseconds(parse_integer(arguments[0], 0, 60'000)));
}

}  // namespace
}  // namespace sanity::notify

int main(int count, char** arguments) {
  sanity::open_log("sanity-check", LOG_PID | LOG_PERROR);
  umask(022);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  try {
    sanity::notify::run({arguments + 1, arguments + count});
  } catch (const std::exception& error) {
    syslog(LOG_ERR, "nobody was notified: %s", sanity::printable(error.what(), 600).c_str());
    _exit(2);
  }
  // A thread may still be stuck in shared_dir.
  _exit(0);
}
