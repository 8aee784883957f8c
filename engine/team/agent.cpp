#include "engine/team/agent.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/cgroup.hpp"
#include "base/file_lock.hpp"
#include "core/protocol/frames.hpp"
#include "core/protocol/json.hpp"
#include "core/protocol/messages.hpp"
#include "core/protocol/plugin.hpp"
#include "engine/around_job.hpp"
#include "engine/exposures.hpp"
#include "engine/keep.hpp"
#include "engine/mid_job.hpp"
#include "engine/node/aftermath.hpp"
#include "engine/node/memory_need.hpp"
#include "engine/node/reuse.hpp"
#include "engine/node/runner.hpp"
#include "engine/sole_test.hpp"
#include "probes/devices/sysfs/own_devices.hpp"
#include "probes/transport/socket.hpp"
#include "slurm/client.hpp"
#include "store/folders.hpp"
#include "store/job_folder.hpp"
#include "store/job_records.hpp"

namespace sanity::engine {
namespace {

struct Dismissed {};

std::string address_of(const std::string& interface) {
  const std::string address = interface.empty() ? "" : probes::find_interface(interface).address;
  if (address.empty() && !interface.empty()) throw std::runtime_error("interface " + interface + " has no address");
  return address;
}

std::optional<Record> prolog_of(const Config& config, std::uint32_t job, int restart, const std::string& node) {
  if (job == 0) return std::nullopt;
  auto saved = store::JobFolder(job).prolog_record();
  return saved && saved->restart == restart
             ? saved
             : store::JobRecords(config.state_dir).read(job, restart, Stage::prolog, node);
}

PrologState prolog_state_of(const Config& config, std::uint32_t job, int restart, const std::string& node) {
  const store::JobFolder folder(job);
  if (folder.is_refused()) return PrologState::refused;
  // Slurm skips it only where the job has just been. That our Prolog ran then also shows that it is installed.
  const bool skipped = restart > 0 && !folder.exists() &&
                       store::JobRecords(config.state_dir).read(job, restart - 1, Stage::prolog, node);
  return skipped ? PrologState::skipped : PrologState::ran;
}

Selection selection_of(const AgentOptions& agent) {
  if (agent.stage == Stage::retest) return probes::all_devices(agent.config.sysroot);
  // A step numbers its GPUs afresh. Root's launch is no step of the job, and sees other jobs' GPUs too.
  const std::string visible = variable("CUDA_VISIBLE_DEVICES");
  const bool sees_all = !agent.prolog || split(visible, ",").size() >= agent.prolog->selection.ids.size();
  if (agent.stage == Stage::gate && !visible.empty() && visible != "NoDevFiles" && sees_all)
    return {.kind = DeviceKind::cuda};
  if (!agent.prolog) throw std::runtime_error("the prolog left no record here; see the node's system log");
  return agent.prolog->selection;
}

class Agent {
 public:
  explicit Agent(const AgentOptions& options) : options_(options) {}

  void answer(const Command& command) {
    Reply reply{.serial = command.serial, .prolog = options_.prolog_state};
    try {
      carry_out(command, reply);
    } catch (const std::exception& error) {
      // Without a check to carry it, the coordinator hears of this as the step's complaint.
      if (command.task == Task::describe) throw;
      reply.measurements = unmeasured(command.checks, options_.node, printable(error.what(), 200));
    }
    // A signal to the whole job ends the worker too, which is no news about the node.
    options_.tick();
    pass_on_live_lines();
    std::ranges::for_each(reply.measurements, options_.shorten);
    // The gate hears from every GPU of the job, and has no use for these.
    for (Measurement& measurement : reply.measurements) {
      if (options_.stage == Stage::gate) measurement.covered = {};
    }
    for (const Frame& frame : cut_into_frames(options_.node, dump(reply))) send(frame);
  }

 private:
  void carry_out(const Command& command, Reply& reply) {
    if (command.task == Task::witness) {
      reply.text = join(slurm::Client(options_.config).unreachable(expand_hostlist(command.subject)), ",");
      return;
    }
    if (options_.stage == Stage::postmortem && !hold_after_job(command, reply)) return;
    const Selection devices = options_.selection();
    if (options_.stage == Stage::confirm) be_the_only_confirmation();
    if (for_administrator_ && !command.checks.empty()) be_the_only_test();
    WaitLimit limit{.tick = [this] { keep_in_touch(); }};
    const auto length = std::chrono::ceil<Clock::duration>(std::chrono::duration<double>(command.seconds));
    if (command.seconds > 0) limit.deadline = Clock::now() + length;
    if (options_.stage == Stage::gate) limit.awake = std::make_shared<WakefulClock>();
    Runner runner{options_.config, options_.node, options_.stage, devices, command.settings, limit, {},
                  acknowledged_,   repaired_};
    runner.seed = command.seed;
    switch (command.task) {
      case Task::greet:
        listener_ = probes::listen_on(address_of(options_.config.interface));
        reply.endpoint = listener_.endpoint;
        break;
      case Task::describe:
        reply.text = options_.describe(command.subject);
        break;
      case Task::prepare:
        require_memory(runner, command.checks);
        for_administrator_ = options_.stage == Stage::retest;
        reply.has_mpi = fs::exists(mpi_bridge());
        break;
      case Task::survey:
        reply.measurements = survey(runner, command.checks);
        reply.prolog_seconds = options_.prolog ? options_.prolog->seconds : 0;
        break;
      case Task::measure:
        // Root retests only what is in doubt.
        if (spans_job(options_.stage)) forget_passes(options_.config);
        reply.measurements = measure_if_it_fits(runner, command.checks);
        break;
      case Task::acknowledge:
      case Task::renew:
        acknowledged_ = command.subject == options_.node;
        repaired_ = acknowledged_ && command.task == Task::renew;
        break;
      case Task::keep:
        if (command.subject == options_.node) keep(options_.config, decode_record(command.record));
        break;
      case Task::collect:
        reply.measurements = collect(runner, command);
        break;
      case Task::review:
        reply.measurements =
            check_after_job(options_.config, *options_.prolog, Stage::postmortem).value_or(Record()).measurements;
        break;
      case Task::vouch:
        vouch(limit, reply);
        break;
      case Task::witness:
        break;
    }
  }

  void vouch(const WaitLimit& limit, Reply& reply) const {
    const Presence presence = presence_in(options_.config, options_.job, options_.restart);
    if (presence == Presence::held) reply.measurements = look_as_daemon(options_.config, options_.node, limit);
    reply.aftermath.presence = presence;
  }

  Measurements survey(const Runner& runner, std::vector<std::string> checks) const {
    Measurements known = options_.prolog ? options_.prolog->measurements : Measurements();
    std::erase_if(known, [&](const Measurement& stored) { return std::ranges::count(checks, stored.check) == 0; });
    for (const Measurement& stored : known) std::erase(checks, stored.check);
    std::ranges::move(measure_if_it_fits(runner, checks), std::back_inserter(known));
    return known;
  }

  Measurements measure_if_it_fits(const Runner& runner, const std::vector<std::string>& checks) const {
    if (options_.stage == Stage::gate) require_memory(runner, checks);
    return measure(runner, checks);
  }

  Measurements collect(const Runner& runner, const Command& command) {
    for (const Team& listed : command.teams) {
      const auto place = std::ranges::find(listed.members, options_.node);
      if (place == listed.members.end()) continue;
      Team team = listed;
      team.rank = static_cast<int>(place - listed.members.begin());
      if (!command.live) return measure_together(runner, command.checks, team, listener_.socket.get());
      Pipe live;
      live_ = LineReader(std::move(live.read_end));
      return measure_together(runner, command.checks, team, live.write_end.get());
    }
    return {};
  }

  // The node's epilog waits while the lock is held. If that has been quicker, the devices may be another job's by now.
  bool hold_after_job(const Command& command, Reply& reply) {
    if (command.task == Task::review) {
      const Record prolog = options_.prolog.value_or(Record{.job = options_.job, .restart = options_.restart});
      const store::JobFolder folder(prolog.job);
      if (folder.exists()) lock_ = folder.lock_devices(2s);
      reply.aftermath = read_aftermath(options_.config, prolog);
      if (reply.aftermath.presence == Presence::held && lock_.held() && options_.prolog) {
        folder.set(store::Mark::reviewed);
      } else {
        lock_ = {};
      }
    }
    if (!lock_.held()) reply.measurements = unmeasured(command.checks, options_.node, "the node had left the job");
    return lock_.held();
  }

  // An owner can ask for several at once, and they would make each other slow.
  void be_the_only_confirmation() {
    if (lock_.held() || !options_.prolog) return;
    lock_ = store::JobFolder(options_.prolog->job).lock_devices(0s);
    if (!lock_.held()) throw std::runtime_error("root is already checking this job");
  }

  // A sweep, or a second administrator's test, would load the same devices.
  void be_the_only_test() {
    if (!turn_) turn_ = take_from_sweep(options_.config);
  }

  void pass_on_live_lines() {
    for (const std::string& line : live_.take()) send({options_.node, frame_is_live, line});
  }

  void keep_in_touch() {
    pass_on_live_lines();
    options_.tick();
    if (has_hung_up(STDIN_FILENO)) throw Dismissed();
    if (Clock::now() - last_sent_ > options_.config.limits.collective_hang_timeout / 5.0)
      send({options_.node, still_working});
  }

  void send(const Frame& frame) {
    last_sent_ = Clock::now();
    if (!write_all(STDOUT_FILENO, frame.line())) throw Dismissed();
  }

  const AgentOptions& options_;
  LineReader live_{Descriptor()};
  probes::Listener listener_;
  FileLock lock_;
  bool for_administrator_ = false;  // a retest that is not the sweep's own
  std::optional<SweepLock> turn_;
  bool acknowledged_ = false;
  bool repaired_ = false;
  Clock::time_point last_sent_ = Clock::now();
};

}  // namespace

std::string take_whole_node() {
  unsetenv("CUDA_VISIBLE_DEVICES");
  try {
    continue_outside_step();
    return "";
  } catch (const std::system_error& error) {
    return error.what();
  }
}

void run_agent(const AgentOptions& options) {
  Agent agent(options);
  LineReader commands(Descriptor(STDIN_FILENO), 1 << 26);
  try {
    for (; !commands.ended(); options.tick()) {
      await_input({commands.fd()}, std::chrono::milliseconds(200));
      for (const std::string& line : commands.take()) {
        const auto command = parse_json<Command>(line);
        agent.answer(command);
        if (command.last) return;
      }
    }
  } catch (const Dismissed&) {
    return;
  }
}

void run_agent(Stage stage, std::uint32_t job, int restart) {
  const std::string confinement = stage == Stage::gate ? "" : take_whole_node();
  AgentOptions agent{store::with_sound_state_dir(store::JobFolder(job).config()), variable("SLURMD_NODENAME"), stage};
  agent.job = job;
  agent.restart = restart;
  agent.prolog = prolog_of(agent.config, job, restart, agent.node);
  agent.prolog_state = prolog_state_of(agent.config, job, restart, agent.node);
  agent.selection = [&] {
    // On one CPU, a healthy node would be slow.
    if (!confinement.empty()) throw std::runtime_error(confinement);
    return selection_of(agent);
  };
  agent.describe = [&](const std::string& convicted) {
    return dump(with_their_jobs(agent.config, agent.node, parse_json<Exposures>(convicted),
                                stage == Stage::confirm ? agent.prolog : std::nullopt));
  };
  run_agent(agent);
}

}  // namespace sanity::engine
