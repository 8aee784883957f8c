
#include "probes/checks/passive/checks.hpp"
#include "probes/workers/serve.hpp"

namespace sanity::probes {
namespace {

void work(const WorkOrder& order) {
  for (const std::string& check : order.checks) {
    measure(order, check, {.kind = order.selection.kind},
            [&](Probe& probe) { find_entry(passive_checks, check)(probe, order); });
  }
}

}  // namespace
}  // namespace sanity::probes

int main() {
  sanity::probes::serve(sanity::probes::work);
}
