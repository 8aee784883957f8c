#include "tools/certify/draining.hpp"

#include "engine/drains.hpp"
#include "engine/keep.hpp"
#include "slurm/client.hpp"
#include "tools/certify/drain_choice.hpp"

namespace sanity::certify {

std::string drain_convicted(const Config& config, const std::string& partition, Certificate& certificate) {
  DrainChoice choice = choose_drains(certificate, make_plan(config, {}, partition, 0));
  if (choice.drains.empty()) return choice.obstacle;
  const BrakeSwitch brake = engine::fetch_brake_switch(config);
  if (brake.on) return "the brake is on";
  try {
    slurm::Client slurm(config);
    const engine::DrainResult result = engine::drain_nodes(slurm, config, brake.released_at, std::move(choice.drains));
    certificate.drained = result.drained;
    return result.spared.empty() ? choice.obstacle : "the brake spared " + join(result.spared);
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

}  // namespace sanity::certify
