// One GPU's communicators, for use by its own thread.
#pragma once

#include <stop_token>

#include "probes/checks/models/trainer.hpp"
#include "probes/devices/cuda/communicators.hpp"

namespace sanity::probes {

class NcclGroups : public ProcessGroups {
 public:
  // The team's nodes call this together. Returns this node's groups, by GPU. They stop waiting at `give_up`.
  static std::vector<NcclGroups> connect(const Probe& probe, Group& team, Communicators& nccl, const Layout& layout,
                                         const std::stop_token& give_up);

  void sum(Direction direction, void* elements, std::size_t count, cudaDataType type) override;
  void hand_on(const Handoff& outgoing, const Handoff& incoming) override;
  void wait(const Mark& mark, std::string_view doing) override;
  bool can_block() const override { return true; }

 private:
  NcclGroups(const Communicators& nccl, const Gpu& gpu) : nccl_(&nccl), gpu_(&gpu) {}

  const Communicators* nccl_;
  const Gpu* gpu_;
  std::stop_token give_up_;
  ncclComm_t all_ = nullptr;
  ncclComm_t tensor_ = nullptr;
  ncclComm_t data_ = nullptr;
  int rank_ = 0;
  int ranks_per_stage_ = 1;
};

}  // namespace sanity::probes
