// `daemon-gather JOB` watches one job from its batch host, or from the first node of one that has no script.
// sanity-checkd starts it, and ends it with the job.
#include <sys/resource.h>

#include <csignal>
#include <future>
#include <thread>

#include "base/log.hpp"
#include "daemon/gather/job_feeds.hpp"
#include "daemon/gather/messenger.hpp"
#include "daemon/gather/status_socket.hpp"
#include "daemon/service.hpp"
#include "probes/transport/socket.hpp"
#include "report/watch_text.hpp"
#include "slurm/client.hpp"
#include "slurm/node_addresses.hpp"
#include "store/job_folder.hpp"
#include "store/running_jobs.hpp"
#include "store/watch_files.hpp"

namespace sanity::daemon {
namespace {

// Reports are taken in batches, which costs far less than waking for each.
constexpr auto batch_time = 50ms;
constexpr double longest_answer_delay = 4;

std::vector<FeedSource> sources_of(const std::vector<Job>& components, int port) {
  const slurm::NodeAddresses addresses = slurm::read_node_addresses();
  std::vector<FeedSource> sources;
  std::set<std::string> seen;
  for (const Job& component : components) {
    for (const std::string& node : component.nodes) {
      if (seen.insert(node).second) sources.push_back({node, slurm::endpoint_of(addresses, node, port), component.id});
    }
  }
  return sources;
}

Names nodes_of(const std::vector<FeedSource>& sources) {
  Names nodes;
  for (const FeedSource& source : sources) nodes.push_back(source.node);
  return nodes;
}

WatchSettings settings_of(const Config& config, const Plan& plan) {
  return {plan.watch, static_cast<double>(plan.stall.count()), static_cast<double>(config.daemon.settle_time.count())};
}

class Gatherer {
 public:
  Gatherer(const Config& config, const store::RunningJob& here, const std::vector<FeedSource>& sources)
      : here_(here),
        files_(here.id, config.run_dir),
        credentials_(site_credentials(config)),
        feeds_(*credentials_, sources, here.restart),
        watch_(nodes_of(sources), settings_of(config, here.plan(config))) {}

  void run_until(const std::function<bool(const JobPace&)>& is_done) {
    for (double tick_at = 0, pace_at = 0;; std::this_thread::sleep_for(batch_time)) {
      const double now = std::chrono::duration<double>(clock_.now()).count();
      feeds_.receive(watch_, now);
      if (now < tick_at) continue;
      tick_at = now + watch_.tick_seconds() - 0.03;
      tick(now);
      if (now < pace_at) continue;
      pace_at = now + 2;
      JobPace pace = watch_.pace();
      pace.time = std::time(nullptr);
      or_log([&] { files_.save(pace); });
      if (is_done(pace)) return;
    }
  }

 private:
  void tick(double now) {
    feeds_.keep_up(now);
    if (const auto delivery = messenger_.advance()) hear(*delivery, now);
    socket_.accept_askers(now);
    const auto waited = socket_.waited(now);
    if (waited) watch_.want_details(now);
    const WatchOrders orders = watch_.tick(now);
    for (const NodeInquiry& inquiry : orders.inquiries) feeds_.ask(inquiry);
    call_hosts(orders.hosts_to_call);
    tell(orders, now);
    if (waited && (!watch_.is_forming(now) || *waited >= longest_answer_delay)) {
      JobStatus status = watch_.status();
      status.pace.time = std::time(nullptr);
      socket_.answer(dump(status) + "\n");
    }
  }

  void call_hosts(const std::vector<std::uint32_t>& nodes) {
    if (call_.valid() && call_.wait_for(0s) == std::future_status::ready) {
      const Names silent = call_.get();
      for (const std::uint32_t node : called_)
        watch_.hear_of_host(node, std::ranges::count(silent, feeds_.source(node).node) == 0);
    }
    if (nodes.empty() || call_.valid()) return;
    called_ = nodes;
    std::map<std::string, std::string> endpoints;
    for (const std::uint32_t node : nodes) endpoints[feeds_.source(node).node] = feeds_.source(node).endpoint;
    call_ = std::async(std::launch::async, probes::silent_among, endpoints, 1200ms);
  }

  void hear(Delivery delivery, double now) {
    if (delivery == Delivery::suspended) watch_.excuse_pause(now);
    if (delivery == Delivery::left_running) watch_.only_report();
    if (delivery == Delivery::postponed) watch_.postpone_end(now);
    is_over_ = is_over_ || delivery == Delivery::over;
    delivered_at_ = now;
  }

  void tell(const WatchOrders& orders, double now) {
    if (is_over_) return;
    for (const WatchNews news : orders.news)
      messenger_.post({here_.restart, report::news_lines(here_.id, news, watch_.status())});
    if (!messenger_.is_idle()) return;
    if (orders.end_try && now >= end_at_) {
      const JobStatus status = watch_.status();
      std::set<std::string> nodes;
      for (const RankPlace& culprit : status.pace.culprits) nodes.insert(culprit.node);
      const HangKind kind = status.pace.hang == HangKind::none ? HangKind::idle : status.pace.hang;
      messenger_.post({here_.restart,
                       report::ending_lines(status),
                       {kind, {nodes.begin(), nodes.end()}, report::describe_hang(status)}});
      end_at_ = now + 10;
    } else if (watch_.is_in_unusual_pause() && now - delivered_at_ >= 30) {
      // A suspended job's ranks look like any that wait.
      messenger_.post({here_.restart});
    }
  }

  store::RunningJob here_;
  store::WatchFiles files_;
  std::unique_ptr<Credentials> credentials_;
  JobFeeds feeds_;
  JobWatch watch_;
  StatusSocket socket_{files_.socket(), here_.uid};
  Messenger messenger_{here_.node, here_.id};
  WakefulClock clock_;
  std::future<Names> call_;
  std::vector<std::uint32_t> called_;
  double end_at_ = 0;  // not before
  double delivered_at_ = 0;
  bool is_over_ = false;
};

int gather(std::uint32_t id) {
  const Config config = store::JobFolder(id).config();
  const auto here = store::RunningJobs(config).find(id);
  if (!here) return not_needed_status;
  const slurm::Client slurm(config);
  const std::vector<Job> components = slurm.components(id);
  const Job& job = components.front();
  if (job.leader != id || !job.is_running() || (job.batch && job.batch_host != here->node)) return not_needed_status;
  // A job gives its spares back before its script starts.
  const bool may_shrink = here->plan(config).spares > 0 && job.nodes == here->nodes();
  Gatherer(config, *here, sources_of(components, config.daemon.port)).run_until([&](const JobPace& pace) {
    return may_shrink && pace.ranks > 0;
  });
  Gatherer(config, *here, sources_of(slurm.components(id), config.daemon.port)).run_until([](const JobPace&) {
    return false;
  });
  return 0;
}

}  // namespace
}  // namespace sanity::daemon

int main(int count, char** values) {
  sanity::daemon::open_log();
  std::signal(SIGPIPE, SIG_IGN);
  try {
    if (count != 2) throw sanity::InputError("this program is started by sanity-checkd.");
    sanity::daemon::allow_most_files();
    // What it keeps comes from the job, and is charged to no job. 32,768 honest ranks take a tenth of this.
    const rlimit memory{rlim_t{4} << 30, rlim_t{4} << 30};
    setrlimit(RLIMIT_DATA, &memory);
    return sanity::daemon::gather(sanity::slurm::number(values[1]));
  } catch (const std::exception& error) {
    syslog(LOG_ERR, "a job is not watched: %s", error.what());
    return 2;
  }
}
