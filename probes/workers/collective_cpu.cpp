#include "core/catalogue/catalogue.hpp"
#include "probes/checks/communication/checks.hpp"
#include "probes/checks/communication/exchanger_cpu.hpp"
#include "probes/checks/endurance/combined_load.hpp"
#include "probes/checks/endurance/storage.hpp"
#include "probes/devices/cpu/processor.hpp"
#include "probes/transport/collectives.hpp"
#include "probes/workers/serve.hpp"

namespace sanity::probes {
namespace {

void work(const WorkOrder& order) {
  run_collectives(order, describe_processor, [&](Probe& probe, Group& team) {
    if (probe.result.check == "burn" && is_combined_load(order)) {
      check_combined_load_on_cpu(probe, team, *make_host_exchanger(probe));
      return;
    }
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
    find_entry(communication_checks, probe.result.check)(probe, {order, team, *make_host_exchanger(probe)});
  });
}

}  // namespace
}  // namespace sanity::probes

int main() {
  sanity::probes::serve(sanity::DeviceKind::cpu, sanity::probes::work);
}
