// Connects root's side of the gate to the plugin's sockets.
#include "engine/root_side.hpp"

#include <syslog.h>
#include <unistd.h>

#include <csignal>

#include <fmt/format.h>

#include "base/cgroup.hpp"
#include "core/protocol/plugin_sockets.hpp"
#include "prolog/stages.hpp"
#include "slurm/client.hpp"
#include "store/folders.hpp"
#include "store/job_folder.hpp"

namespace sanity::prolog {
namespace {

volatile std::sig_atomic_t signalled = 0;

struct PluginsStep final : engine::WaitingStep {
  void tell(const Message& message) override { write_all(root_side_fd, dump(message) + "\n"); }

  // If the user's side dies while the task still waits, its gate counts as broken, and root goes on alone.
  Message hear() override {
    for (;; await_input({user.fd(), verdict_fd}, std::chrono::seconds(1))) {
      const auto lines = user.take();
      give_up_if_gone();
      if (lines.empty() && !user.ended()) continue;
      try {
        return parse_json<Message>(lines.at(0));
      } catch (const std::exception&) {
        return {.kind = MessageKind::broke};
      }
    }
  }

  void give_up_if_gone() override {
    if (signalled || has_hung_up(verdict_fd) || Clock::now() >= gone_at) throw engine::JobGone();
  }

  void hold_task(bool hold) override {
    holding = hold;
    send_verdict(verdict_fd, hold ? TaskVerdict::halt : TaskVerdict::run);
  }

  // Where Slurm tracks a step's processes by their parents, a requeue would end us before we are done.
  void outlast(const std::function<void()>& work) override { detach(work, std::chrono::minutes(5)); }

  void follow(const engine::Restart& restart) override { have_followed(config, restart); }

  Config config;
  LineReader user{Descriptor(dup(root_side_fd))};
  Clock::time_point gone_at = Clock::time_point::max();
  bool holding = false;
};

}  // namespace

int say_if_root_side_is_needed(std::uint32_t job) {
  // slurmstepd waits for this, and heeds no scancel meanwhile.
  end_process_after(std::chrono::seconds(2));
  // This early, slurmstepd does not know the restart count. The prolog did.
  const store::JobFolder folder(job);
  const auto prolog = folder.prolog_record();
  const bool quiet = prolog && prolog->restart == 0 && overall(prolog->findings) <= Verdict::pass;
  return quiet && !engine::any_partition_has_gate(folder.config(), {job, ""}) ? not_needed_status : 0;
}

int run_root_side(const engine::StageArguments& arguments) {
  // Our own requeue can come back as this signal, and a drain that has been decided must still be made.
  std::signal(SIGTERM, [](int) { signalled = 1; });
  PluginsStep step;
  try {
    // Slurm forks no task if it cannot open the job's output. It then waits for all that is left in the step, and
    // drains the node after half a minute.
    if (!try_to_leave_step()) step.gone_at = Clock::now() + std::chrono::seconds(20);
    const Message opening = step.hear();
    step.gone_at = Clock::time_point::max();
    step.config = store::with_sound_state_dir(store::JobFolder(arguments.job).config());
    slurm::Client slurm(step.config, true);
    step.tell({.kind = engine::run_root_side(slurm, step.config, step, arguments, opening)});
  } catch (const engine::JobGone&) {
    step.tell({.kind = MessageKind::halt});
  } catch (const std::exception& error) {
    syslog(LOG_ERR, "job %u: %s", arguments.job, error.what());
    const std::string lead = step.holding ? fmt::format("the {} was stopped, since its checks could not be finished",
                                                        arguments.again ? "step" : "job")
                                          : "not checked";
    const std::string line = printable(fmt::format("sanity-check: {}: {}", lead, error.what()), 600);
    if (step.holding || !arguments.request.empty()) step.tell({.kind = MessageKind::print, .lines = {line}});
    if (step.holding) step.tell({.kind = MessageKind::halt});
  }
  return 0;
}

}  // namespace sanity::prolog
