// srun's wait for its checks. Its step exists by then, and the step's credential lasts only for Slurm's cred_expire.
#include <poll.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <random>
#include <thread>

#include "base/text.hpp"
#include "core/protocol/plugin.hpp"
#include "core/protocol/plugin_sockets.hpp"
#include "spank/hooks.hpp"
#include "spank/stage.hpp"

namespace sanity::spank {
namespace {

using Clock = std::chrono::steady_clock;

// Slurm takes no cred_expire below 5 s. Half of the time is left for the launch.
constexpr auto always_safe = 1500ms;
constexpr auto time_to_ask = 1000ms;

// Whether the stage has closed its end of the socket by then.
bool closes_by(int socket, Clock::time_point deadline) {
  pollfd watched{.fd = socket, .events = POLLRDHUP};
  while (Clock::now() < deadline) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    if (poll(&watched, 1, static_cast<int>(std::max(left, 0ms).count())) > 0) return true;
  }
  return false;
}

// Zero if Slurm does not say in time.
std::chrono::milliseconds credential_lifetime() {
  const SocketPair answer;
  const pid_t stage = start_stage({"lifetime"}, {.verdict = answer.theirs});
  close(answer.theirs);
  std::array<char, 16> seconds{};
  if (!closes_by(answer.ours, Clock::now() + time_to_ask)) kill(stage, SIGKILL);
  const bool said = stage_exits_with(stage, 0) && read(answer.ours, seconds.data(), seconds.size() - 1) > 0;
  close(answer.ours);
  return std::chrono::seconds(said ? std::strtol(seconds.data(), nullptr, 10) : 0);
}

// srun has copied the environment for each component by now, and passes a change on to only one of them.
bool may_span_components() {
  std::ifstream arguments("/proc/self/cmdline");
  for (std::string argument; std::getline(arguments, argument, '\0');) {
    if (argument == ":") return true;
  }
  return std::getenv("SLURM_HET_SIZE") != nullptr;
}

bool checks_pass(pid_t stage, int verdict) {
  const bool halted = stage_halts(stage) || last_verdict_halts(verdict);
  close(verdict);
  return !halted;
}

void release_or_kill(std::uint32_t job, pid_t stage, int verdict, const std::string& token) noexcept {
  try {
    if (checks_pass(stage, verdict) &&
        stage_exits_with(start_stage({"release", std::to_string(job), token}, {.output = true}), 0))
      return;
  } catch (const std::exception& error) {
    slurm_error("sanity-check: %s", error.what());
  }
  // srun then kills its tasks, and fails.
  kill(getpid(), SIGTERM);
}

}  // namespace

bool wait_for_checks(std::uint32_t job, const std::vector<std::string>& arguments) {
  const auto start = Clock::now();
  const SocketPair verdict;
  const pid_t stage = start_stage(arguments, {.verdict = verdict.theirs, .output = true});
  close(verdict.theirs);
  try {
    if (!closes_by(verdict.ours, start + always_safe) && !may_span_components() &&
        !closes_by(verdict.ours, start + credential_lifetime() / 2)) {
      std::random_device entropy;
      const std::string token = std::to_string(entropy()) + "." + std::to_string(entropy());
      setenv(hold_variable, token.c_str(), 1);
      std::thread(release_or_kill, job, stage, verdict.ours, token).detach();
      return true;
    }
  } catch (const std::exception& error) {
    slurm_error("sanity-check: %s", error.what());
    unsetenv(hold_variable);
  }
  return checks_pass(stage, verdict.ours);
}

}  // namespace sanity::spank
