// What the passive checks keep from one look to the next, in state_dir/watch. Until a reboot a copy under /run comes
// first, so that a state_dir that is damaged, full or read-only does not bring back events that were dealt with.
#pragma once

#include "core/config/config.hpp"
#include "core/model/measurement.hpp"

namespace sanity::store {

class NodeMemory {
 public:
  explicit NodeMemory(const Config& config)
      : folder_(config.state_dir / "watch"), copy_(config.run_dir / "copy" / folder_.relative_path()) {}

  // Nothing, if neither copy can be read: the check then starts afresh. A failure to write is only logged.
  Readings recall(const std::string& check) const;
  void remember(const std::string& check, const Readings& readings) const;

  // The id of the boot in which the node was out of service for this check's fault; empty once that is dealt with.
  std::string drained_in_boot(const std::string& check) const;
  void set_drained(const std::string& check, const std::string& boot_id) const;

  // The devices whose present faults the daemon has acted on. They are forgotten when the node returns to service.
  Lines acted_on(const std::string& check) const { return split(read(check + ".acted"), ","); }
  void set_acted_on(const std::string& check, const Lines& devices) const {
    write(check + ".acted", join(devices, ","));
  }

 private:
  std::string read(const std::string& name) const;
  void write(const std::string& name, const std::string& text) const;

  fs::path folder_;
  fs::path copy_;
};

}  // namespace sanity::store
