#include "tools/certify/examiners.hpp"

#include <csignal>

#include <fmt/format.h>

#include "core/policy/decision.hpp"
#include "core/protocol/frames.hpp"
#include "tools/certify/examiner.hpp"

namespace sanity::certify {
namespace {

using namespace std::chrono_literals;

Launch in_own_session(Launch launch) {
  launch.lifetime = Lifetime::own_session;
  return launch;
}

void note_live(Evidence& evidence, const std::string& node, const std::string& line) {
  if (auto dropout = probes::decode_dropout(line)) {
    dropout->node = node;
    std::fprintf(stderr, "certify: %s: %s\n", node.c_str(), printable(headline(from_outcome(*dropout)), 300).c_str());
    evidence.dropouts.push_back(std::move(*dropout));
  } else {
    const auto [device, point] = probes::decode_point(line);
    evidence.nodes.at(node).curves[device].push_back(point);
  }
}

}  // namespace

Examiners::Examiners(Launch launch, const Config& config, Evidence& evidence, std::function<void()> tick)
    : evidence_(evidence),
      tick_(std::move(tick)),
      patience_(config.limits.collective_hang_timeout),
      patience_at_first_(patience_ + config.limits.prolog_budget),
      channel_(in_own_session(std::move(launch))) {}

// Killed outright, salloc would leave its allocation behind.
Examiners::~Examiners() {
  channel_.hang_up();
  for (const auto until = Clock::now() + 5s; first_heard_ && !channel_.ended() && Clock::now() < until;)
    channel_.listen();
  Process& launcher = channel_.launcher();
  if (channel_.ended() && launcher.wait_for(2s)) return;
  launcher.signal(SIGHUP);
  launcher.wait_for(10s);
}

Names Examiners::nodes() const {
  Names names;
  for (const auto& [name, node] : evidence_.nodes) {
    if (node.lost.empty()) names.push_back(name);
  }
  return names;
}

std::optional<std::pair<std::string, Reply>> Examiners::hear(const std::string& line) {
  const auto frame = parse_frame(line);
  if (!frame) {
    const std::string said = printable(trim(line), 300);
    if (!said.empty()) std::fprintf(stderr, "%s\n", said.c_str());
    if (complaint_.empty() && said.find("error") != std::string::npos) complaint_ = ": " + said;
    return std::nullopt;
  }
  const auto sender = awaited_.find(frame->node);
  if (sender == awaited_.end()) return std::nullopt;
  const std::string& node = frame->node;
  sender->second.heard = clock_.now();
  first_heard_ = first_heard_.value_or(clock_.now());
  try {
    if (frame->mark == frame_is_live) {
      note_live(evidence_, node, frame->text);
      return std::nullopt;
    }
    sender->second.frames += frame->text;
    if (frame->mark != frame_ends) return std::nullopt;
    return std::pair(node, decode_reply(awaited_.extract(sender).mapped().frames));
  } catch (const std::exception& error) {
    evidence_.nodes.at(node).lost = "its answer was unreadable: " + printable(error.what(), 100);
    awaited_.erase(node);
    return std::nullopt;
  }
}

void Examiners::give_up_on_silent() {
  if (!first_heard_) return;
  const auto now = clock_.now();
  const auto patience = serial_ == 1 ? patience_at_first_ : patience_;
  std::erase_if(awaited_, [&](const auto& entry) {
    if (now - std::max(entry.second.heard, *first_heard_) < patience) return false;
    evidence_.nodes.at(entry.first).lost =
        fmt::format("it stopped answering, {:.0f} s after the start", evidence_.seconds);
    std::fprintf(stderr, "certify: %s does not answer; going on without it\n", entry.first.c_str());
    return true;
  });
}

std::map<std::string, Reply> Examiners::ask(Command command, const std::function<void(const Reply&)>& arrived) {
  command.serial = ++serial_;
  channel_.say(command);
  for (const std::string& node : nodes()) awaited_[node] = {clock_.now()};

  std::map<std::string, Reply> replies;
  while (!awaited_.empty() && !channel_.ended()) {
    for (const std::string& line : channel_.listen()) {
      auto answer = hear(line);
      if (answer && arrived) arrived(answer->second);
      if (answer) replies.insert(std::move(*answer));
    }
    tick_();
    give_up_on_silent();
  }
  if (!awaited_.empty()) throw AllLost((first_heard_ ? "the job was ended" : "the job did not start") + complaint_);
  if (replies.empty()) throw AllLost("no node answers");
  return replies;
}

}  // namespace sanity::certify
