#include "probes/team/collectives.hpp"

#include "probes/team/mpi_group.hpp"
#include "probes/team/ring_group.hpp"
#include "probes/worker/supervisor.hpp"

namespace sanity {
namespace {

class Membership {
 public:
  explicit Membership(const Team& team) : team_(team) {}

  // Joins on first use, with `ready` as this member's first step. An exception that the other members know nothing
  // of leaves them in some other call, and so the group is of no more use.
  void take_part(const std::function<void()>& ready, const std::function<void(Group&)>& step) {
    if (!in_step_) throw std::runtime_error("an earlier collective broke off");
    in_step_ = false;
    if (!group_) group_ = team_.mpi ? join_mpi_world(team_.size) : join_ring(team_, worker_listener_fd);
    try {
      prepare_together(*group_, ready);
      step(*group_);
    } catch (const AgreedFailure&) {
      in_step_ = true;
      throw;
    }
    in_step_ = true;
  }

  void leave() {
    if (group_ && in_step_) group_->leave();
  }

 private:
  const Team& team_;
  std::unique_ptr<Group> group_;
  bool in_step_ = true;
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
  Membership membership(order.team);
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
    if (!device) {
      // The others would wait for this node until their deadline.
      as_a_courtesy([&] { membership.take_part([&] { std::rethrow_exception(no_device); }, [](Group&) {}); });
      continue;
    }
    measure(order, check, *device, [&](Probe& probe) {
      // MPI starts through the launcher, whose troubles say nothing about the nodes.
      order.team.mpi ? probe.on_host("the start of MPI") : probe.on_device("the rendezvous");
      membership.take_part([&] { probe.on_device("the wait for the other nodes"); },
                           [&](Group& group) { run(probe, group); });
    });
  }
  as_a_courtesy([&] { membership.leave(); });
}

}  // namespace sanity
