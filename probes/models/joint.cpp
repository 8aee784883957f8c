#include "probes/models/joint.hpp"

namespace sanity {

void check_model(Probe& probe, Group& /*team*/, Communicators& /*communicators*/) {
  probe.not_applicable("this build has no models");
}

}  // namespace sanity
