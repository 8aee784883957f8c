#include "core/catalogue.hpp"
#include "probes/communication/checks.hpp"
#include "probes/communication/exchanger_cpu.hpp"
#include "probes/cpu/processor.hpp"
#include "probes/endurance/burn.hpp"
#include "probes/endurance/storage.hpp"
#include "probes/team/collectives.hpp"
#include "probes/worker/supervisor.hpp"

namespace sanity {
namespace {

void work(const WorkOrder& order) {
  run_collectives(order, describe_processor, [&](Probe& probe, Group& team) {
    if (probe.result.check == "burn") {
      check_burn_on_cpu(probe, team);
      return;
    }
    if (probe.result.check == "storage") {
      check_storage(probe, team);
      return;
    }
    if (probe.result.check == "overlap") {
      probe.not_applicable("it needs two GPUs");
      return;
    }
    if (probe.result.check != one_rail_check && find_check(probe.result.check).kind == CheckKind::model) {
      probe.not_applicable("it tests a GPU, and the device here is the CPU");
      return;
    }
    run_communication_check(probe, {order, team, *make_host_exchanger(probe)});
  });
}

}  // namespace
}  // namespace sanity

int main() {
  sanity::serve(sanity::DeviceKind::cpu, sanity::work);
}
