#include "tools/cli/side_by_side.hpp"

#include <unistd.h>

#include <list>

#include <fmt/format.h>

#include "base/interruption.hpp"
#include "base/json.hpp"
#include "engine/retest_queue.hpp"

namespace sanity::cli {
namespace {

using engine::Retest;

constexpr const char* was_interrupted = "the command was interrupted";

class RetestProcess {
 public:
  RetestProcess(std::string node, const std::function<Retest()>& test)
      : node_(std::move(node)),
        process_({.descriptors = {{STDERR_FILENO, STDERR_FILENO}, {answer_fd, pipe_.write_end.get()}},
                  .lifetime = Lifetime::own_session,
                  .work = [&] { return answer_with(test); }}) {
    pipe_.write_end.close();
  }

  int fd() const { return pipe_.read_end.get(); }
  void interrupt() const { process_.signal(SIGINT); }

  // Once it has ended.
  std::optional<Retest> result() {
    while (fd() >= 0 && await_input({fd()}, 0ms)) read_some(pipe_.read_end, answer_);
    if (fd() >= 0) return std::nullopt;
    if (const int status = process_.wait_for(5s).value_or(0); status != 0)
      return Retest{{.node = node_}, "its test " + describe_status(status)};
    const auto parts = parse_json<Lines>(answer_);
    return Retest{decode_record(parts.at(0)), parts.at(1)};
  }

 private:
  static constexpr int answer_fd = 3;

  int answer_with(const std::function<Retest()>& test) const {
    std::signal(SIGPIPE, SIG_IGN);
    note_interruptions();
    Retest found{{.node = node_}};
    try {
      found = test();
    } catch (const Interrupted&) {
      found.refusal = was_interrupted;
    } catch (const std::exception& error) {
      found.refusal = error.what();
    }
    return write_all(answer_fd, dump(Lines{encode(found.record), found.refusal})) ? 0 : 1;
  }

  std::string node_;
  Pipe pipe_;
  Process process_;
  std::string answer_;
};

class RetestRun {
 public:
  RetestRun(slurm::Scheduler& slurm, const Config& config, const engine::RetestOrder& order,
            const engine::NodeArguments& asked, const std::function<void(const Retest&)>& on_result)
      : slurm_(slurm),
        config_(config),
        order_(order),
        wait_(asked.wait),
        on_result_(on_result),
        hold_(slurm, asked.nodes.front()),
        queue_(slurm, config, order, asked.nodes, hold_) {}

  void run() {
    for (auto next_look = Clock::now(); !queue_.is_done();) {
      if (signalled != 0) {
        for (const RetestProcess& process : processes_) process.interrupt();
        give_up(was_interrupted);
        next_look = Clock::time_point::max();
      } else if (Clock::now() >= next_look) {
        const bool again = advance();
        next_look = Clock::now() + (again ? 0ms : engine::pause_after_waiting(Clock::now() - start_));
      }
      std::vector<int> answers;
      for (const RetestProcess& process : processes_) answers.push_back(process.fd());
      if (!queue_.is_done() && next_look > Clock::now()) await_input(answers, 100ms);
      if (processes_.remove_if([&](RetestProcess& process) { return has_finished(process); }) > 0)
        next_look = Clock::now();
    }
  }

 private:
  bool may_wait() const { return wait_ && Clock::now() - start_ < *wait_; }

  bool has_finished(RetestProcess& process) {
    const std::optional<Retest> result = process.result();
    if (!result) return false;
    queue_.finish(*result);
    on_result_(*result);
    return true;
  }

  void give_up(const std::string& why) {
    for (const Retest& refused : queue_.give_up(why)) on_result_(refused);
  }

  // Returns whether to look again at once.
  bool advance() {
    engine::RetestTurn turn;
    try {
      turn = queue_.advance(may_wait());
      answered_ = Clock::now();
    } catch (const slurm::Error& error) {
      // A wait of days must outlast a restart of the controller.
      if (!may_wait() || Clock::now() - answered_ > config_.limits.controller_wait) give_up(error.what());
      return false;
    }
    for (Retest& refused : turn.refused) {
      if (refused.waiting_helps) refused.refusal += wait_ ? ". The wait has run out" : ". Use --wait to queue";
      on_result_(refused);
    }
    for (const engine::RetestStart& test : turn.starts) {
      processes_.emplace_back(test.node, [&] {
        return engine::retest_with(slurm_, config_, order_, test.node, test.state, test.partners,
                                   {.tick = throw_if_interrupted});
      });
    }
    for (const auto& [node, why] : turn.waits) {
      if (std::exchange(told_[node], why) != why)
        std::fprintf(stderr, "%s\n", printable(fmt::format("{}: waiting: {}", node, why), 500).c_str());
    }
    return turn.again_at_once;
  }

  slurm::Scheduler& slurm_;
  const Config& config_;
  const engine::RetestOrder& order_;
  std::optional<std::chrono::seconds> wait_;
  const std::function<void(const Retest&)>& on_result_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point answered_ = start_;  // by the controller
  std::map<std::string, std::string> told_;
  engine::TestHold hold_;
  engine::RetestQueue queue_;
  std::list<RetestProcess> processes_;
};

}  // namespace

void retest_side_by_side(slurm::Scheduler& slurm, const Config& config, const engine::RetestOrder& order,
                         const engine::NodeArguments& asked, const std::function<void(const Retest&)>& on_result) {
  note_interruptions();
  RetestRun(slurm, config, order, asked, on_result).run();
}

}  // namespace sanity::cli
