#include "core/config/keys.hpp"

namespace sanity::inline core {
namespace {

Webhook read_webhook(const Setting& entry) {
  Webhook webhook;
  read_group(entry, {{"url", [&](const Setting& s) { webhook.url = trim(as_text(s)); }},
                     {"url_file", [&](const Setting& s) { webhook.url_file = as_path(s); }},
                     {"format", name_into(webhook.format)}});
  const std::string url = lower(webhook.url);
  if (url.empty() == webhook.url_file.empty() ||
      !(url.empty() || url.starts_with("http://") || url.starts_with("https://"))) {
    throw InputError("a webhook needs either a 'url' that begins with http:// or https://, or a 'url_file'.");
  }
  return webhook;
}

Proxy read_proxy(const Setting& group) {
  Proxy proxy;
  read_group(group, {{"url", [&](const Setting& s) { proxy.url = trim(as_text(s)); }},
                     {"url_file", [&](const Setting& s) { proxy.url_file = as_path(s); }},
                     {"except", [&](const Setting& s) { proxy.except = split(join(as_texts(s), ","), ", "); }}});
  if (!proxy.url.empty() && !proxy.url_file.empty()) throw InputError("a proxy has a 'url' or a 'url_file', not both.");
  const std::string url = lower(proxy.url);
  const std::size_t end = url.find("://");
  constexpr auto schemes = std::to_array<std::string_view>({"http", "https", "socks4", "socks4a", "socks5", "socks5h"});
  if (end != std::string::npos) choose("kind of proxy", url.substr(0, end), schemes);
  return proxy;
}

std::vector<Event> as_events(const Setting& setting) {
  std::vector<Event> events;
  for (const std::string& word : split(join(as_texts(setting), ","), ", "))
    events.push_back(parse_name<Event>("event", word));
  return events;
}

}  // namespace

Keys operations_keys(Config& config) {
  HistorySettings& history = config.history;
  NotifySettings& notify = config.notify;
  SweepSettings& sweep = config.sweep;
  DaemonSettings& daemon = config.daemon;
  return {
      {"history",
       group_of({{"keep", [&](const Setting& s) { history.keep = as_duration(s, longest_history); }},
                 {"offender_drains", [&](const Setting& s) { history.offender_drains = as_integer(s, 2, 1000); }},
                 {"offender_window", duration_into(history.offender_window)}})},
      {"notify", group_of({{"webhooks", list_into(notify.webhooks, read_webhook)},
                           {"command", [&](const Setting& s) { notify.command = as_command(s); }},
                           {"on_drain", [&](const Setting& s) { notify.on_drain = as_command(s); }},
                           {"proxy", [&](const Setting& s) { notify.proxy = read_proxy(s); }},
                           {"events", [&](const Setting& s) { notify.events = as_events(s); }},
                           {"inconclusive_in_a_row",
                            [&](const Setting& s) { notify.inconclusive_in_a_row = as_integer(s, 1, 1000); }}})},
      {"sweep", group_of({{"checks", [&](const Setting& s) { sweep.checks = as_checks(s); }},
                          {"resume", [&](const Setting& s) { sweep.resume = as_flag(s); }},
                          {"interval", [&](const Setting& s) { sweep.interval = as_duration_or_never(s); }}})},
      {"daemon", group_of({{"port", [&](const Setting& s) { daemon.port = as_integer(s, 1, 65535); }},
                           {"key_file", [&](const Setting& s) { daemon.key_file = as_path(s); }},
                           {"settle_time", duration_into(daemon.settle_time)}})},
  };
}

}  // namespace sanity::inline core
