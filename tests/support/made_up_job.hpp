// A job whose ranks' memory a test writes by hand, beneath the real readers, reports and watch. Each rank has a node of
// its own, "n0" and so on.
#pragma once

#include <deque>
#include <memory>

#include "core/watch/job_watch.hpp"
#include "core/watch/node_ranks.hpp"

namespace sanity {

constexpr std::uint8_t float32 = 8;
constexpr Signature an_all_reduce = signature_of(NcclCall::all_reduce, float32, 1024, 0);
constexpr Signature a_broadcast = signature_of(NcclCall::broadcast, float32, 1024, 0);
constexpr Signature a_send = signature_of(NcclCall::send, float32, 256, 0);
constexpr Signature a_recv = signature_of(NcclCall::recv, float32, 256, 0);

struct MadeUpRank {
  enum Reach : std::uint8_t { enqueued, started, finished };

  std::uint32_t slot_of(const QueueName& name, int size) {
    const auto [entry, is_new] = slots.try_emplace(name, slots.size());
    SharedQueue& queue = memory->queues[entry->second];
    if (!is_new) return entry->second;
    queue.communicator = name.communicator;
    queue.kind = static_cast<std::uint8_t>(name.kind);
    queue.rank = name.rank;
    queue.peer = name.peer;
    queue.size = size;
    queue.ready = 1;
    ++memory->queues_used;
    return entry->second;
  }

  void add(const QueueName& name, int size, Signature signature, Reach reach, double now) {
    const std::uint32_t slot = slot_of(name, size);
    SharedQueue& queue = memory->queues[slot];
    const std::uint64_t number = ++memory->operations_used;
    SharedOperation& operation = memory->operations[number % memory->operations.size()];
    const auto time = static_cast<std::uint64_t>(1e9 * (now + 1));
    operation.queue = slot;
    operation.index = ++queue.enqueued;
    operation.signature = signature;
    operation.digest = queue.digest = next_digest(queue.digest, signature);
    operation.enqueued_ns = time;
    operation.started_ns = reach >= started ? time : 0;
    operation.finished_ns = reach == finished ? time + kernel_ns : 0;
    operation.number = number;
    if (reach >= started) queue.started = queue.enqueued.load();
    if (reach == finished) queue.finished = queue.enqueued.load();
    ++memory->events;
  }

  // As NCCL's network thread would tell of the latest operation.
  void open_transfer(bool has_sent) const {
    SharedOperation& operation = memory->operations[memory->operations_used % memory->operations.size()];
    operation.open_transfers = operation.sends = 1;
    operation.sent_ns = has_sent ? operation.enqueued_ns.load() : 0;
  }

  std::unique_ptr<RankMemory> memory = std::make_unique<RankMemory>();
  std::map<QueueName, std::uint32_t> slots;
  NodeRanks node{0.5, 1};
  ProcessState state = ProcessState::running;
  std::uint64_t kernel_ns = 1000;
  bool has_daemon = true;
  bool has_link = true;
  bool waits_for_gpu = false;
};

class MadeUpJob {
 public:
  using enum MadeUpRank::Reach;
  static constexpr std::uint64_t world = 1;

  // `told_size` is what NCCL says of the communicator of all ranks.
  explicit MadeUpJob(int size, WatchSettings settings = {}, std::optional<int> told_size = {})
      : ranks(size), watch(names_of(size), settings), told_size_(told_size.value_or(size)) {
    for (int rank = 0; rank < size; ++rank) {
      ranks[rank].memory->identity.launcher_rank = rank;
      ranks[rank].slot_of({world, QueueKind::collectives, rank}, told_size_);
      ranks[rank].node.add(pid, *ranks[rank].memory, 0);
    }
  }

  // In a communicator, each rank has the number that it has in the job.
  void collective(std::initializer_list<int> some, MadeUpRank::Reach reach, Signature signature = an_all_reduce) {
    for (const int rank : some)
      ranks[rank].add({world, QueueKind::collectives, rank}, told_size_, signature, reach, now);
  }
  void in_pair(std::uint64_t communicator, int rank, int place, MadeUpRank::Reach reach) {
    ranks[rank].add({communicator, QueueKind::collectives, place}, 2, an_all_reduce, reach, now);
  }
  void transfer(int rank, Signature signature, int peer, MadeUpRank::Reach reach) {
    const QueueKind kind = call_in(signature) == NcclCall::send ? QueueKind::sends : QueueKind::recvs;
    ranks[rank].add({world, kind, rank, peer}, told_size_, signature, reach, now);
  }
  // All that has been enqueued ends, and those that are behind catch up.
  void resume() {
    std::uint64_t most = 0;
    for (const MadeUpRank& rank : ranks) most = std::max(most, rank.memory->queues[0].enqueued.load());
    for (int rank = 0; rank < std::ssize(ranks); ++rank) {
      while (ranks[rank].memory->queues[0].enqueued <= most) collective({rank}, finished);
    }
  }

  void train(double seconds) {
    pass(seconds, [&] { resume(); });
  }
  void pass(double seconds, const std::function<void()>& each_poll = [] {}) {
    for (const double end = now + seconds - 1e-6; now < end;) {
      now += rank_poll_seconds;
      each_poll();
      for (std::uint32_t node = 0; node < ranks.size(); ++node) report_from(node);
      const WatchOrders orders = watch.tick(now);
      for (const NodeInquiry& one : orders.inquiries) answer(one);
      for (const std::uint32_t node : orders.hosts_to_call) watch.hear_of_host(node, ranks[node].has_link);
      std::ranges::copy(orders.news, std::back_inserter(news));
      if (orders.end_try && !ended_at) ended_at = now;
    }
  }

  // What `sanity-check watch` says 4 s from now: "host 2".
  std::string named() {
    pass(4, [&] { watch.want_details(now); });
    const JobPace pace = watch.pace();
    std::string text(name_of(pace.hang));
    for (const RankPlace& culprit : pace.culprits) text += " " + std::to_string(culprit.rank);
    return text;
  }

  std::deque<MadeUpRank> ranks;
  JobWatch watch;
  double now = 0;
  std::vector<WatchNews> news;
  std::optional<double> ended_at;
  int stacks_taken = 0;

 private:
  static constexpr int pid = 100;

  static Names names_of(int size) {
    Names nodes(size);
    for (int node = 0; node < size; ++node) nodes[node] = "n" + std::to_string(node);
    return nodes;
  }

  void report_from(std::uint32_t node) {
    MadeUpRank& rank = ranks[node];
    const auto report = rank.has_daemon ? rank.node.poll([&](int) { return rank.state; }, now) : std::nullopt;
    if (!report) return;
    decode_report(encode_report(*report), decoded_);
    watch.hear(node, decoded_, now);
  }

  void answer(const NodeInquiry& asked) {
    MadeUpRank& rank = ranks[asked.node];
    const Inquiry& inquiry = asked.inquiry;
    if (!rank.has_daemon) return;
    if (inquiry.topic == Topic::history) rank.node.recall(pid, inquiry.queue);
    stacks_taken += inquiry.topic == Topic::stack ? 1 : 0;
    InquiryReply reply{.topic = inquiry.topic,
                       .pid = pid,
                       .stack = {.native = {"main"}, .waits_for_gpu = rank.waits_for_gpu},
                       .addresses = {{"data0", std::to_string(asked.node)}, {"unplugged", "1"}}};
    const auto answers = [&](const Addresses& target) { return ranks[std::stoi(target.at("data0"))].has_link; };
    if (rank.has_link && std::ranges::any_of(inquiry.targets, answers)) reply.links = {"data0"};
    watch.hear(asked.node, reply);
  }

  int told_size_;
  NodeReport decoded_;
};

}  // namespace sanity
