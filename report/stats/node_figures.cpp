// Failures, outages and repairs.
#include <set>

#include <fmt/format.h>

#include "base/statistics.hpp"
#include "report/stats/figures.hpp"

namespace sanity::report::stats {
namespace {

double hours_in(std::int64_t seconds) {
  return static_cast<double>(seconds) / 3600;
}

bool has_ended(const NodeOutage& outage) {
  return outage.how != OutageEnd::open && outage.how != OutageEnd::presumed_open;
}

// Whole hours, days, weeks or four weeks that end now, of which there are at most some 130.
std::vector<TimeSlice> slices_between(std::int64_t from, std::int64_t until) {
  std::int64_t step = 3600;
  for (const std::int64_t days : {1, 7, 28}) {
    if ((until - from) / step > 95) step = days * store::seconds_per_day;
  }
  std::vector<TimeSlice> slices;
  for (std::int64_t end = until; end > from || slices.empty(); end -= step)
    slices.push_back({std::max(from, end - step), end});
  std::ranges::reverse(slices);
  return slices;
}

class NodeTally {
 public:
  NodeTally(StatsReport& report, const StatsRequest& request) : report_(report), request_(request) {
    report_.timeline = slices_between(report.first_record, request.until);
  }

  void count(std::vector<TracedNode>& nodes) {
    shorten_unknown_outages(nodes);
    for (const TracedNode& node : nodes) count_node(node);
    add_totals();
    add_lists();
    add_assumptions();
  }

 private:
  bool is_drill(const NodeFault& fault) const { return fault.drill && !request_.counts_drills; }
  bool is_real(const NodeFault& fault) const { return !is_drill(fault) && !fault.not_ready && !fault.only_observed; }

  // Such an outage has only a latest possible end, which may be months later.
  void shorten_unknown_outages(std::vector<TracedNode>& nodes) {
    std::vector<double> lengths;
    for (const TracedNode& node : nodes) {
      for (const NodeOutage& outage : node.life.outages) {
        if (outage.fault && is_real(node.life.faults[*outage.fault]) && outage.how <= OutageEnd::noticed)
          lengths.push_back(static_cast<double>(outage.end - outage.start));
      }
    }
    usual_seconds_ = lengths.empty() ? 0 : std::llround(median(lengths));
    for (TracedNode& node : nodes) {
      for (NodeOutage& outage : node.life.outages) {
        if (outage.how == OutageEnd::unknown) outage.end = std::min(outage.end, outage.start + usual_seconds_);
      }
    }
  }

  void count_node(const TracedNode& node) {
    FailingNode row{node.name};
    std::vector<ListedFailure> listed(node.life.faults.size());
    for (const NodeOutage& outage : node.life.outages) {
      const NodeFault* fault = outage.fault ? &node.life.faults[*outage.fault] : nullptr;
      if (outage.end < request_.since) continue;
      const std::int64_t seconds = request_.overlap(outage.start, outage.end);
      share_for(fault) += held_for(static_cast<double>(seconds), 1, node.gpus);
      ++ends_[outage.how];
      if (fault == nullptr || !is_real(*fault)) continue;
      count_repair(outage, *fault);
      listed[*outage.fault].hours_out += hours_in(outage.end - outage.start);
      if (!has_ended(outage)) listed[*outage.fault].out_now = row.out_now = true;
      row.node_hours_out += hours_in(seconds);
      cause_of(*fault).node_hours_out += hours_in(seconds);
      note_latest(row, *fault);
    }
    std::set<const CauseCount*> causes;
    for (std::size_t index = 0; const NodeFault& fault : node.life.faults) {
      const ListedFailure& out = listed[index++];
      if (!request_.covers(fault.time) || !count_fault(fault)) continue;
      ++row.failures;
      note_latest(row, fault);
      if (CauseCount& cause = cause_of(fault); causes.insert(&cause).second) ++cause.nodes;
      report_.failure_list.push_back(
          {node.name, fault.time, fault.cause, fault.check, fault.summary, fault.drill, out.hours_out, out.out_now});
    }
    report_.failures.nodes += row.failures > 0 ? 1 : 0;
    if (row.last_failure > 0) report_.worst_nodes.push_back(row);
  }

  static void note_latest(FailingNode& row, const NodeFault& fault) {
    if (fault.time < row.last_failure) return;
    row.last_failure = fault.time;
    row.last_cause = fault.summary;
  }

  HeldHours& share_for(const NodeFault* fault) {
    TimeOut& out = report_.out_of_service;
    if (fault == nullptr) return out.others;
    if (is_drill(*fault)) return out.drills;
    return fault->not_ready ? out.not_ready : out.hardware;
  }

  CauseCount& cause_of(const NodeFault& fault) {
    const CauseCount first{.cause = fault.cause, .check = fault.check, .example = fault.summary};
    return causes_.try_emplace({fault.cause, fault.check}, first).first->second;
  }

  // Returns whether it is a real failure.
  bool count_fault(const NodeFault& fault) {
    FailureCounts& counts = report_.failures;
    if (is_drill(fault)) {
      ++counts.drills;
    } else if (fault.only_observed) {
      ++counts.would_be_drains;
    } else if (fault.not_ready) {
      ++counts.not_ready;
    } else {
      ++counts.count;
      ++cause_of(fault).failures;
      ++std::ranges::lower_bound(report_.timeline, fault.time, {}, &TimeSlice::end)->failures;
    }
    return is_real(fault);
  }

  void count_repair(const NodeOutage& outage, const NodeFault& fault) {
    for (TimeSlice& slice : report_.timeline)
      slice.node_hours_out += hours_in(StatsRequest{slice.start, slice.end}.overlap(outage.start, outage.end));
    if (!has_ended(outage)) {
      ++report_.repair.open;
    } else if (outage.how == OutageEnd::unknown) {
      ++report_.repair.unknown_end;
    } else {
      repair_hours_.push_back(hours_in(outage.end - outage.start));
      report_.repair.by_remedy += fault.remedied ? 1 : 0;
    }
  }

  void add_totals() {
    const double hours = hours_in(request_.until - report_.first_record);
    const double node_hours = hours * static_cast<double>(report_.nodes);
    report_.failures.hours_between = ratio_of(hours, report_.failures.count);
    report_.failures.per_1000_node_days = 24'000 * ratio_of(report_.failures.count, node_hours);
    TimeOut& out = report_.out_of_service;
    out.total = out.hardware + out.not_ready + out.drills + out.others;
    // Nodes that have left the cluster count in the outages alone.
    out.availability_percent = std::max(100 - 100 * ratio_of(out.total.node_hours, node_hours), 0.0);
    RepairTimes& repair = report_.repair;
    repair.count = static_cast<int>(repair_hours_.size());
    repair.median_hours = median(repair_hours_);
    repair.mean_hours = mean(repair_hours_);
    repair.p90_hours = quantile(repair_hours_, 0.9);
    repair.longest_hours = quantile(repair_hours_, 1);
  }

  void add_lists() {
    for (const auto& [key, cause] : causes_) report_.causes.push_back(cause);
    const auto harm = [](const auto& row) { return std::pair(row.failures, row.node_hours_out); };
    std::ranges::stable_sort(report_.causes, std::greater(), harm);
    std::ranges::stable_sort(report_.worst_nodes, std::greater(), harm);
    std::ranges::stable_sort(report_.failure_list, std::greater(), &ListedFailure::time);
  }

  void add_assumptions() {
    Lines of_repairs;
    if (const int count = ends_[OutageEnd::noticed]; count > 0) {
      of_repairs.push_back(fmt::format("For {} ended by scontrol, the end is taken to be the node's next job or sweep.",
                                       counted(count, "outage")));
    }
    Lines all = of_repairs;
    if (const int count = ends_[OutageEnd::unknown]; count > 0) {
      all.push_back(fmt::format("For {} with no end on file, the median repair is taken: {}.", counted(count, "outage"),
                                length_in_words(static_cast<double>(usual_seconds_))));
    }
    if (const int count = ends_[OutageEnd::presumed_open]; count > 0)
      all.push_back(fmt::format("Without Slurm, {} with no end on file may have ended.", counted(count, "outage")));
    const auto assume = [&](const Lines& why, std::initializer_list<const char*> paths) {
      for (const char* path : paths) {
        if (!why.empty()) report_.estimates[path] = join(why, " ");
      }
    };
    assume(of_repairs, {"repair.median_hours", "repair.mean_hours", "repair.p90_hours", "repair.longest_hours"});
    assume(all, {"out_of_service", "lost_to_hardware.out_of_service", "causes.node_hours_out",
                 "worst_nodes.node_hours_out", "timeline.node_hours_out", "failure_list.hours_out"});
  }

  StatsReport& report_;
  const StatsRequest& request_;
  std::int64_t usual_seconds_ = 0;
  std::map<std::pair<std::string, std::string>, CauseCount> causes_;
  std::map<OutageEnd, int> ends_;
  std::vector<double> repair_hours_;
};

}  // namespace

void add_node_figures(StatsReport& report, std::vector<TracedNode> nodes, const StatsRequest& request) {
  NodeTally(report, request).count(nodes);
}

}  // namespace sanity::report::stats
