#include "slurm/accounting.hpp"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <future>

#include <fmt/chrono.h>
#include <fmt/format.h>

#include "base/subprocess.hpp"
#include "slurm/sacct_cache.hpp"

namespace sanity::slurm {
namespace {

constexpr auto query_limit = 10min;
// slurmdbd holds a whole answer in its memory, and sites limit a query's range.
constexpr std::int64_t window_seconds = std::chrono::seconds(std::chrono::days(30)).count();
constexpr int queries_at_once = 3;
constexpr std::string_view sacct_fields = "JobID,JobIDRaw,State,Start,End,ElapsedRaw,NNodes,AllocTRES,AdminComment";
// An AdminComment may hold any printable character, and line ends too.
constexpr char sacct_delimiter = '\x1f';

// 0 for Unknown and None.
std::int64_t integer_at_start(std::string_view text) {
  std::int64_t value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

std::string_view take_until(std::string_view& text, char delimiter) {
  const std::string_view field = text.substr(0, text.find(delimiter));
  text.remove_prefix(std::min(text.size(), field.size() + 1));
  return field;
}

// The count of any type if that is tracked, and otherwise the sum of the types.
std::int32_t gpus_in_tres(std::string_view tres) {
  std::int64_t typed = 0;
  while (!tres.empty()) {
    std::string_view count = take_until(tres, ',');
    const std::string_view name = take_until(count, '=');
    if (name == "gres/gpu") return static_cast<std::int32_t>(integer_at_start(count));
    if (name.starts_with("gres/gpu:")) typed += integer_at_start(count);
  }
  return static_cast<std::int32_t>(typed);
}

TryEnd end_in_state(std::string_view state) {
  if (state == "COMPLETED") return TryEnd::completed;
  if (state == "REQUEUED") return TryEnd::requeued;
  if (state == "NODE_FAIL") return TryEnd::node_failed;
  if (state == "RESIZING") return TryEnd::resized;
  return state == "RUNNING" || state == "SUSPENDED" ? TryEnd::running : TryEnd::other;
}

// Slurm reads a date in the local zone, where an hour of each year comes twice, so `query` makes that UTC.
std::string date_for_slurm(std::int64_t time) {
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}", fmt::gmtime(static_cast<std::time_t>(std::max<std::int64_t>(time, 1))));
}

// Unlike Commands::call, it may take minutes, and several may run at once.
std::string query(const Commands& commands, std::string_view name, const Arguments& arguments) {
  Launch launch = commands.launch(name, arguments);
  launch.environment["TZ"] = "UTC0";
  Subprocess command(std::move(launch), query_limit, true, std::string::npos);
  const auto status = command.finish().status();
  if (command.start_error() != 0)
    throw Error(fmt::format("cannot run {}: {}", name, std::generic_category().message(command.start_error())));
  if (!status) throw Error(fmt::format("{} did not answer in {} minutes", name, query_limit.count()));
  // sacct tells of some errors, such as a range that is too long, and still exits with 0.
  if (*status != 0 || (command.output().empty() && command.last_line().find("error") != std::string::npos))
    throw Error(fmt::format("{} failed: {}", name, printable(command.last_line(), 200)));
  return command.output();
}

std::string ask_sacctmgr(const Commands& commands, Arguments arguments) {
  arguments.insert(arguments.begin(), {"--noheader", "--parsable2", "show"});
  return query(commands, "sacctmgr", arguments);
}

// What slurmdbd hides from this user. It does so without a word, so a part would be taken for the whole.
Names private_data(const Commands& commands) {
  std::map<std::string, std::string> settings;
  // slurmdbd's own come last.
  for (const std::string& line : split(ask_sacctmgr(commands, {"configuration"}), "\n")) {
    if (const auto parts = split(line, "="); parts.size() == 2) settings[parts[0]] = lower(parts[1]);
  }
  Names hidden = split(settings["PrivateData"], ",");
  if (getuid() == 0 || settings["SlurmUser"].ends_with(fmt::format("({})", getuid())) || hidden == Names{"none"})
    return {};
  const passwd* user = getpwuid(getuid());
  if (user == nullptr) return hidden;
  const std::string level =
      lower(ask_sacctmgr(commands, {"user", fmt::format("Name={}", user->pw_name), "format=AdminLevel"}));
  return level.starts_with("operator") || level.starts_with("admin") ? Names() : hidden;
}

bool tracks_gpus(const Commands& commands) {
  return std::ranges::any_of(
      split(ask_sacctmgr(commands, {"tres", "format=Type,Name"}), "\n"),
      [](const std::string& tres) { return tres == "gres|gpu" || tres.starts_with("gres|gpu:"); });
}

// Only the controller knows the cluster's name, and clusters may share a home and a slurmdbd.
SacctCache cache_for(const Commands& commands, const fs::path& folder) {
  try {
    std::string source(sacct_fields);
    for (const std::string& line : split(commands.call_once("scontrol", {"show", "config"}), "\n")) {
      if (line.starts_with("ClusterName") || line.starts_with("AccountingStorageHost")) source += line;
    }
    return {folder, source};
  } catch (const Error&) {
    return {};
  }
}

// Those that ran at any time from `from` to before `to`.
std::vector<AccountedTry> tries_of_window(const Commands& commands, std::int64_t from, std::int64_t to,
                                          const AccountingQuery& wanted, const SacctCache& cache) {
  // The controller holds records back while slurmdbd is away.
  constexpr std::int64_t settle_seconds = 2L * 86'400;
  constexpr std::size_t least_rows_to_cache = 5000;
  const bool is_over = to - from == window_seconds && to + settle_seconds < wanted.until;
  if (const auto answer = is_over && !wanted.fresh ? cache.find(from) : std::nullopt) return parse_sacct(*answer);
  // Without --state, sacct leaves out tries that were requeued as soon as they began.
  const std::string answer =
      query(commands, "sacct",
            {"--local", "--allusers", "--allocations", "--duplicates", "--state=running", "--noconvert", "--noheader",
             "--parsable", fmt::format("--delimiter={}", sacct_delimiter), fmt::format("--format={}", sacct_fields),
             "--starttime=" + date_for_slurm(from - 1), "--endtime=" + date_for_slurm(to)});
  auto tries = parse_sacct(answer);
  if (is_over && tries.size() >= least_rows_to_cache && std::ranges::count(tries, 0, &AccountedTry::end) == 0) {
    cache.keep(from, answer);
  } else if (is_over) {
    cache.forget(from);
  }
  return tries;
}

std::vector<AccountedTry> read_tries(const Commands& commands, const AccountingQuery& wanted) {
  // Windows lie at fixed times, so that a later run finds them in the cache. A short period is asked for as it is.
  const bool is_long = wanted.until - wanted.since > 2 * window_seconds;
  const std::int64_t first = is_long ? wanted.since - wanted.since % window_seconds : wanted.since;
  const SacctCache cache = is_long ? cache_for(commands, wanted.cache_folder) : SacctCache();
  std::vector<std::vector<AccountedTry>> windows((wanted.until - first) / window_seconds + 1);
  std::atomic<std::size_t> next = 0;
  const auto read_windows = [&] {
    for (std::size_t turn = next++; turn < windows.size(); turn = next++) {
      // The latest first, since they are not in the cache.
      const std::size_t index = windows.size() - 1 - turn;
      const std::int64_t from = first + static_cast<std::int64_t>(index) * window_seconds;
      const std::int64_t to = std::min(from + window_seconds, wanted.until + 1);
      try {
        windows[index] = tries_of_window(commands, from, to, wanted, cache);
      } catch (const std::runtime_error&) {
        next = windows.size();
        throw;
      }
      // A try belongs to the window in which it began, or else to the first.
      std::erase_if(windows[index], [&](const AccountedTry& row) {
        return row.start >= to || (row.start < from && index > 0) || (row.end != 0 && row.end < wanted.since);
      });
    }
  };
  std::array<std::future<void>, queries_at_once> readers;
  for (std::future<void>& reader : readers) reader = std::async(std::launch::async, read_windows);
  for (std::future<void>& reader : readers) reader.get();
  std::vector<AccountedTry> tries;
  for (auto& window : windows) std::ranges::move(std::exchange(window, {}), std::back_inserter(tries));
  return tries;
}

NodeEvents read_node_events(const Commands& commands, std::int64_t since, std::int64_t until) {
  return parse_node_events(
      ask_sacctmgr(commands, {"event", "Event=Node", "Start=" + date_for_slurm(since),
                              "End=" + date_for_slurm(until + 1), "format=NodeName,Start,End,StateRaw,Reason"}));
}

}  // namespace

std::vector<AccountedTry> parse_sacct(std::string_view text) {
  std::vector<AccountedTry> tries;
  const auto field = [&] { return take_until(text, sacct_delimiter); };
  for (std::string_view name = trim(field()); !text.empty(); name = trim(field())) {
    AccountedTry row{.job = static_cast<std::uint32_t>(integer_at_start(field())), .how = end_in_state(field())};
    row.start = integer_at_start(field());
    row.end = integer_at_start(field());
    row.seconds = integer_at_start(field());
    row.nodes = static_cast<std::int32_t>(integer_at_start(field()));
    row.gpus = gpus_in_tres(field());
    const std::string_view comment = field();
    // Each part of a heterogeneous job has the comment of the whole.
    const bool later_part = name.find('+') != std::string_view::npos && !name.ends_with("+0");
    if (!later_part && comment.find("[sanity") != std::string_view::npos) row.admin_comment = comment;
    if (row.job != 0 && row.start != 0 && row.nodes > 0) tries.push_back(std::move(row));
  }
  return tries;
}

NodeEvents parse_node_events(std::string_view text) {
  // As in slurm.h. A node that is only powered down, or has yet to register, has an event too.
  constexpr std::int64_t base_mask = 0xf;
  constexpr std::int64_t down = 1;
  constexpr std::int64_t drain_or_fail = 0x200 | 0x2000;
  NodeEvents events;
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    const std::string node(take_until(line, '|'));
    NodeEvent event{integer_at_start(take_until(line, '|')), integer_at_start(take_until(line, '|'))};
    const std::int64_t state = integer_at_start(take_until(line, '|'));
    const bool is_down = (state & base_mask) == down;
    event.reason = line;
    event.died = is_down && (line == "Not responding" || line.starts_with("Node unexpectedly rebooted"));
    if (event.start > 0 && (is_down || (state & drain_or_fail) != 0)) events[node].push_back(std::move(event));
  }
  for (auto& [node, own] : events) std::ranges::stable_sort(own, {}, &NodeEvent::start);
  return events;
}

int gpus_in_gres(std::string_view gres) {
  std::int64_t count = 0;
  while (!gres.empty()) {
    // As in gpu:h100:8(S:0,1), whose comma makes an entry that is no GPU's.
    std::string_view entry = take_until(gres, ',');
    entry = take_until(entry, '(');
    if (entry == "gpu") ++count;
    if (entry.starts_with("gpu:")) count += integer_at_start(entry.substr(entry.rfind(':') + 1));
  }
  return static_cast<int>(count);
}

std::map<std::string, int> gpus_by_node(const Commands& commands) {
  std::map<std::string, int> gpus;
  for (Row& row : commands.table("sinfo", {"--all", "--Node"}, {"NodeList", "Gres"}))
    gpus[row["NodeList"]] = gpus_in_gres(row["Gres"]);
  return gpus;
}

Accounting read_accounting(const Commands& commands, const AccountingQuery& wanted) {
  Accounting accounting;
  Names hidden;
  try {
    hidden = private_data(commands);
  } catch (const std::runtime_error& error) {
    accounting.notes.push_back(fmt::format("Slurm's accounting cannot be read ({}).", error.what()));
    return accounting;
  }
  const auto read_part = [&](const std::string& part, const auto& read) {
    try {
      if (std::ranges::count(hidden, part) > 0)
        throw Error(fmt::format("PrivateData={} shows them only to root and Slurm's operators", part));
      read();
    } catch (const std::runtime_error& error) {
      accounting.notes.push_back(fmt::format("The {} in Slurm's accounting cannot be read ({}).", part, error.what()));
    }
  };
  read_part("events", [&] { accounting.events = read_node_events(commands, wanted.events_since, wanted.until); });
  read_part("jobs", [&] {
    accounting.counts_gpus = tracks_gpus(commands);
    accounting.tries = read_tries(commands, wanted);
  });
  return accounting;
}

}  // namespace sanity::slurm
