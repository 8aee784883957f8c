#include "report/watch_text.hpp"

#include <set>

#include <fmt/format.h>

#include "core/config/hostlist.hpp"
#include "core/model/finding.hpp"

namespace sanity::report {
namespace {

std::string span_of(double seconds) {
  if (seconds < 1) return format_figure(1000 * seconds) + " ms";
  return seconds < 10 ? fmt::format("{:.1f} s", seconds) : fmt::format("{:.0f} s", seconds);
}

std::string rank_with_place(const RankPlace& place) {
  if (place.rank < 0) return fmt::format("process {} on {}", place.pid, place.node);
  return fmt::format("rank {} ({}, pid {})", place.rank, place.node, place.pid);
}

// "rank 2 (n3, pid 4711)", "ranks 0, 1, 3 (n[1-2,4])", "ranks 0, 1, 2, 3 and 60 more"
std::string name_ranks(const RankGroup& group) {
  constexpr std::size_t most = 4;
  if (group.count == 1 && group.ranks.size() == 1) return rank_with_place(group.ranks.front());
  Lines numbers;
  std::set<std::string> nodes;
  for (const RankPlace& place : group.ranks) {
    if (numbers.size() < most) numbers.push_back(place.rank < 0 ? "?" : std::to_string(place.rank));
    nodes.insert(place.node);
  }
  const auto more = group.count - std::ssize(numbers);
  std::string text = "ranks " + join(numbers) + (more > 0 ? fmt::format(" and {} more", more) : "");
  if (group.count > std::ssize(group.ranks)) return text;
  return fmt::format("{} ({})", text, compress_hostlist({nodes.begin(), nodes.end()}));
}

std::string name_operation(const OperationFacts& operation) {
  if (operation.call == "other") return "an operation";
  std::string text = fmt::format("{} of {} bytes", operation.call, operation.bytes);
  if (!operation.type.empty()) text += " of " + operation.type;
  return operation.root < 0 ? text : fmt::format("{} with root {}", text, operation.root);
}

std::string describe_links(const JobStatus& status, const std::string& who) {
  if (status.lost_links.empty())
    return "the network, or a GPU that froze: all ranks have started an operation, and none finishes it";
  std::map<std::string, Names> by_link;
  for (const LostLink& lost : status.lost_links) by_link[lost.link].push_back(lost.node);
  Lines parts;
  for (const auto& [link, nodes] : by_link) parts.push_back(fmt::format("{} of {}", link, compress_hostlist(nodes)));
  return fmt::format("the network has lost {}: {} reaches no other node", who, join(parts));
}

std::string describe_mismatch(const JobStatus& status, const std::string& who) {
  const MismatchStatus& mismatch = status.mismatch;
  if (!mismatch.first_difference || mismatch.sides.size() < 2)
    return fmt::format("the operations of {} have not matched the others', since before number {}", who,
                       mismatch.index);
  const auto first_of = [](const MismatchSide& side) {
    return side.group.ranks.empty() ? RankPlace() : side.group.ranks.front();
  };
  return fmt::format("the ranks' operations do not match: as number {}, {} called {}, and rank {} {}", mismatch.index,
                     rank_with_place(first_of(mismatch.sides.front())),
                     name_operation(mismatch.sides.front().operation), first_of(mismatch.sides.back()).rank,
                     name_operation(mismatch.sides.back().operation));
}

std::string wait_line(const WaitStatus& wait) {
  std::string text =
      fmt::format("{} {} in {} (number {})", name_ranks(wait.waiting), wait.waiting.count == 1 ? "waits" : "wait",
                  name_operation(wait.operation), wait.index);
  if (wait.awaited.count > 0) return text + " for " + name_ranks(wait.awaited);
  return text + (wait.unwatched > 0 ? " for " + counted(wait.unwatched, "unwatched rank") : ", which all have started");
}

std::string straggler_line(const Straggler& one) {
  constexpr auto causes = std::to_array<std::string_view>(
      {"The cause is not known", "It most likely has more work to do", "The cause is the hardware"});
  return fmt::format(
      "{} works {:.1f}% longer than its peers, which costs up to {:.1f}% of the job's time, and {} GPU-hours so "
      "far. {}: {}.",
      rank_with_place(one.place), 100 * one.slower, 100 * one.cost, format_figure(one.gpu_hours_lost),
      causes.at(static_cast<std::size_t>(one.cause)), one.evidence);
}

std::string network_line(const JobStatus& status) {
  return fmt::format(
      "every rank's operations take {:.1f} times as long as earlier in the job, as a slow or busy link would make them",
      status.network_slowdown);
}

std::string pace_line(const JobStatus& status) {
  const JobPace& pace = status.pace;
  std::string text = fmt::format("{}, {} operations a second each", counted(pace.ranks, "rank"),
                                 format_figure(pace.operations_per_second));
  if (pace.step_seconds > 0) text += "; a step takes " + span_of(pace.step_seconds);
  if (pace.waiting_share > 0) text += fmt::format(", {:.0f}% of it in NCCL", 100 * pace.waiting_share);
  return pace.stalls == 0 ? text
                          : fmt::format("{}; {}, of {} in all", text, counted(pace.stalls, "unusual pause"),
                                        span_of(pace.stalled_seconds));
}

// Python's frames say the most, where there are any.
std::string stack_line(const RankStack& one) {
  const Stack& stack = one.stack;
  Lines frames = stack.python.empty() ? stack.native : stack.python;
  frames.resize(std::min<std::size_t>(frames.size(), 3));
  if (!stack.kernel.empty()) frames.insert(frames.begin(), stack.kernel.front() + " (kernel)");
  if (frames.empty()) return fmt::format("{} gave no stack: {}", rank_with_place(one.place), join(stack.missing, "; "));
  return fmt::format("{} {} in {}", rank_with_place(one.place), stack.waits_for_gpu ? "waits for its GPU" : "is",
                     join(frames, " < "));
}

void add_whole_stack(Lines& lines, const RankStack& one) {
  lines.emplace_back();
  lines.push_back(fmt::format("Stack of {}{}, innermost first:", rank_with_place(one.place),
                              one.culprit ? "" : ", one of the others"));
  const Stack& stack = one.stack;
  for (const auto& [kind, frames] : {std::pair("kernel", stack.kernel),
                                     {"Python", stack.python},
                                     {"native", stack.native},
                                     {"missing", stack.missing}}) {
    for (const std::string& frame : frames)
      lines.push_back(fmt::format("  {:<8}{}", &frame == frames.data() ? kind : "", frame));
  }
}

Lines as_printable(Lines lines) {
  for (std::string& line : lines) {
    const std::size_t indent = std::min(line.find_first_not_of(' '), line.size());
    line = line.substr(0, indent) + printable(line.substr(indent), 500);
  }
  return lines;
}

Lines hang_lines(const std::string& first, const JobStatus& status) {
  Lines lines = {"sanity-check: " + first};
  if (!status.waits.empty()) lines.push_back("  " + wait_line(status.waits.front()));
  if (!status.stacks.empty()) lines.push_back("  " + stack_line(status.stacks.front()));
  if (status.stacks.size() > 1) lines.push_back("  " + stack_line(status.stacks.back()));
  return lines;
}

// The words of describe_hang go into the AdminComment, and so must stay as they are. These are plainer.
std::string explain_hang(const JobStatus& status) {
  const HangKind kind = status.pace.hang;
  const std::string who = name_ranks({status.culprit_count, status.pace.culprits});
  const std::string_view has = status.culprit_count == 1 ? "has" : "have";
  if (kind == HangKind::host && !status.culprits_move)
    return fmt::format("{} {} not reached the NCCL call that the other ranks are waiting in", who, has);
  if (kind == HangKind::gpu) return "the GPU of " + who + " is still busy with earlier work, so the other ranks wait";
  if (kind == HangKind::dead_process) return fmt::format("{} {} exited while the job still ran", who, has);
  if (kind == HangKind::idle) return "no rank is making any NCCL call";
  return describe_hang(status);
}

std::string waited_and_why(const JobStatus& status) {
  if (status.pace.hang == HangKind::mismatch || status.pace.pause_seconds < 1) return explain_hang(status);
  return fmt::format("the job has waited for {}: {}", span_of(status.pace.pause_seconds), explain_hang(status));
}

std::string when_it_ends(const JobStatus& status) {
  const HangKind kind = status.pace.hang;
  if (kind == HangKind::network || kind >= HangKind::dead_process) return "if this lasts";
  return fmt::format("after {} without progress", span_of(status.stall_seconds));
}

}  // namespace

std::string describe_hang(const JobStatus& status) {
  const std::string who = name_ranks({status.culprit_count, status.pace.culprits});
  switch (status.pace.hang) {
    case HangKind::none:
      return "its ranks are waiting for each other";
    case HangKind::idle:
      return "no rank is in one of NCCL's operations, and none begins one";
    case HangKind::unwatched:
      return status.culprit_count == 0 ? "the others wait for a rank that is not watched"
                                       : "the others wait for " + who + ", which is not watched now";
    case HangKind::host:
      return status.culprits_move ? "the others wait for " + who + ", which goes on with other operations"
                                  : "the host of " + who + " has not called what the others wait in";
    case HangKind::stopped:
      return "a signal or a debugger has stopped " + who;
    case HangKind::gpu:
      return "the GPU of " + who + " is in earlier work, and has not started what the others wait in";
    case HangKind::network:
      return describe_links(status, who);
    case HangKind::deadlock:
      return who + " wait for each other, in operations that they began in different orders";
    case HangKind::mismatch:
      return describe_mismatch(status, who);
    case HangKind::dead_process:
      return "the process of " + who + " has gone, with work left undone";
    case HangKind::dead_node:
      return "the node of " + who + " has stopped answering";
  }
  return "";
}

std::string watch_headline(const JobStatus& status) {
  const JobPace& pace = status.pace;
  if (pace.hang != HangKind::none) return waited_and_why(status);
  if (pace.ranks == 0) return "no rank reports, so nothing is watched";
  if (!pace.stragglers.empty()) return rank_with_place(pace.stragglers.front().place) + " keeps the others waiting";
  if (status.network_slowdown > 0) return "the network has slowed down";
  if (pace.unwatched_ranks > 0)
    return fmt::format("{} not watched, and no other rank is waiting",
                       pace.unwatched_ranks == 1 ? "1 rank is" : fmt::format("{} ranks are", pace.unwatched_ranks));
  return "no rank keeps the others waiting";
}

Lines watch_notes(const JobStatus& status) {
  Lines notes;
  if (status.pace.unwatched_ranks > 0)
    notes.push_back(fmt::format("Unwatched: at least {}.", counted(status.pace.unwatched_ranks, "rank")));
  if (!status.silent_nodes.empty())
    notes.push_back(fmt::format("sanity-checkd does not report from {}.", compress_hostlist(status.silent_nodes)));
  if (!status.nodes_without_ranks.empty()) {
    notes.push_back(fmt::format(
        "No rank reports on {}. Either NCCL has not started there, or it is older than 2.26, or the job has a "
        "profiler plugin of its own, or its container does not mount sanity-check's library.",
        compress_hostlist(status.nodes_without_ranks)));
  }
  return notes;
}

Lines watch_text(std::uint32_t job, const JobStatus& status) {
  Lines lines = {fmt::format("Job {}: {}.", job, watch_headline(status))};
  const auto add = [&](std::string_view label, const Lines& texts) {
    for (const std::string& text : texts)
      lines.push_back(fmt::format("  {:<11}{}", &text == texts.data() ? label : "", text));
  };
  if (status.pace.ranks > 0) add("Pace", {pace_line(status)});
  Lines waits;
  std::ranges::transform(status.waits, std::back_inserter(waits), wait_line);
  if (status.more_waits > 0) waits.push_back(fmt::format("and {} more", status.more_waits));
  add("Waits", waits);
  Lines stragglers;
  std::ranges::transform(status.pace.stragglers, std::back_inserter(stragglers), straggler_line);
  add("Straggler", stragglers);
  if (status.network_slowdown > 0) add("Network", {network_line(status)});
  if (status.may_end) add("Limit", {"the script will be killed " + when_it_ends(status)});
  add("Notes", watch_notes(status));
  for (const RankStack& stack : status.stacks) add_whole_stack(lines, stack);
  return as_printable(lines);
}

Lines news_lines(std::uint32_t job, WatchNews news, const JobStatus& status) {
  Lines lines;
  std::string last;
  switch (news) {
    case WatchNews::pause_ended:
      return {fmt::format("sanity-check: the job goes on, after a pause of {}.", span_of(status.last_pause_seconds))};
    case WatchNews::pause:
      lines = hang_lines(waited_and_why(status), status);
      if (status.pace.hang <= HangKind::host || status.pace.hang == HangKind::gpu)
        last = "A checkpoint or a compilation looks the same. ";
      if (status.may_end) last += "The script will be killed " + when_it_ends(status) + ". ";
      break;
    case WatchNews::stalled:
      lines = hang_lines("stalled: " + waited_and_why(status), status);
      last = "The job is left running. ";
      break;
    case WatchNews::mismatch:
      lines = hang_lines(describe_hang(status), status);
      last = "Even if the job runs on, its results may be wrong from there. ";
      break;
    case WatchNews::straggler:
      for (const Straggler& one : status.pace.stragglers) {
        if (lines.size() < 3) lines.push_back((lines.empty() ? "sanity-check: " : "  ") + straggler_line(one));
      }
      last = "Its node is tested again when the job ends. ";
      break;
    case WatchNews::slow_network:
      lines = {"sanity-check: " + network_line(status)};
      break;
    case WatchNews::unwatched:
      lines = {"sanity-check: not all of the job's ranks are watched."};
      for (const std::string& note : watch_notes(status)) lines.push_back("  " + note);
      break;
  }
  lines.push_back(fmt::format("  {}More: sanity-check watch {}", last, job));
  return as_printable(lines);
}

Lines ending_lines(const JobStatus& status) {
  return as_printable(hang_lines(waited_and_why(status), status));
}

}  // namespace sanity::report
