// The batch host's connections to a job's nodes, each of which runs daemon-ranks for it. One that breaks is made again.
#pragma once

#include "core/watch/job_watch.hpp"
#include "daemon/link/caller.hpp"
#include "daemon/rate_limit.hpp"

namespace sanity::daemon {

struct FeedSource {
  std::string node;
  std::string endpoint;
  std::uint32_t job = 0;  // the component that the node belongs to
};

class JobFeeds {
 public:
  // In the order of the watch's nodes.
  JobFeeds(Credentials& credentials, const std::vector<FeedSource>& sources, int restart);

  // Neither waits. The first passes on all that has come.
  void receive(JobWatch& watch, double now);
  void keep_up(double now);
  void ask(const NodeInquiry& inquiry);
  const FeedSource& source(std::uint32_t node) const { return feeds_.at(node).source; }

 private:
  struct Feed {
    FeedSource source;
    std::string stream;  // what has come of a frame
    double dial_at = 0;
    double dial_pause = 1;
    double greet_at = 0;
  };

  void hear(std::uint32_t node, const Packet& packet, JobWatch& watch, double now);
  void dial(Feed& feed, double now);

  Caller caller_;
  int restart_;
  std::vector<Feed> feeds_;
  std::unordered_map<std::string, std::uint32_t> places_;
  NodeReport report_;
  RateLimit complaints_{5, std::chrono::minutes(1)};
};

}  // namespace sanity::daemon
