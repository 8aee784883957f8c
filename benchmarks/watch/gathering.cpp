// What gathering costs the batch host. A job's reports are recorded first, and then played back: straight into the
// judgement, or in real time over loopback by one process that stands for all daemons.
#include <malloc.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fmt/format.h>

#include <thread>

#include "base/files.hpp"
#include "base/process.hpp"
#include "benchmarks/watch/campaigns.hpp"
#include "benchmarks/watch/simulated_watch.hpp"
#include "daemon/gather/job_feeds.hpp"
#include "daemon/link/listener.hpp"
#include "daemon/service.hpp"

namespace sanity::simulation {
namespace {

// The job trains, and then all wait for a checkpoint of rank 0.
constexpr double pause_at = 70;

struct Phase {
  const char* name;
  double until;
};

constexpr auto phases =
    std::to_array<Phase>({{"starting", 30}, {"training", pause_at}, {"coming to a pause", 80}, {"in the pause", 110}});

struct Recording {
  std::vector<SentReport> reports;
  double paused_at = 0;
};

Recording record_reports(const Campaign& campaign) {
  SimulatedCluster cluster(campaign.shape, campaign.seed);
  Recording recording;
  while (cluster.job().horizon() < phases.back().until) {
    cluster.job().step();
    recording.paused_at = cluster.job().horizon();
    if (recording.paused_at >= pause_at) cluster.job().pause(Pause::one_rank, phases.back().until - pause_at + 1);
    std::ranges::move(cluster.run_until(std::min(cluster.job().horizon(), phases.back().until)),
                      std::back_inserter(recording.reports));
  }
  return recording;
}

// Of all threads.
double cpu_seconds() {
  return static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
}

double heap_megabytes() {
  const auto heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd) / 1e6;
}

// `run` plays the job up to a time, and says what the watch then makes of it.
void measure_phases(const std::function<JobPace(double until)>& run) {
  const double heap = heap_megabytes();
  double from = 0;
  for (const Phase& phase : phases) {
    const double before = cpu_seconds();
    const JobPace pace = run(phase.until);
    const double seconds = phase.until - from;
    from = phase.until;
    fmt::print("{}: {:.1f}% of a core, {:.0f} MB more on the heap; {} ranks, {} waited for\n", phase.name,
               100 * (cpu_seconds() - before) / seconds, heap_megabytes() - heap, pace.ranks, pace.culprits.size());
  }
}

class PlayedDaemons {
 public:
  PlayedDaemons(const fs::path& key, std::size_t nodes)
      : credentials_(daemon::key_file_credentials(key)),
        listener_(*credentials_, {"127.0.0.1:*", [](const std::string&) { return true; }, 2 * nodes,
                                  daemon::RateLimit(1 << 20, 1ms), daemon::RateLimit(1 << 20, 1ms)}),
        nodes_(nodes) {}

  // Writes its address to the standard output, and another line when all have connected and the job begins.
  int play(const std::vector<SentReport>& reports) {
    write_all(STDOUT_FILENO, split(listener_.endpoint(), "/").back() + "\n");
    auto reported = Clock::now();
    for (auto inputs = listener_.inputs(); connections_.size() < nodes_; zmq::poll(inputs, 100ms)) {
      answer();
      if (seconds_since(reported) < 2) continue;
      reported = Clock::now();
      // A node that has no ranks yet says so, or it would be called anew.
      for (const auto& [node, connection] : connections_)
        listener_.send(connection, {daemon::PacketKind::output, frame(FrameKind::report, "")});
    }
    write_all(STDOUT_FILENO, "begun\n");
    const auto start = Clock::now();
    for (auto next = reports.begin();; std::this_thread::sleep_for(1ms)) {
      answer();
      for (; next != reports.end() && next->arrives <= seconds_since(start); ++next)
        listener_.send(connections_.at(next->node), {daemon::PacketKind::output, frame(FrameKind::report, next->body)});
    }
  }

 private:
  void answer() {
    using enum daemon::PacketKind;
    for (const auto& [connection, node, packet] : listener_.receive()) {
      if (packet.kind == start) connections_[std::stoul(node.substr(1)) - 1] = connection;
      if (packet.kind != input || packet.text.empty()) continue;
      const InquiryReply reply = healthy_reply(parse_json<Inquiry>(packet.text));
      listener_.send(connection, {output, frame(FrameKind::reply, dump(reply))});
    }
  }

  std::unique_ptr<daemon::Credentials> credentials_;
  daemon::Listener listener_;
  std::size_t nodes_;
  std::map<std::size_t, std::string> connections_;
};

void gather_from_loopback(const Campaign& campaign, const fs::path& key) {
  const Names nodes = node_names(campaign.shape);
  Pipe news;
  const Process daemons({.descriptors = {{STDOUT_FILENO, news.write_end.get()}}, .work = [&] {
                           const std::vector<SentReport> reports = record_reports(campaign).reports;
                           return PlayedDaemons(key, nodes.size()).play(reports);
                         }});
  news.write_end.close();
  pollfd has_begun{news.read_end.get(), POLLIN};
  LineReader lines(std::move(news.read_end));
  const std::string endpoint = lines.next().value_or("");
  if (endpoint.empty()) throw std::runtime_error("the played daemons have not started");
  std::vector<daemon::FeedSource> sources;
  for (const std::string& node : nodes) sources.push_back({node, endpoint, 1});

  const auto credentials = daemon::key_file_credentials(key);
  daemon::JobFeeds feeds(*credentials, sources, 0);
  JobWatch watch(nodes, {.mode = Watch::restart});
  const auto start = Clock::now();
  double tick_at = 0;
  // As daemon-gather's loop.
  const auto run_while = [&](const auto& goes_on) {
    for (; goes_on(); std::this_thread::sleep_for(50ms)) {
      const double now = seconds_since(start);
      feeds.receive(watch, now);
      if (now < tick_at) continue;
      tick_at = now + watch.tick_seconds() - 0.03;
      feeds.keep_up(now);
      for (const NodeInquiry& inquiry : watch.tick(now).inquiries) feeds.ask(inquiry);
    }
    return watch.pace();
  };
  run_while([&] { return poll(&has_begun, 1, 0) == 0; });
  const double begun = seconds_since(start);
  fmt::print("{} nodes have connected after {:.1f} s, and {:.1f} s of CPU\n", nodes.size(), begun, cpu_seconds());
  measure_phases([&](double until) { return run_while([&] { return seconds_since(start) - begun < until; }); });
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  fmt::print("{} MB resident at most\n", usage.ru_maxrss * 1024 / 1'000'000);
}

}  // namespace

void run_judging(const Campaign& campaign) {
  const Recording recording = record_reports(campaign);
  const std::vector<SentReport>& reports = recording.reports;
  const double paused_at = recording.paused_at;
  std::size_t bytes = 0;
  for (const SentReport& report : reports) bytes += report.arrives < pause_at ? report.body.size() : 0;
  fmt::print("the reports of training come to {:.1f} MB a second\n", static_cast<double>(bytes) / pause_at / 1e6);
  JobPace pace;
  SimulatedHost host(node_names(campaign.shape), [&](const JobWatch& watch, const WatchOrders&, double now) {
    const bool had_none = std::exchange(pace, watch.pace()).culprits.empty();
    if (had_none && !pace.culprits.empty() && now > paused_at)
      fmt::print("rank {} is named {:.1f} s into the pause\n", pace.culprits.front().rank, now - paused_at);
  });
  auto next = reports.begin();
  measure_phases([&](double until) {
    const auto end = std::ranges::upper_bound(reports, until, {}, &SentReport::arrives);
    host.hear({std::exchange(next, end), end}, until);
    return pace;
  });
}

void run_gathering(const Campaign& campaign) {
  daemon::allow_most_files();
  std::string folder = fs::temp_directory_path() / "sanity-check-XXXXXX";
  checked(mkdtemp(folder.data()) == nullptr ? -1 : 0, "cannot make a folder");
  const fs::path key = fs::path(folder) / "key";
  replace_file(key, daemon::as_text(daemon::random_secret()));
  fs::permissions(key, fs::perms::owner_read);
  gather_from_loopback(campaign, key);
  fs::remove_all(folder);
}

}  // namespace sanity::simulation
