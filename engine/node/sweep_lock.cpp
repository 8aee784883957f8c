#include "engine/node/sweep_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <thread>

namespace sanity::engine {
namespace {

// Root's alone, so that no user can hold one.
Descriptor lock_file(const Config& config, SweepPart part, const std::string& name, int flags) {
  const fs::path file = config.state_dir / (part == SweepPart::whole ? name : "scripts-" + name);
  return Descriptor(open(file.c_str(), O_RDWR | O_CLOEXEC | flags, 0600));
}

}  // namespace

void push_sweep_aside(const Config& config, SweepPart part) {
  const Descriptor sweeping = lock_file(config, part, "sweep.lock", 0);
  if (sweeping.get() < 0) return;
  const Descriptor arriving = lock_file(config, part, "arrival.lock", 0);
  for (const auto deadline = Clock::now() + 10s;
       flock(sweeping.get(), LOCK_SH | LOCK_NB) != 0 && Clock::now() < deadline;) {
    flock(arriving.get(), LOCK_SH | LOCK_NB);
    std::this_thread::sleep_for(10ms);
  }
}

SweepLock::SweepLock(const Config& config, SweepPart part) {
  fs::create_directories(config.state_dir);
  arriving_ = lock_file(config, part, "arrival.lock", O_CREAT);
  sweeping_ = lock_file(config, part, "sweep.lock", O_CREAT);
  checked(flock(sweeping_.get(), LOCK_EX | LOCK_NB), "the node is being checked already");
}

bool SweepLock::job_arrives() const {
  const bool arrives = flock(arriving_.get(), LOCK_EX | LOCK_NB) != 0;
  flock(arriving_.get(), LOCK_UN);
  return arrives;
}

}  // namespace sanity::engine
