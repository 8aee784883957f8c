#include "slurm/step.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "base/process.hpp"

namespace sanity::slurm {
namespace {

class LaunchedStep final : public Step {
 public:
  explicit LaunchedStep(Launch launch)
      : own_session_(launch.lifetime == Lifetime::own_session),
        launcher_(wired(std::move(launch))),
        lines_(std::move(output_.read_end)) {
    input_.read_end.close();
    output_.write_end.close();
    fcntl(input_.write_end.get(), F_SETFL, O_NONBLOCK);
  }

  void say(const std::string& line) override { unsent_ += line + "\n"; }
  bool ended() const override { return lines_.ended(); }

  Lines listen() override {
    if (!unsent_.empty()) {
      const ssize_t written = write(input_.write_end.get(), unsent_.data(), unsent_.size());
      if (written > 0) unsent_.erase(0, written);
    }
    await_input({lines_.fd()}, unsent_.empty() ? 200ms : 2ms);
    return lines_.take();
  }

  // Killed outright, salloc would leave its allocation behind, and srun its step. srun sends SIGINT straight to the
  // nodes, and SIGTERM through the controller, which does not know root's launch.
  void end(bool responsive) override {
    unsent_.clear();
    input_.write_end.close();
    for (const auto until = Clock::now() + (own_session_ ? 5s : 3s); responsive && !ended() && Clock::now() < until;)
      listen();
    if (launcher_.wait_for(ended() ? 2s : 0s)) return;
    launcher_.signal(own_session_ ? SIGHUP : SIGINT);
    if (launcher_.wait_for(own_session_ ? 10s : 1s)) return;
    launcher_.signal(SIGTERM);
    launcher_.wait_for(3s);
  }

 private:
  Launch wired(Launch launch) const {
    launch.descriptors = {{STDIN_FILENO, input_.read_end.get()},
                          {STDOUT_FILENO, output_.write_end.get()},
                          {STDERR_FILENO, output_.write_end.get()}};
    return launch;
  }

  bool own_session_;
  Pipe input_;
  Pipe output_;
  Process launcher_;
  LineReader lines_;
  std::string unsent_;
};

}  // namespace

std::unique_ptr<Step> launch_step(Launch launch) {
  return std::make_unique<LaunchedStep>(std::move(launch));
}

}  // namespace sanity::slurm
