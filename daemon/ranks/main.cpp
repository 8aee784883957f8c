// `daemon-ranks JOB RESTART NODES PLACE` reports on one job's ranks on this node, which is at that place among the
// job's nodes. daemon-peers starts it for the batch host, and it ends with its input.
#include <unistd.h>

#include <csignal>
#include <deque>

#include "base/log.hpp"
#include "core/watch/node_ranks.hpp"
#include "daemon/job_list.hpp"
#include "daemon/ranks/inquiry_desk.hpp"
#include "daemon/ranks/rank_processes.hpp"
#include "daemon/service.hpp"
#include "slurm/commands.hpp"
#include "store/job_folder.hpp"

namespace sanity::daemon {
namespace {

class RankService {
 public:
  RankService(std::uint32_t job, int restart, std::uint32_t nodes, std::uint32_t place)
      : id_(job),
        restart_(restart),
        config_(store::JobFolder(job).config()),
        ranks_(report_seconds(nodes), (place + 1.0) / std::max(nodes, 1U)) {}

  void run() {
    LineReader inquiries{Descriptor(STDIN_FILENO)};
    const auto poll_time = std::chrono::milliseconds(static_cast<int>(1000 * rank_poll_seconds));
    for (auto due = Clock::now(); !inquiries.ended();) {
      if (await_input({inquiries.fd()}, std::chrono::ceil<std::chrono::milliseconds>(
                                            std::max<Clock::duration>(due - Clock::now(), {})))) {
        for (const std::string& line : inquiries.take()) follow(parse_json<Inquiry>(line));
      }
      if (Clock::now() < due) continue;
      if (Clock::now() >= search_at_) search();
      due = Clock::now() + poll_time;
      if (!write_all(STDOUT_FILENO, poll())) return;
    }
  }

 private:
  double now() { return std::chrono::duration<double>(clock_.now()).count(); }

  // It reads the descriptors of all the owner's processes, and gets half a percent of a core for that.
  void search() {
    const std::clock_t start = std::clock();
    jobs_.refresh();
    const auto job = std::ranges::find(jobs_.jobs(), id_, &store::RunningJob::id);
    if (job != jobs_.jobs().end() && job->restart == restart_) {
      owner_ = job->uid;
      for (const int pid : find_ranks(*job, processes_)) {
        std::erase(dead_, pid);
        ranks_.add(pid, processes_.at(pid).memory(), now());
      }
    }
    const auto spent = std::chrono::microseconds((std::clock() - start) * 1'000'000 / CLOCKS_PER_SEC);
    search_at_ = Clock::now() + std::clamp<Clock::duration>(200 * spent, 500ms, 20s);
  }

  ProcessState state_of(int pid) {
    RankProcess& process = processes_.at(pid);
    if (process.has_gone()) return ProcessState::gone;
    // While we trace a stopped process, it shows only as traced.
    const bool is_traced = desk_.is_taking_stack(pid);
    const ProcessState state = process.state(is_traced && !stopped_.contains(pid));
    if (!is_traced) state == ProcessState::stopped ? void(stopped_.insert(pid)) : void(stopped_.erase(pid));
    if (state == ProcessState::gone) dead_.push_back(pid);
    return state;
  }

  std::string poll() {
    std::erase_if(processes_, [&](const auto& entry) {
      const bool has_let_go = entry.second.has_let_go();
      if (has_let_go) ranks_.remove(entry.first);
      return has_let_go;
    });
    std::string frames;
    for (const InquiryReply& reply : desk_.take_replies()) frames += frame(FrameKind::reply, dump(reply));
    if (const auto report = ranks_.poll([&](int pid) { return state_of(pid); }, now()))
      frames += frame(FrameKind::report, encode_report(*report));
    for (; dead_.size() > most_ranks_on_node; dead_.pop_front()) {
      ranks_.remove(dead_.front());
      processes_.erase(dead_.front());
    }
    return frames;
  }

  void follow(const Inquiry& inquiry) {
    const auto process = processes_.find(inquiry.pid);
    const bool lives = process != processes_.end() && !process->second.has_gone();
    if (inquiry.topic == Topic::stack && lives) desk_.take_stack(inquiry.pid, owner_, process->second.group());
    if (inquiry.topic == Topic::gpu && lives) desk_.read_gpu(inquiry.pid);
    if (inquiry.topic == Topic::history) ranks_.recall(inquiry.pid, inquiry.queue);
    if (inquiry.topic == Topic::links) desk_.try_links(inquiry.targets);
    if (const store::JobFolder folder(id_, config_.run_dir); inquiry.topic == Topic::suspect && folder.exists())
      folder.set(store::Mark::straggled);
  }

  std::uint32_t id_;
  int restart_;
  Config config_;
  JobList jobs_{config_};
  uid_t owner_ = 0;
  WakefulClock clock_;
  Clock::time_point search_at_;
  RankProcesses processes_;
  std::set<int> stopped_;
  std::deque<int> dead_;  // the earliest first
  NodeRanks ranks_;
  InquiryDesk desk_{config_, variable("SLURMD_NODENAME")};
};

}  // namespace
}  // namespace sanity::daemon

int main(int count, char** values) {
  using sanity::slurm::number;
  // Its standard error leads to the batch host too.
  sanity::open_log("sanity-checkd", LOG_PID);
  std::signal(SIGPIPE, SIG_IGN);
  try {
    if (count != 5) throw sanity::InputError("this program is started by sanity-checkd.");
    sanity::daemon::RankService(number(values[1]), static_cast<int>(number(values[2])), number(values[3]),
                                number(values[4]))
        .run();
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
