#include "probes/devices/sysfs/kernel_log.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>

namespace sanity::probes {

KernelLog::KernelLog(const fs::path& sysroot) {
  const fs::path file = sysroot / "dev/kmsg";
  log_ = Descriptor(checked(open(file.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC), "cannot read " + file.string()));
}

// The device gives one record for each read, and a plain file gives a block of them.
void KernelLog::read(const Take& take) {
  std::array<char, 8192> block;  // NOLINT(*-member-init)
  for (;;) {
    std::size_t start = 0;
    bool more = true;
    for (auto end = unread_.find('\n'); more && end != std::string::npos; end = unread_.find('\n', start)) {
      const auto record = parse_record(std::string_view(unread_).substr(start, end - start));
      more = !record || take(*record, std::exchange(after_gap_, false));
      start = end + 1;
    }
    unread_.erase(0, start);
    if (!more) return;
    // No record is so long.
    if (unread_.size() > 8 * block.size()) unread_.clear();
    const auto count = static_cast<int>(::read(log_.get(), block.data(), block.size()));
    if (count == 0 || (count < 0 && errno == EAGAIN)) return;
    if (count < 0 && (errno == EPIPE || errno == EINTR)) {
      after_gap_ = true;
    } else {
      unread_.append(block.data(), checked(count, "cannot read the kernel's log"));
    }
  }
}

}  // namespace sanity::probes
