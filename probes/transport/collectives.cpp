#include "probes/transport/collectives.hpp"

#include "probes/transport/mpi_wire.hpp"
#include "probes/transport/schedule.hpp"
#include "probes/transport/tcp_wire.hpp"
#include "probes/workers/serve.hpp"

namespace sanity::probes {
namespace {

bool serves_one_rail(const WorkOrder& order) {
  return order.checks.size() == 1 && order.checks.front() == one_rail_check;
}

// Any step of the whole team stalls on every node when one is cut off. These run side by side, so a node stalls
// only on a contact that it cannot reach, and names it.
void greet_contacts(Group& group, const std::function<void(const std::string&)>& announce) {
  std::vector<std::byte> greetings(std::size_t{2} * group.size());
  std::vector<Transfer> transfers;
  for (const auto& round : contacts(group.size(), group.rank())) {
    for (const int peer : round) {
      transfers.push_back(to(peer, std::span(greetings).subspan(peer, 1)));
      transfers.push_back(from(peer, std::span(greetings).subspan(group.size() + peer, 1)));
    }
  }
  group.exchange(transfers, [&](int peer) { announce("the exchange with " + group.name(peer)); });
}

class Membership {
 public:
  explicit Membership(const WorkOrder& order) : order_(order) {}

  // The check that broke off, if any. An exception that the other members know nothing of leaves them in some other
  // call, and so the group is of no more use.
  const std::string& broken_by() const { return broken_by_; }

  // Joins on first use. `ready` is this member's first step.
  void take_part(const std::string& check, const std::function<void(const std::string&)>& announce,
                 const std::function<void()>& ready, const std::function<void(Group&)>& step) {
    broken_by_ = check;
    if (!wire_) {
      const std::string interface = serves_one_rail(order_) ? join(order_.rails) : "";
      wire_ = order_.team.mpi ? join_mpi_world(order_.team) : join_by_tcp(order_.team, worker_listener_fd, interface);
    }
    Group group(*wire_, order_.team);
    if (check == "connectivity") greet_contacts(group, announce);
    announce(group.size() == 2 ? "the wait for " + group.name(group.around(1)) : waiting_for_others);
    try {
      prepare_together(group, ready);
      step(group);
    } catch (const AgreedFailure&) {
      broken_by_.clear();
      throw;
    }
    broken_by_.clear();
  }

  // Waits for all members, so that none exits while another still needs its connections.
  void leave() {
    if (!wire_ || !broken_by_.empty()) return;
    Group group(*wire_, order_.team);
    meet(group);
    wire_->close();
  }

 private:
  const WorkOrder& order_;
  std::unique_ptr<Wire> wire_;
  std::string broken_by_;
};

// For what follows the last measurement, when a failure has nowhere to be reported and changes nothing.
void as_a_courtesy(const std::function<void()>& step) {
  try {
    step();
  } catch (const std::exception&) {
    return;
  }
}

}  // namespace

void run_collectives(const WorkOrder& order, const std::function<Device()>& find_device,
                     const std::function<void(Probe&, Group&)>& run) {
  // If the parent has died already, the first event ends this process.
  Membership membership(order);
  std::optional<Device> device;
  std::exception_ptr no_device;
  try {
    device = find_device();
    send(DevicesFound{{*device}});
  } catch (const std::exception&) {
    no_device = std::current_exception();
    report_no_device(order);
  }

  for (const std::string& check : order.checks) {
    if (device) {
      measure(order, check, *device, [&](Probe& probe) {
        if (!membership.broken_by().empty()) {
          probe.not_applicable("not run, since " + membership.broken_by() + " failed");
          return;
        }
        // MPI starts through the launcher, whose troubles say nothing about the nodes.
        if (order.team.mpi) probe.on_host("the start of MPI");
        membership.take_part(
            check, [&](const std::string& phase) { probe.on_device(phase); }, [] {},
            [&](Group& group) { run(probe, group); });
      });
    } else if (membership.broken_by().empty()) {
      // The others would wait for this node until their deadline.
      as_a_courtesy([&] {
        membership.take_part(
            check, [](const std::string&) {}, [&] { std::rethrow_exception(no_device); }, [](Group&) {});
      });
    }
  }
  as_a_courtesy([&] { membership.leave(); });
}

}  // namespace sanity::probes
