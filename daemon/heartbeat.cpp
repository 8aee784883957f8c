#include "daemon/heartbeat.hpp"

#include <algorithm>
#include <charconv>

#include "base/text.hpp"

namespace sanity::daemon {
namespace {

// The ring closes over so many nodes that are silent, or that the job has given back.
constexpr std::size_t longest_gap = 16;
constexpr std::size_t most_jobs_in_pong = 4096;

}  // namespace

std::string encode(const Pong& pong) {
  std::string text = pong.boot + "\n";
  for (std::size_t count = 0; const std::uint32_t job : pong.jobs) {
    if (++count <= most_jobs_in_pong) text.append(std::to_string(job)).append(" ");
  }
  return text;
}

Pong decode_pong(std::string_view text) {
  const auto line_end = std::min(text.find('\n'), text.size());
  Pong pong{printable(text.substr(0, line_end), 64)};
  for (const std::string& word : split(text.substr(line_end), " \n")) {
    std::uint32_t job = 0;
    if (std::from_chars(word.data(), word.data() + word.size(), job).ec == std::errc()) pong.jobs.insert(job);
  }
  return pong;
}

void Heartbeat::set_jobs(const std::map<std::uint32_t, Names>& jobs) {
  rings_.clear();
  for (const auto& [job, nodes] : jobs) {
    const auto place = static_cast<std::size_t>(std::ranges::find(nodes, own_) - nodes.begin());
    for (std::size_t step = 1; place < nodes.size() && step < nodes.size() && step <= longest_gap + 1; ++step)
      rings_[job].push_back(nodes[(place + step) % nodes.size()]);
  }
  std::erase_if(silences_, [&](const auto& entry) { return !rings_.contains(entry.first.first); });
}

void Heartbeat::hear(const std::string& node, Pong pong, Clock::duration now) {
  if (neighbours_.contains(node)) neighbours_[node] = {now, std::move(pong)};
}

bool Heartbeat::is_silent(const std::string& node, Clock::duration now) const {
  return neighbours_.contains(node) && now - neighbours_.at(node).heard > longest_silence;
}

bool Heartbeat::attend(std::uint32_t job, const std::string& node, Clock::duration now, Round& round) {
  round.to_ping.insert(node);
  const std::optional<Pong>& pong = neighbours_.try_emplace(node, Neighbour{now}).first->second.pong;
  if (is_silent(node, now)) {
    Silence& silence = silences_.try_emplace({job, node}, Silence{pong ? pong->boot : "", now}).first->second;
    // A node whose daemon is dead can die later too.
    if (now >= silence.alarm_at) {
      round.alarms.push_back({job, node});
      silence.alarm_at = now + silence.pause;
      silence.pause = std::min<Clock::duration>(2 * silence.pause, std::chrono::minutes(2));
    }
    return true;
  }
  if (!pong) return false;
  if (const auto over = silences_.extract({job, node}); over && over.mapped().boot == pong->boot)
    round.alarms.push_back({job, node, true});
  return !pong->jobs.contains(job);
}

Round Heartbeat::next_round(Clock::duration now) {
  Round round;
  for (const auto& [job, nodes] : rings_) {
    for (const std::string& node : nodes) {
      if (!attend(job, node, now, round)) break;
    }
  }
  std::erase_if(neighbours_, [&](const auto& entry) { return !round.to_ping.contains(entry.first); });
  return round;
}

}  // namespace sanity::daemon
