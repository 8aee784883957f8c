#include "core/watch/job_watch.hpp"

#include "base/statistics.hpp"

namespace sanity::inline core {
namespace {

// Without a link that is seen to be cut, an operation gets this, and the time for its bytes on the slowest network.
constexpr double stuck_operation_seconds = 30;
constexpr double slowest_bytes_per_second = 10e6;

// By each rank, at most. NCCL gives the size of these two for one rank's part.
double bytes_moved(const QueueState& queue) {
  const auto call = call_in(queue.unfinished);
  const bool is_part = call == NcclCall::all_gather || call == NcclCall::reduce_scatter;
  return static_cast<double>(bytes_in(queue.unfinished)) * (is_part ? std::max(1, queue.size) : 2);
}

void append_inquiries(WatchOrders& orders, std::vector<NodeInquiry> more) {
  std::ranges::move(more, std::back_inserter(orders.inquiries));
}

}  // namespace

JobWatch::JobWatch(const Names& nodes, const WatchSettings& settings)
    : settings_(settings),
      interval_(report_seconds(nodes.size())),
      ranks_(nodes),
      stragglers_(2 * interval_),
      diagnosis_(2.4 * rank_poll_seconds),
      pauses_(settings.stall_seconds) {}

void JobWatch::hear(std::uint32_t node, const NodeReport& report, double now) {
  ranks_.hear(node, report, now, [&](const QueueName& queue) { mismatches_.add_member(queue); });
  for (const RankReport& rank : report) {
    const RankId id{node, rank.summary.pid};
    for (const OperationMark& mark : rank.marks) mismatches_.hear(id, mark, now);
    for (const StepTimes& step : rank.steps) stragglers_.hear(id, step, now);
  }
}

void JobWatch::hear(std::uint32_t node, const InquiryReply& reply) {
  if (reply.topic == Topic::gpu) cases_.hear({node, reply.pid}, reply.gpu);
  diagnosis_.hear(node, reply);
}

void JobWatch::hear_of_host(std::uint32_t node, bool answers) {
  if (ranks_.nodes().at(node).contact != NodeContact::reporting)
    ranks_.set_contact(node, answers ? NodeContact::silent : NodeContact::dead);
}

void JobWatch::excuse_pause(double now) {
  // Slurm is asked again when the pause has become unusual again.
  excused_until_ = now + 20;
  pauses_.cancel();
  is_pause_news_ = is_ending_ = false;
  told_.erase(WatchNews::stalled);
}

void JobWatch::take_census(double now) {
  census_ = {.quiet_seconds = 1e9};
  for (std::uint32_t node = 0; node < ranks_.nodes().size(); ++node) {
    const WatchedNode& own = ranks_.nodes()[node];
    if (own.contact == NodeContact::reporting && now - own.heard_at > 2 * interval_ + 1)
      ranks_.set_contact(node, NodeContact::silent);
    census_.has_silent_node = census_.has_silent_node || own.contact != NodeContact::reporting;
  }
  ranks_.for_each([&](const WatchedRank& rank) {
    census_.quiet_seconds =
        std::min(census_.quiet_seconds, rank.is_alive() ? rank.summary.still_seconds : now - rank.moved_at);
    if (!rank.is_alive()) return;
    ++census_.ranks;
    if (!rank.summary.in_use) return;
    ++census_.in_use;
    census_.operations += rank.summary.operations;
    if (!rank.is_running()) census_.stopped.push_back(rank.id);
  });
  // A job whose ranks are all stopped is being suspended or debugged.
  if (census_.in_use > 0 && std::ssize(census_.stopped) == census_.in_use) {
    excused_until_ = std::max(excused_until_, now);
    pauses_.cancel();
  }
  awake_seconds_ = std::max(0.0, now - excused_until_);
  if (census_.in_use == 0) census_.quiet_seconds = 0;
}

void JobWatch::take_figures(double now, WatchOrders& orders) {
  figures_at_ = now;
  std::vector<double> steps;
  std::vector<double> shares;
  std::vector<double> rates;
  ranks_.for_each([&](const WatchedRank& rank) {
    if (!rank.is_alive()) return;
    if (rank.summary.step_seconds > 0) steps.push_back(rank.summary.step_seconds);
    if (rank.summary.waiting_share > 0) shares.push_back(rank.summary.waiting_share);
    rates.push_back(rank.summary.operations_per_second);
  });
  figures_ = {ranks_.count_unwatched(), steps.empty() ? 0 : median(steps), shares.empty() ? 0 : median(shares),
              rates.empty() ? 0 : mean(rates)};
  // Ranks are found one by one as a job starts.
  if (figures_.unwatched == 0) all_watched_at_ = now;
  if (now - all_watched_at_ > 30 && told_.insert(WatchNews::unwatched).second)
    orders.news.push_back(WatchNews::unwatched);
}

Hang JobWatch::look_for_hang(double now) const {
  Hang hang = find_hang(ranks_, now, most_stillness + interval_ + 1);
  if (hang.kind != HangKind::none || hang.unsettled || census_.quiet_seconds < most_stillness) return hang;
  // The others may be waiting for a stopped rank in something other than NCCL.
  if (!census_.stopped.empty() && std::ssize(census_.stopped) < census_.in_use)
    return {.kind = HangKind::stopped, .roots = census_.stopped, .seconds = hang.seconds};
  return {.kind = HangKind::idle, .seconds = hang.seconds};
}

void JobWatch::follow_mismatch(double now, WatchOrders& orders) {
  mismatch_ = mismatches_.find();
  is_mismatch_forming_ = mismatch_ && now - mismatch_->found_at < 2 * interval_ + 0.3;
  if (!mismatch_) return;
  if (std::exchange(recalled_for_, mismatch_->found_at) != mismatch_->found_at) {
    for (const Agreement& side : mismatch_->sides)
      orders.inquiries.push_back({side.ranks.front().node, {Topic::history, side.ranks.front().pid, side.queue}});
  }
  if (is_mismatch_forming_) {
    mismatch_.reset();
  } else if (std::exchange(told_mismatch_, mismatch_->found_at) != mismatch_->found_at) {
    orders.news.push_back(WatchNews::mismatch);
  }
}

double JobWatch::pause_seconds() const {
  return std::min(awake_seconds_, std::max(census_.quiet_seconds, hang_.seconds));
}

// Where ranks are unwatched, only a wait shows that the job as a whole stands still.
bool JobWatch::has_stalled() const {
  const bool sees_all = !census_.has_silent_node && figures_.unwatched == 0;
  return std::min(awake_seconds_, census_.quiet_seconds) >= settings_.stall_seconds && (hang_.seconds > 0 || sees_all);
}

bool JobWatch::has_evidence(double now) const {
  // Some programs get away with a Recv that is larger than its Send.
  if (mismatch_ && mismatch_->is_collective()) {
    const auto is_alive = [&](RankId id) { return ranks_.find(id) != nullptr && ranks_.find(id)->is_alive(); };
    return std::ranges::any_of(mismatch_->sides,
                               [&](const Agreement& side) { return std::ranges::any_of(side.ranks, is_alive); });
  }
  const double held = std::min(awake_seconds_, diagnosis_.held_seconds(now));
  if (hang_.seconds == 0 || hang_.operations.empty()) return false;
  const BlockedOperation& nearest = hang_.operations.front();
  if (hang_.kind == HangKind::dead_process) {
    const auto is_gone = [&](RankId id) { return ranks_.find(id)->summary.state == ProcessState::gone; };
    const auto waits_for_dead = [&](const BlockedOperation& one) { return std::ranges::any_of(one.awaited, is_gone); };
    // A launcher that starts its ranks again has ended the survivors by then, and a job that moves can do without it.
    return std::min(held, census_.quiet_seconds) >= settings_.settle_seconds &&
           std::ranges::any_of(hang_.operations, waits_for_dead);
  }
  if (hang_.kind != HangKind::network) return false;
  const double tried_after =
      hang_.seconds - diagnosis_.held_seconds(now) + diagnosis_.links_tried_after() + link_call_seconds;
  if (!diagnosis_.cut_links().empty()) return std::min(awake_seconds_, tried_after) >= settings_.settle_seconds;
  return hang_.certain && held >= stuck_operation_seconds + bytes_moved(nearest.queue) / slowest_bytes_per_second;
}

void JobWatch::follow_pause(double now, WatchOrders& orders) {
  const bool is_suspicious =
      hang_.kind == HangKind::stopped || hang_.kind == HangKind::network || hang_.kind >= HangKind::mismatch;
  // Before its first operation, a job may load its data for as long as it likes.
  const bool has_begun = census_.operations > 0;
  const PauseChange change =
      pauses_.update(has_begun || has_stalled() ? pause_seconds() : 0, figures_.step_seconds, is_suspicious);
  if (change == PauseChange::became_unusual) is_pause_news_ = true;
  if (change == PauseChange::ended) {
    // A job that has ended has not gone on.
    if (!std::exchange(is_pause_news_, false) && census_.in_use > 0) orders.news.push_back(WatchNews::pause_ended);
    told_.erase(WatchNews::stalled);
  }
  const bool has_reached_limit = has_stalled();
  is_ending_ = settings_.mode == Watch::restart && now >= postponed_until_ && has_begun &&
               (has_reached_limit || has_evidence(now));
  inquire(now, orders);
  if (is_forming(now)) return;
  orders.end_try = is_ending_;
  if (is_ending_) return;
  if (std::exchange(is_pause_news_, false)) orders.news.push_back(WatchNews::pause);
  if (has_reached_limit && told_.insert(WatchNews::stalled).second) orders.news.push_back(WatchNews::stalled);
}

void JobWatch::inquire(double now, WatchOrders& orders) {
  const bool is_wanted = now < wanted_until_ || is_pause_news_ || is_ending_;
  if (is_wanted) append_inquiries(orders, diagnosis_.ask_for_stacks(ranks_, now));
  if (is_wanted || pause_seconds() >= most_stillness) append_inquiries(orders, diagnosis_.ask_for_links(ranks_, now));
  if (census_.operations > 0 && census_.stopped.empty() &&
      std::max(census_.quiet_seconds, hang_.seconds) < least_stillness)
    append_inquiries(orders, diagnosis_.ask_for_baseline(ranks_, now));
  if (hang_.kind != HangKind::unwatched && hang_.kind != HangKind::dead_node) return;
  if (now - hosts_called_at_ < 5) return;
  hosts_called_at_ = now;
  for (const RankId id : hang_.roots) {
    const bool is_silent = ranks_.nodes()[id.node].contact != NodeContact::reporting;
    if (is_silent && std::ranges::count(orders.hosts_to_call, id.node) == 0 &&
        orders.hosts_to_call.size() < most_named_ranks)
      orders.hosts_to_call.push_back(id.node);
  }
}

WatchOrders JobWatch::tick(double now) {
  WatchOrders orders;
  const int known_ranks = census_.ranks;
  take_census(now);
  if (now - figures_at_ >= 2 * interval_ || census_.ranks != known_ranks) take_figures(now, orders);
  if (now - tidied_at_ >= 10) {
    tidied_at_ = now;
    mismatches_.tidy(ranks_, now);
    stragglers_.tidy(now);
  }
  stragglers_.judge(now);
  // Another job's burst of traffic is no news.
  if (stragglers_.network_slowdown() == 0) network_fast_at_ = now;
  if (now - network_fast_at_ > 30 && told_.insert(WatchNews::slow_network).second)
    orders.news.push_back(WatchNews::slow_network);
  if (cases_.update(stragglers_, ranks_, now, orders.inquiries)) orders.news.push_back(WatchNews::straggler);
  follow_mismatch(now, orders);
  diagnosis_.update(look_for_hang(now), now);
  hang_ = diagnosis_.hang(ranks_, now);
  // A job that has run on past a Send and a Recv that differ does not hang of them now.
  if (mismatch_ && !mismatch_->is_collective() && hang_.kind != HangKind::none &&
      now - mismatch_->found_at > pause_seconds() + 10)
    mismatch_.reset();
  follow_pause(now, orders);
  return orders;
}

bool JobWatch::is_forming(double now) const {
  return is_mismatch_forming_ || (!mismatch_ && diagnosis_.is_forming(now));
}

}  // namespace sanity::inline core
