#include "daemon/gather/job_feeds.hpp"

#include <syslog.h>

#include <fmt/format.h>

#include "daemon/task.hpp"

namespace sanity::daemon {
namespace {

// A daemon drops a caller that has said nothing for 15 s.
constexpr double greeting_seconds = 10;
// A new daemon-ranks would know nothing of the ranks that have died, so a slow one is waited for.
constexpr double longest_quiet = 10;
constexpr double longest_dial_pause = 8;
constexpr int most_dials_at_once = 256;

}  // namespace

JobFeeds::JobFeeds(Credentials& credentials, const std::vector<FeedSource>& sources, int restart)
    : caller_(credentials), restart_(restart) {
  for (const FeedSource& source : sources) {
    places_[source.node] = static_cast<std::uint32_t>(feeds_.size());
    feeds_.push_back({source});
  }
}

void JobFeeds::hear(std::uint32_t node, const Packet& packet, JobWatch& watch, double now) {
  Feed& feed = feeds_[node];
  if (packet.kind == PacketKind::welcome) {
    caller_.send(feed.source.node, {PacketKind::start, fmt::format("{} {} {} {} {}", ranks_program, feed.source.job,
                                                                   restart_, feeds_.size(), node)});
    feed.dial_at = now + longest_quiet;
    feed.greet_at = now + greeting_seconds;
  }
  if (packet.kind == PacketKind::ended) throw std::runtime_error("daemon-ranks has ended");
  if (packet.kind != PacketKind::output) return;
  feed.stream += packet.text;
  std::string_view rest = feed.stream;
  for (std::optional<StreamFrame> whole; (whole = first_frame(rest)); rest.remove_prefix(whole->bytes)) {
    if (whole->kind == FrameKind::reply) {
      watch.hear(node, parse_json<InquiryReply>(whole->body));
      continue;
    }
    decode_report(whole->body, report_);
    watch.hear(node, report_, now);
    feed.dial_at = now + longest_quiet;
    feed.dial_pause = 1;
  }
  feed.stream.erase(0, feed.stream.size() - rest.size());
}

void JobFeeds::receive(JobWatch& watch, double now) {
  for (auto answers = caller_.receive(); !answers.empty(); answers = caller_.receive()) {
    for (const Answer& answer : answers) {
      const std::uint32_t node = places_.at(answer.node);
      try {
        if (caller_.is_open(answer.node)) hear(node, answer.packet, watch, now);
      } catch (const std::exception& error) {
        if (complaints_.allows(Clock::now()))
          syslog(LOG_WARNING, "job %u is not watched on %s: %s", feeds_[node].source.job, answer.node.c_str(),
                 error.what());
        caller_.hang_up(answer.node);
        feeds_[node].dial_at = now + feeds_[node].dial_pause;
      }
    }
  }
}

void JobFeeds::dial(Feed& feed, double now) {
  feed.dial_pause = std::min(2 * feed.dial_pause, longest_dial_pause);
  feed.dial_at = now + feed.dial_pause;
  feed.stream.clear();
  try {
    caller_.dial(feed.source.node, feed.source.endpoint);
  } catch (const std::exception& error) {
    if (complaints_.allows(Clock::now())) syslog(LOG_ERR, "cannot call %s: %s", feed.source.node.c_str(), error.what());
  }
}

void JobFeeds::keep_up(double now) {
  int dials = 0;
  for (Feed& feed : feeds_) {
    if (now >= feed.dial_at && ++dials <= most_dials_at_once) dial(feed, now);
    if (now < feed.greet_at) continue;
    feed.greet_at = now + greeting_seconds;
    caller_.send(feed.source.node, {PacketKind::input});
  }
}

void JobFeeds::ask(const NodeInquiry& inquiry) {
  caller_.send(feeds_.at(inquiry.node).source.node, {PacketKind::input, dump(inquiry.inquiry) + "\n"});
}

}  // namespace sanity::daemon
