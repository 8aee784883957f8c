#pragma once

#include <gmock/gmock.h>

#include <thread>

#include "tests/probes/compute/on_each_device.hpp"

namespace sanity::probes {

using Workers = std::vector<std::unique_ptr<WorkerProcess>>;

// Real workers named n1, n2 and so on, which meet on the loopback interface.
class OnATeam : public OnEachDevice {
 protected:
  OnATeam() : OnEachDevice("collective") {}

  static WorkOrder order(std::vector<std::string> checks) {
    WorkOrder work{.checks = std::move(checks), .rails = {"lo"}};
    if (on_gpu()) work.selection = {DeviceKind::cuda, GpuNumbering::pci_order, {"0"}};
    return work;
  }

  static WorkOrder drilled(WorkOrder work, const std::string& kind, std::uint64_t seed = 0) {
    work.drills = {{.kind = kind, .seed = seed}};
    return work;
  }

  static std::unique_ptr<WorkerProcess> start_member(const std::string& name, const LoopbackTeam& team, int rank,
                                                     WorkOrder work) {
    work.team = team.member(rank);
    if (work.selection.kind != DeviceKind::cpu) work.nodes_per_device = work.team.size;
    for (int member = 1; member <= work.team.size; ++member) work.team.members.push_back("n" + std::to_string(member));
    // NCCL lets ranks share a GPU only if they seem to be on different hosts.
    const std::vector<std::string> environment{"NCCL_HOSTID=node" + std::to_string(rank), "NCCL_SOCKET_IFNAME=lo",
                                               "NCCL_NET=Socket", "NCCL_RAS_ENABLE=0"};
    return std::make_unique<WorkerProcess>(name, work, team.listeners[rank].get(), environment);
  }

  // The last rank gets the order `odd`, and the others `usual`.
  Workers start(int size, const WorkOrder& usual, const WorkOrder& odd) const {
    const LoopbackTeam team(size);
    Workers workers;
    for (int rank = 0; rank < size; ++rank)
      workers.push_back(start_member(program, team, rank, rank + 1 == size ? odd : usual));
    return workers;
  }

  // Each worker's measurements. They are read side by side, since a worker whose pipe is full holds up the rest.
  static std::vector<std::vector<Measurement>> finish(const Workers& workers) {
    std::vector<std::vector<Measurement>> found(workers.size());
    std::vector<std::thread> readers;
    readers.reserve(workers.size());
    for (std::size_t rank = 0; rank < workers.size(); ++rank) {
      readers.emplace_back([&, rank] {
        while (const auto event = workers[rank]->next()) {
          if (const auto* measurement = std::get_if<Measurement>(&*event)) found[rank].push_back(*measurement);
        }
      });
    }
    for (std::thread& reader : readers) reader.join();
    return found;
  }

  static std::vector<std::string> peers(const Measurement& measurement) {
    std::vector<std::string> names;
    names.reserve(measurement.links.size());
    for (const Link& link : measurement.links) names.push_back(link.peer);
    return names;
  }
};

}  // namespace sanity::probes
