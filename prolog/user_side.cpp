// The user's side of the gate.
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
#include "prolog/script_variables.hpp"
#include "prolog/stages.hpp"
#include "slurm/client.hpp"
#include "store/job_folder.hpp"

namespace sanity::prolog {
namespace {

constexpr int unheard_status = 11;

// The job's output may be on a full disk, and that must not change what becomes of the job.
void show(const Lines& lines) {
  if (!lines.empty()) write_all(STDERR_FILENO, join(lines, "\n") + "\n");
}

// Prints what root's side says until it wants something else. Nothing, if it is gone.
std::optional<Message> listen(LineReader& root_side, ScriptStart& script) {
  while (const auto line = root_side.next()) {
    auto message = parse_json<Message>(*line);
    if (message.kind != MessageKind::print && message.kind != MessageKind::script) return message;
    if (message.kind == MessageKind::script) script = message.script;
    show(message.lines);
  }
  return std::nullopt;
}

int without_root(const engine::GateResult& result, const Plan& plan, bool in_mid_job = false) {
  if (overall(result.findings) < Verdict::inconclusive) return 0;
  const bool halt = halts(result.findings, plan);
  show({fmt::format("sanity-check: the nodes could not be checked again, so the {} {}", in_mid_job ? "step" : "job",
                    halt ? "was stopped and no node was drained" : "runs anyway")});
  return halt ? halt_status : 0;
}

// srun has no root beside it, but a step has. The plugin starts root's side for this one.
int relay_to_root(const slurm::Client& slurm, const engine::JobContext& context,
                  const engine::StageArguments& arguments, const engine::GateResult& result) {
  if (overall(result.findings) >= Verdict::inconclusive) slurm.await_controller();
  Arguments step = slurm::Client::inside(context.job);
  step.insert(step.end(),
              {"--nodes=1", "--ntasks=1", "--gres=none", "--mpi=none", "--quiet", own_program("stage"), "plead"});
  Launch launch = slurm.srun(std::move(step));
  launch.environment[relay_variable] = fmt::format("{}{}", arguments.again ? 1 : 0, arguments.request);
  Pipe input;
  Pipe output;
  launch.descriptors = {{STDIN_FILENO, input.read_end.get()}, {STDERR_FILENO, output.write_end.get()}};
  Process srun(launch);
  input.read_end.close();
  output.write_end.close();
  write_all(input.write_end.get(), dump(engine::account_of(result)) + "\n");
  input.write_end.close();

  LineReader lines(std::move(output.read_end));
  while (const auto line = lines.next()) {
    if (!line->starts_with("srun: ")) show({*line});
  }
  const int status = srun.wait_for(std::chrono::seconds(5)).value_or(-1);
  if (status == 0) return 0;
  return WIFEXITED(status) && WEXITSTATUS(status) == halt_status ? halt_status
                                                                 : without_root(result, context.plan, arguments.again);
}

int run_gates(const engine::StageArguments& arguments, int restart, ScriptStart& script) {
  LineReader root_side(Descriptor(dup(root_side_fd)));
  write_all(root_side_fd, dump(Message{.kind = MessageKind::starting, .restart = restart}) + "\n");
  auto message = listen(root_side, script);
  while (message && message->kind == MessageKind::gate) {
    Plan plan;
    engine::GateResult result;
    try {
      const Config config = store::JobFolder(arguments.job).config();
      slurm::Client slurm(config, true);
      engine::JobContext context = engine::context_of(config, slurm.job(message->job), arguments);
      if (!script.nodes.empty()) context.job.keep_only(script.nodes);
      plan = context.plan;
      result = engine::run_gate(slurm, context);
    } catch (const std::exception& error) {
      result = engine::broken_gate(error.what());
    }
    // Root hears first, since the output may block.
    write_all(root_side_fd, dump(engine::account_of(result)) + "\n");
    show(result.summary);
    message = listen(root_side, script);
    if (!message) return without_root(result, plan);
  }
  return message && message->kind == MessageKind::halt ? halt_status : 0;
}

}  // namespace

int hold_script(const engine::StageArguments& arguments, int restart) {
  // Under cgroups, Slurm sends a cancelled job's SIGTERM to the task alone.
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  ScriptStart script{.earlier_starts = restart};
  const int status = run_gates(arguments, restart, script);
  if (status == 0) show(set_script_variables(arguments, script));
  return status;
}

int hold_command(const engine::StageArguments& arguments) {
  // srun may have gone on to launch its tasks, and does not end us when it is interrupted.
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  const Config config = load_site_config();
  if (!arguments.again && !engine::any_partition_has_gate(config, arguments)) return 0;
  slurm::Client slurm(config, true);
  const Job job = slurm.job(arguments.job);
  const engine::JobContext context = engine::context_of(config, job, arguments);
  // A batch job was checked before its script.
  if (!context.plan.has_gate() || (job.batch && !arguments.again)) return 0;
  const engine::GateResult result = engine::run_gate(slurm, context);
  if (halts(result.findings, context.plan)) send_verdict(verdict_fd, TaskVerdict::halt);
  show(result.summary);
  const int status = relay_to_root(slurm, context, arguments, result);
  if (status != halt_status) send_verdict(verdict_fd, TaskVerdict::run);
  try {
    // Only an allocation's first step is checked, so its later ones must not get to run either.
    if (status == halt_status && !arguments.again) slurm.cancel(job);
  } catch (const slurm::Error& error) {
    show({fmt::format("sanity-check: the allocation could not be ended; do not use it: {}", error.what())});
  }
  return status;
}

int relay() {
  const auto account = LineReader(Descriptor(STDIN_FILENO)).next();
  if (!account || !write_all(root_side_fd, *account + "\n")) return unheard_status;
  LineReader root_side{Descriptor(root_side_fd)};
  ScriptStart unused;
  const auto message = listen(root_side, unused);
  if (!message) return last_verdict_halts(verdict_fd) ? halt_status : unheard_status;
  return message->kind == MessageKind::halt ? halt_status : 0;
}

}  // namespace sanity::prolog
