#include "slurm/client.hpp"

#include <syslog.h>

namespace sanity::slurm {

Client::Client(const Config& config, bool waits)
    : run_dir_(config.run_dir),
      daemon_port_(config.daemon.port),
      controller_wait_(config.limits.controller_wait),
      commands_(config.slurm_bin_dir, waits ? controller_wait_ : std::chrono::seconds()) {}

void Client::persist() {
  if (std::exchange(persists_, true)) return;
  // A bin_dir that an upgrade of Slurm has emptied must not leave a job on a bad node.
  const bool stale = !commands_.exist();
  if (stale) syslog(LOG_ERR, "slurm.bin_dir has no scontrol; trying %s", SANITY_SLURM_BIN_DIR);
  commands_ = {stale ? SANITY_SLURM_BIN_DIR : commands_.bin_dir(), controller_wait_};
}

}  // namespace sanity::slurm
