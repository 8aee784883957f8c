#include "engine/team/agent.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/cgroup.hpp"
#include "base/file_lock.hpp"
#include "core/protocol/frames.hpp"
#include "core/protocol/messages.hpp"
#include "core/protocol/plugin.hpp"
#include "engine/keep.hpp"
#include "engine/node/memory_need.hpp"
#include "engine/node/reuse.hpp"
#include "engine/node/runner.hpp"
#include "engine/team/listener.hpp"
#include "probes/devices/sysfs/own_devices.hpp"
#include "store/job_folder.hpp"
#include "store/job_records.hpp"
#include "store/state_dir.hpp"

namespace sanity::engine {
namespace {

struct Dismissed {};

// Root's launch is no step of a job, so Slurm gives it no GPU and one CPU. Returns why it stays so, if it does.
std::string take_whole_node() {
  unsetenv("CUDA_VISIBLE_DEVICES");
  try {
    continue_outside_step();
    return "";
  } catch (const std::system_error& error) {
    return error.what();
  }
}

std::optional<Record> prolog_of(const Config& config, std::uint32_t job, int restart, const std::string& node) {
  if (job == 0) return std::nullopt;
  auto saved = store::saved_prolog_record(job);
  return saved && saved->restart == restart
             ? saved
             : store::JobRecords(config.state_dir).read(job, restart, Stage::prolog, node);
}

class Agent {
 public:
  Agent(Stage stage, std::uint32_t job, int restart)
      : confinement_(stage == Stage::gate ? "" : take_whole_node()),
        config_(store::with_sound_state_dir(store::load_job_config(job))),
        stage_(stage),
        job_(job),
        prolog_(prolog_of(config_, job, restart, node_)) {}

  void answer(const Command& command) {
    Reply reply{.serial = command.serial};
    try {
      carry_out(command, reply);
    } catch (const std::exception& error) {
      reply.measurements = unmeasured(command.checks, node_, printable(error.what(), 200));
    }
    // Their symptoms say all that matters, in far fewer bytes.
    for (Measurement& measurement : reply.measurements) measurement.readings.clear();
    for (const Frame& frame : cut_into_frames(node_, encode(reply))) send(frame);
  }

 private:
  void carry_out(const Command& command, Reply& reply) {
    // On one CPU, a healthy node would be slow.
    if (!confinement_.empty()) throw std::runtime_error(confinement_);
    if (stage_ == Stage::confirm) be_the_only_confirmation();
    WaitLimit limit{.tick = [this] { tick(); }};
    if (command.seconds > 0)
      limit.deadline =
          Clock::now() + std::chrono::ceil<Clock::duration>(std::chrono::duration<double>(command.seconds));
    const Runner runner{config_, node_, stage_, selection(), command.settings, limit, {}, acknowledged_, repaired_};
    switch (command.task) {
      case Task::greet:
        listener_ = listen_on(config_.interface);
        reply.endpoint = listener_.endpoint;
        break;
      case Task::prepare:
        require_memory(runner, command.checks);
        break;
      case Task::survey:
        reply.measurements = survey(runner, command.checks);
        reply.prolog_seconds = prolog_ ? prolog_->seconds : 0;
        break;
      case Task::measure:
        // Root retests only what is in doubt.
        if (stage_ == Stage::confirm) forget_passes(config_);
        reply.measurements = measure_if_it_fits(runner, command.checks);
        break;
      case Task::acknowledge:
      case Task::renew:
        acknowledged_ = command.subject == node_;
        repaired_ = acknowledged_ && command.task == Task::renew;
        break;
      case Task::keep:
        if (command.subject == node_) keep(config_, decode_record(command.record));
        break;
      case Task::collect:
        reply.measurements = collect(runner, command);
        break;
    }
  }

  Selection selection() const {
    if (stage_ == Stage::retest) return probes::all_devices(config_.sysroot);
    // A step numbers its GPUs afresh. Root's launch is no step of the job, and sees other jobs' GPUs too.
    const std::string visible = variable("CUDA_VISIBLE_DEVICES");
    const bool sees_all = !prolog_ || split(visible, ",").size() >= prolog_->selection.ids.size();
    if (stage_ == Stage::gate && !visible.empty() && visible != "NoDevFiles" && sees_all)
      return {.kind = DeviceKind::cuda};
    if (!prolog_) throw std::runtime_error("the prolog left no record here; see the node's system log");
    return prolog_->selection;
  }

  Measurements survey(const Runner& runner, std::vector<std::string> checks) const {
    Measurements known = prolog_ ? prolog_->measurements : Measurements();
    std::erase_if(known, [&](const Measurement& stored) { return std::ranges::count(checks, stored.check) == 0; });
    for (const Measurement& stored : known) std::erase(checks, stored.check);
    std::ranges::move(measure_if_it_fits(runner, checks), std::back_inserter(known));
    return known;
  }

  Measurements measure_if_it_fits(const Runner& runner, const std::vector<std::string>& checks) const {
    if (stage_ == Stage::gate) require_memory(runner, checks);
    return measure(runner, checks);
  }

  Measurements collect(const Runner& runner, const Command& command) const {
    for (const Team& listed : command.teams) {
      const auto place = std::ranges::find(listed.members, node_);
      if (place == listed.members.end()) continue;
      Team team = listed;
      team.rank = static_cast<int>(place - listed.members.begin());
      return measure_together(runner, command.checks, team, listener_.socket.get());
    }
    return {};
  }

  // An owner can ask for several at once, and they would make each other slow.
  void be_the_only_confirmation() {
    if (lock_.held() || !prolog_) return;
    lock_ = FileLock(job_folder(job_) / "confirm.lock", std::chrono::seconds(0));
    if (!lock_.held()) throw std::runtime_error("root is already checking this job");
  }

  void tick() {
    if (has_hung_up(STDIN_FILENO)) throw Dismissed();
    if (Clock::now() - last_sent_ > config_.limits.collective_hang_timeout / 5.0) send({node_, still_working});
  }

  void send(const Frame& frame) {
    last_sent_ = Clock::now();
    if (!write_all(STDOUT_FILENO, frame.line())) throw Dismissed();
  }

  std::string confinement_;
  Config config_;
  std::string node_ = variable("SLURMD_NODENAME");
  Stage stage_;
  std::uint32_t job_;
  std::optional<Record> prolog_;
  Listener listener_;
  FileLock lock_;
  bool acknowledged_ = false;
  bool repaired_ = false;
  Clock::time_point last_sent_ = Clock::now();
};

}  // namespace

int run_agent(Stage stage, std::uint32_t job, int restart) {
  Agent agent(stage, job, restart);
  LineReader commands(Descriptor(STDIN_FILENO), 1 << 26);
  try {
    while (const auto line = commands.next()) agent.answer(decode_command(*line));
  } catch (const Dismissed&) {
    return 0;
  }
  return 0;
}

}  // namespace sanity::engine
