#include "probes/checks/passive/gpu.hpp"

namespace sanity::probes {

void ask_driver(Probe& /*probe*/, const WorkOrder& /*order*/, Reading& node, Readings& /*gpus*/) {
  node.facts["error"] = "this build of sanity-check was made without nvml.h";
}

}  // namespace sanity::probes
