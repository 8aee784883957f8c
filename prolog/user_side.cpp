#include "prolog/user_side.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include <fmt/format.h>

#include "core/policy/decision.hpp"
#include "core/protocol/messages.hpp"
#include "core/protocol/plugin.hpp"
#include "core/protocol/plugin_sockets.hpp"
#include "engine/gate.hpp"
#include "store/job_folder.hpp"

namespace sanity {
namespace {

constexpr int unheard_status = 11;

// The job's output may be on a full disk, and that must not change what becomes of the job.
void show(const Lines& lines) {
  if (!lines.empty()) write_all(STDERR_FILENO, join(lines, "\n") + "\n");
}

// Root has its own record of the node checks that passed.
std::string account_of(const GateResult& result) {
  constexpr std::size_t most = 100;
  Remark remark{.say = result.account, .findings = result.findings};
  std::erase_if(remark.findings, [](const Finding& f) { return f.verdict <= Verdict::pass && !f.node.empty(); });
  std::ranges::stable_sort(remark.findings, std::greater<>(), &Finding::verdict);
  remark.findings.resize(std::min(remark.findings.size(), most));
  return encode(remark) + "\n";
}

// Prints what the warden says until it wants something else. Nothing, if the warden is gone.
std::optional<Remark> listen(LineReader& warden) {
  while (const auto line = warden.next()) {
    Remark remark = decode_remark(*line);
    if (remark.say != Say::print) return remark;
    show(remark.lines);
  }
  return std::nullopt;
}

int without_root(const GateResult& result, const Plan& plan) {
  if (overall(result.findings) < Verdict::inconclusive) return 0;
  const bool halt = halts(result.findings, plan);
  show({fmt::format("sanity-check: root could not repeat the checks, so {}",
                    halt ? "the job was stopped and no node was drained" : "the job runs regardless")});
  return halt ? halt_status : 0;
}

// srun has no root beside it, but a step has. The plugin starts a warden for this one.
int appeal(const Occasion& occasion, const Handover& handover, const GateResult& result) {
  if (overall(result.findings) >= Verdict::inconclusive) waiting_slurm(occasion.config).await_controller();
  Arguments arguments = Slurm::inside(occasion.job);
  arguments.insert(arguments.end(),
                   {"--nodes=1", "--ntasks=1", "--gres=none", "--mpi=none", "--quiet", own_program("stage"), "plead"});
  Launch launch = Slurm(occasion.config).srun(std::move(arguments));
  launch.environment[appeal_variable] = fmt::format("{}{}", handover.again ? 1 : 0, handover.request);
  Pipe input;
  Pipe output;
  launch.descriptors = {{STDIN_FILENO, input.read_end.get()}, {STDERR_FILENO, output.write_end.get()}};
  Process srun(launch);
  input.read_end.close();
  output.write_end.close();
  write_all(input.write_end.get(), account_of(result));
  input.write_end.close();

  LineReader lines(std::move(output.read_end));
  while (const auto line = lines.next()) {
    if (!line->starts_with("srun: ")) show({*line});
  }
  const int status = srun.wait_for(std::chrono::seconds(5)).value_or(-1);
  if (status == 0) return 0;
  return WIFEXITED(status) && WEXITSTATUS(status) == halt_status ? halt_status : without_root(result, occasion.plan);
}

}  // namespace

int hold_script(const Handover& handover, int restart) {
  // Under cgroups, Slurm sends a cancelled job's SIGTERM to the task alone.
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  LineReader warden(Descriptor(dup(warden_fd)));
  write_all(warden_fd, encode(Remark{.say = Say::starting, .restart = restart}) + "\n");
  auto remark = listen(warden);
  while (remark && remark->say == Say::gate) {
    Plan plan;
    GateResult result;
    try {
      const Config config = load_job_config(handover.job);
      const Occasion occasion = occasion_of(config, waiting_slurm(config).job(remark->job), handover);
      plan = occasion.plan;
      result = run_gate(occasion);
    } catch (const std::exception& error) {
      result = broken_gate(error.what());
    }
    // Root hears first, since the output may block.
    write_all(warden_fd, account_of(result));
    show(result.summary);
    remark = listen(warden);
    if (!remark) return without_root(result, plan);
  }
  return remark && remark->say == Say::halt ? halt_status : 0;
}

int hold_command(const Handover& handover) {
  // srun may have gone on to launch its tasks, and does not end us when it is interrupted.
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  const Config config = load_site_config();
  if (!handover.again && !any_partition_has_gate(config, handover)) return 0;
  const Job job = waiting_slurm(config).job(handover.job);
  const Occasion occasion = occasion_of(config, job, handover);
  // A batch job was checked before its script.
  if (!occasion.plan.has_gate() || (job.batch && !handover.again)) return 0;
  const GateResult result = run_gate(occasion);
  if (halts(result.findings, occasion.plan)) send_verdict(verdict_fd, TaskVerdict::halt);
  show(result.summary);
  const int status = appeal(occasion, handover, result);
  if (status != halt_status) send_verdict(verdict_fd, TaskVerdict::run);
  try {
    // Only an allocation's first step is checked, so its later ones must not get to run either.
    if (status == halt_status && !handover.again) waiting_slurm(config).cancel(job);
  } catch (const SlurmError& error) {
    show({fmt::format("sanity-check: the allocation could not be ended; do not use it: {}", error.what())});
  }
  return status;
}

int plead() {
  const auto account = LineReader(Descriptor(STDIN_FILENO)).next();
  if (!account || !write_all(warden_fd, *account + "\n")) return unheard_status;
  LineReader warden{Descriptor(warden_fd)};
  const auto remark = listen(warden);
  if (!remark) return last_verdict_halts(verdict_fd) ? halt_status : unheard_status;
  return remark->say == Say::halt ? halt_status : 0;
}

}  // namespace sanity
