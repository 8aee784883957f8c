#include <csignal>
#include <list>
#include <random>
#include <set>

#include <fmt/format.h>

#include "probes/checks/communication/adapters.hpp"
#include "probes/checks/communication/checks.hpp"
#include "probes/checks/communication/rail_worker.hpp"
#include "probes/transport/collectives.hpp"
#include "probes/transport/schedule.hpp"
#include "probes/transport/socket.hpp"

namespace sanity::probes {
namespace {

// A string that can travel between nodes.
using Text = std::array<char, 128>;

Text text_of(const std::string& string) {
  Text text{};
  string.copy(text.data(), text.size() - 1);
  return text;
}

std::string random_token() {
  std::random_device source;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", source(), source(), source(), source());
}

// The rails that any node has, in order.
std::set<std::string> all_rails(Group& team, const RailPlan& plan) {
  std::set<std::string> own;
  for (const auto& [position, rail] : plan.rails) own.insert(position);
  std::set<std::string> all;
  while (true) {
    const std::string last = greatest(team, text_of(own.empty() ? "" : *own.rbegin())).data();
    if (last.empty()) return all;
    all.insert(last);
    own.erase(own.lower_bound(last), own.end());
  }
}

std::map<std::string, std::string> nccl_held_to(const Adapter& adapter, int rank) {
  // Ranks that seem to be on different hosts use neither NVLink nor shared memory, save for multi-node NVLink.
  std::map<std::string, std::string> environment{{"NCCL_HOSTID", fmt::format("rail-end-{}", rank)},
                                                 {"NCCL_MNNVL_ENABLE", "0"},
                                                 {"NCCL_P2P_DISABLE", "1"},
                                                 {"NCCL_SHM_DISABLE", "1"},
                                                 {"NCCL_NVLS_ENABLE", "0"}};
  if (adapter.rdma) {
    environment["NCCL_IB_HCA"] = "=" + adapter.name;
  } else {
    environment.insert({{"NCCL_NET", "Socket"}, {"NCCL_SOCKET_IFNAME", "=" + adapter.name}});
  }
  return environment;
}

int severity(Outcome outcome) {
  using enum Outcome;
  constexpr std::array ascending{not_applicable, verified, checker_error, not_ready, device_error, hung, wrong};
  return static_cast<int>(std::ranges::find(ascending, outcome) - ascending.begin());
}

// A rail's workers run beside the team, which stays in step whatever becomes of them: one dead rail hides no other.
class RailSurvey {
 public:
  RailSurvey(Probe& probe, const CollectiveContext& context)
      : probe_(probe),
        order_(context.order),
        team_(context.team),
        devices_(context.exchanger.devices()),
        plan_(plan_rails(order_, devices_)) {
    probe.not_applicable(plan_.why_none);
  }

  void run() {
    for (const std::string& rail : all_rails(team_, plan_)) {
      if (team_.size() == 1) play(rail, team_.rank());
      for (const auto partner : partners(team_.size(), team_.rank())) play(rail, partner);
    }
    if (probe_.result.outcome != Outcome::verified) return;
    const Link& slowest = *std::ranges::min_element(probe_.result.links, {}, &Link::gb_per_s);
    probe_.result.detail = fmt::format("slowest is {}; {}", slowest.rail, probe_.result.detail);
  }

 private:
  bool on_gpu() const { return order_.selection.kind == DeviceKind::cuda; }
  bool uses_rdma(const Adapter& adapter) const { return adapter.rdma && on_gpu(); }

  void play(const std::string& position, std::optional<int> partner) {
    const std::string rail = plan_.rails.contains(position) ? plan_.rails.at(position).name : position;
    std::list<RailWorker> workers;
    Adapter adapter;
    try {
      if (partner)
        adapter = *partner == team_.rank() ? start_loop(position, workers) : start_pair(position, *partner, workers);
    } catch (const AgreedFailure& failure) {
      note_failure(rail, failure.outcome, failure.what());
    }
    for (bool busy = true; busy;) {
      for (RailWorker& worker : workers) worker.listen(50ms);
      const auto working = std::ranges::find_if(workers, [](const RailWorker& worker) { return !worker.result(); });
      probe_.on_device(working == workers.end() ? waiting_for_others : fmt::format("{} on {}", working->phase(), rail));
      if (fatal_) kill(getpid(), SIGKILL);
      busy = anyone(team_, working != workers.end());
    }
    if (workers.empty()) return;
    const auto worst = std::ranges::max_element(
        workers, {}, [](const RailWorker& worker) { return severity(worker.result()->outcome); });
    note(adapter, team_.name(*partner), *worst->result());
  }

  Adapter adapter_at(const std::string& position) const {
    const auto rail = plan_.rails.find(position);
    if (rail == plan_.rails.end()) throw ProbeFailure(Outcome::not_applicable, "this node has no such active port");
    Adapter adapter = find_adapter(order_.sysroot, rail->second.name);
    adapter.gpu = rail->second.gpu;
    if (on_gpu() && !nearest_device(order_.sysroot, adapter, devices_).same_processor) adapter.line_gb_per_s = 0;
    return adapter;
  }

  Adapter usable(const std::string& position) const {
    Adapter adapter = adapter_at(position);
    if (!uses_rdma(adapter) && adapter.address.empty()) {
      throw ProbeFailure(Outcome::not_applicable, "the CPU device needs an IP address on the port");
    }
    return adapter;
  }

  // Where a rail's workers meet. An RDMA port may have no address, and NCCL needs none.
  Listener open_endpoint(const Adapter& adapter) const {
    std::string host = adapter.address;
    const auto& endpoints = order_.team.rendezvous.endpoints;
    if (uses_rdma(adapter) && team_.size() == 1) {
      host = "127.0.0.1";
    } else if (uses_rdma(adapter)) {
      host = endpoints.empty() ? "" : endpoints[team_.rank()].substr(0, endpoints[team_.rank()].rfind(':'));
    }
    return listen_on(host, uses_rdma(adapter) ? "" : adapter.interface);
  }

  Adapter start_pair(const std::string& position, int partner, std::list<RailWorker>& workers) {
    Group pair = team_.pair_with(partner);
    Adapter adapter;
    Listener own;
    prepare_together(pair, [&] {
      adapter = usable(position);
      own = open_endpoint(adapter);
    });
    Team ends{.size = 2, .rank = pair.rank(), .members = {pair.name(0), pair.name(1)}};
    ends.rendezvous.token = broadcast(pair, 0, text_of(random_token())).data();
    for (const int rank : {0, 1})
      ends.rendezvous.endpoints.emplace_back(broadcast(pair, rank, text_of(own.endpoint)).data());
    start(adapter, ends, own.socket, workers);
    return adapter;
  }

  Adapter start_loop(const std::string& position, std::list<RailWorker>& workers) {
    Adapter adapter;
    prepare_together(team_, [&] {
      adapter = adapter_at(position);
      if (!uses_rdma(adapter)) throw ProbeFailure(Outcome::not_applicable, "TCP within one node never reaches the NIC");
    });
    const std::array own{open_endpoint(adapter), open_endpoint(adapter)};
    Team ends{.size = 2,
              .rendezvous = {{own[0].endpoint, own[1].endpoint}, random_token()},
              .members = {team_.name(0), team_.name(0)}};
    for (; ends.rank < 2; ++ends.rank) start(adapter, ends, own.at(ends.rank).socket, workers);
    return adapter;
  }

  void start(const Adapter& adapter, const Team& ends, const Descriptor& listener, std::list<RailWorker>& workers) {
    WorkOrder work{.checks = {std::string(one_rail_check)},
                   .settings = order_.settings,
                   .hang_seconds = order_.hang_seconds,
                   .team = ends,
                   .sysroot = order_.sysroot};
    if (!uses_rdma(adapter)) work.rails = {adapter.interface};
    if (on_gpu()) {
      const auto [gpu, same_processor] = nearest_device(order_.sysroot, adapter, devices_);
      work.selection = {DeviceKind::cuda, GpuNumbering::uuid, {gpu.uuid}};
      if (adapter.rdma && !same_processor && !std::exchange(distant_, true))
        probe_.note_limit("a rail far from the GPUs");
    }
    if (!std::exchange(drilled_, true)) work.drills = take_drills();
    workers.emplace_back(work, listener, nccl_held_to(adapter, ends.rank));
  }

  std::vector<Drill> take_drills() {
    std::vector<Drill> drills;
    for (int local = 0; local < std::ssize(devices_); ++local) {
      fatal_ = fatal_ || probe_.take_drill("dead-rank", local);
      for (const char* kind : {"wrong-collective", "hang-collective"}) {
        if (const auto drill = probe_.take_drill(kind, local)) drills.push_back({.kind = kind, .seed = drill->seed});
      }
    }
    return drills;
  }

  void note(const Adapter& adapter, const std::string& peer, const Measurement& found) {
    if (found.outcome != Outcome::verified) {
      note_failure(adapter.name, found.outcome, found.detail);
      return;
    }
    if (uses_rdma(adapter) && found.transport != Transport::rdma) {
      // Other plugins pay no heed to NCCL_IB_HCA.
      note_failure(adapter.name, found.transport == Transport::tcp ? Outcome::checker_error : Outcome::not_applicable,
                   found.detail + " is not held to the port");
      return;
    }
    Measurement& result = probe_.result;
    result.transport = found.transport;
    const double gb_per_s = found.links.at(0).gb_per_s;
    if (result.links.empty() || gb_per_s < result.figures.at("busbw_gb_per_s")) {
      result.figures = found.figures;
      result.figures["busbw_gb_per_s"] = gb_per_s;
      result.workload = found.workload;
    }
    result.links.push_back({peer, adapter.name, gb_per_s, uses_rdma(adapter) ? adapter.line_gb_per_s : 0});
    if (result.outcome == Outcome::not_applicable) probe_.end(Outcome::verified, found.detail);
  }

  void note_failure(const std::string& rail, Outcome outcome, const std::string& why) {
    const Outcome so_far = probe_.result.outcome;
    if (severity(outcome) > severity(so_far) || so_far == Outcome::not_applicable) {
      probe_.end(outcome, fmt::format("on {}: {}", rail, why));
    }
  }

  Probe& probe_;
  const WorkOrder& order_;
  Group& team_;
  std::vector<Device> devices_;
  RailPlan plan_;
  bool distant_ = false;
  bool drilled_ = false;
  bool fatal_ = false;
};

}  // namespace

void check_rails(Probe& probe, const CollectiveContext& context) {
  RailSurvey(probe, context).run();
}

}  // namespace sanity::probes
