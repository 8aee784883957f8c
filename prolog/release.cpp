// Lets the tasks go on that an srun had to launch before its checks had ended.
#include <sys/prctl.h>

#include <csignal>
#include <thread>

#include <fmt/format.h>

#include "core/protocol/plugin.hpp"
#include "core/protocol/plugin_sockets.hpp"
#include "prolog/stages.hpp"
#include "slurm/client.hpp"
#include "store/job_folder.hpp"

namespace sanity::prolog {
namespace {

// The held step may still be starting on a node, or may not have that node at all.
constexpr auto longest_search = 60s;

// One that was broken meanwhile must not leave the tasks waiting.
Config config_or_defaults(std::uint32_t job) {
  try {
    return store::JobFolder(job).config();
  } catch (const InputError&) {
    return {};
  }
}

bool release_everywhere(const slurm::Client& slurm, const Job& job, const std::string& token) {
  Arguments arguments = slurm::Client::inside(job);
  arguments.insert(
      arguments.end(),
      {fmt::format("--nodes={}", job.nodes.size()), fmt::format("--ntasks={}", job.nodes.size()), "--ntasks-per-node=1",
       "--gres=none", "--mpi=none", "--kill-on-bad-exit=0", "--wait=0", own_program("stage"), "release-here", token});
  return Process(slurm.srun(std::move(arguments))).wait_for(2 * longest_search) == 0;
}

}  // namespace

int say_credential_lifetime() {
  return write_all(verdict_fd, std::to_string(slurm::Client(load_site_config()).credential_lifetime().count())) ? 0 : 1;
}

int release_tasks(std::uint32_t job, const std::string& token) {
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  const slurm::Client slurm(config_or_defaults(job), true);
  const Job held = slurm.job(job);
  if (release_everywhere(slurm, held, token)) return 0;
  slurm.await_controller();
  return release_everywhere(slurm, held, token) ? 0 : halt_status;
}

int release_tasks_here(const std::string& token) {
  const sockaddr_un address = hold_address(token);
  for (const auto deadline = Clock::now() + longest_search; Clock::now() < deadline;
       std::this_thread::sleep_for(100ms)) {
    const Descriptor call(checked(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "cannot open a socket"));
    if (connect(call.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) break;
  }
  return 0;
}

}  // namespace sanity::prolog
