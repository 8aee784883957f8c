#include "engine/remedy_reset.hpp"

#include <cstring>
#include <ranges>

#include <fmt/format.h>

#include "base/log.hpp"
#include "base/subprocess.hpp"

namespace sanity::engine {
namespace {

constexpr const char* our_exporter = "sanity-check-monitor";
// systemd itself gives a unit 90 s.
constexpr std::chrono::seconds service_patience{100};

// Why it failed; empty if it did not.
std::string failure_of_command(const Arguments& command, Environment environment, std::chrono::seconds limit) {
  environment["PATH"] = "/usr/sbin:/usr/bin:/sbin:/bin";
  Subprocess process({command, std::move(environment), {}, Lifetime::own_group}, limit, false, 4096);
  const std::optional<int> status = process.finish().status();
  if (status == 0) return "";
  const std::string name = fs::path(command.front()).filename();
  if (!status) return fmt::format("{} did not end within {} s", name, limit.count());
  if (process.start_error() != 0)
    return fmt::format("cannot run {}: {}", command.front(), std::strerror(process.start_error()));
  const std::string last_words = printable(process.last_line(), 200);
  return fmt::format("{} {}{}{}", name, describe_status(*status), last_words.empty() ? "" : ": ", last_words);
}

// Starts them again when it ends, in the opposite order. One that did not run stays as it was.
class StoppedServices {
 public:
  explicit StoppedServices(const Config& config) : systemctl_(config.sysroot / "bin/systemctl") {}
  StoppedServices(const StoppedServices&) = delete;
  StoppedServices& operator=(const StoppedServices&) = delete;
  ~StoppedServices() {
    for (const std::string& unit : std::views::reverse(stopped_)) or_log([&] { require("start", unit); });
  }

  void stop(const std::string& unit) {
    if (!failure_of("is-active", unit).empty()) return;
    stopped_.push_back(unit);
    require("stop", unit);
  }

 private:
  std::string failure_of(const char* verb, const std::string& unit) const {
    return failure_of_command({systemctl_, verb, unit}, {}, service_patience);
  }

  void require(const char* verb, const std::string& unit) const {
    if (const std::string failure = failure_of(verb, unit); !failure.empty())
      throw std::runtime_error(fmt::format("cannot {} {}: {}", verb, unit, failure));
  }

  std::string systemctl_;
  std::vector<std::string> stopped_;
};

}  // namespace

void reset_gpus(const Config& config, const std::string& node) {
  const RemedySettings& settings = config.remedies;
  StoppedServices services(config);
  services.stop(our_exporter);
  for (const std::string& unit : settings.stop_services) services.stop(unit);
  // Under sysroot, so that a made-up node never resets the GPUs of the real one.
  const Arguments nvidia_smi = {config.sysroot / "usr/bin/nvidia-smi", "--gpu-reset"};
  const std::string failure = failure_of_command(settings.reset_command.empty() ? nvidia_smi : settings.reset_command,
                                                 {{"SLURMD_NODENAME", node}}, settings.reset_timeout);
  if (!failure.empty()) throw std::runtime_error(failure);
}

}  // namespace sanity::engine
