#include "base/subprocess.hpp"

#include <unistd.h>

#include <csignal>

#include "base/text.hpp"

namespace sanity::inline base {
namespace {

Launch writing_to(Launch launch, const Pipe& output, const Pipe& errors) {
  launch.descriptors.insert({{STDOUT_FILENO, output.write_end.get()}, {STDERR_FILENO, errors.write_end.get()}});
  return launch;
}

}  // namespace

Subprocess::Subprocess(Launch launch, std::chrono::milliseconds limit, bool apart, std::size_t kept_bytes)
    : deadline_(Clock::now() + limit),
      apart_(apart),
      kept_bytes_(kept_bytes),
      process_(writing_to(std::move(launch), output_, apart ? errors_ : output_)) {
  output_.write_end.close();
  errors_.write_end.close();
}

void Subprocess::cut_short() {
  if (!stopping_) deadline_ = Clock::now();
}

// The end of the output is no sign of an exit: a script may close it, or leave it to a child of its own.
Subprocess& Subprocess::finish() {
  while (advance())
    await_input({output_.read_end.get(), errors_.read_end.get()}, output_.read_end.get() < 0 ? 1ms : 20ms);
  return *this;
}

void Subprocess::finish(std::list<Subprocess>& all, const std::function<void()>& tick) {
  for (auto next_tick = Clock::now();;) {
    std::vector<int> running;
    for (Subprocess& one : all) {
      if (one.advance()) running.push_back(one.output_.read_end.get());
    }
    if (running.empty()) return;
    if (Clock::now() >= next_tick) {
      tick();
      next_tick = Clock::now() + 1s;
    }
    await_input(running, 2ms);
  }
}

std::string Subprocess::last_line() const {
  const auto lines = split(apart_ ? error_text_ : output_text_, "\r\n");
  return lines.empty() ? "" : lines.back();
}

bool Subprocess::advance() {
  if (over_) return false;
  const bool late = Clock::now() >= deadline_;
  status_ = process_.wait_for(0ms);
  // A bounded amount, so that a script that never stops writing meets its deadline. A pipe can hold 1 MiB.
  for (auto [source, text] : {std::pair(&output_.read_end, &output_text_), {&errors_.read_end, &error_text_}}) {
    for (int block = 0; block < 17 && await_input({source->get()}, 0ms); ++block) read_some(*source, *text);
    if (text->size() > kept_bytes_) text->erase(0, text->size() - kept_bytes_);
  }
  if (late && !status_ && !stopping_ && grace_ > 0ms) {
    process_.signal(SIGTERM);
    stopping_ = true;
    deadline_ = Clock::now() + grace_;
    return true;
  }
  over_ = status_ || late;
  if (over_) process_.signal(SIGKILL);
  // How it answers our signal is not its result.
  if (stopping_) status_.reset();
  return !over_;
}

}  // namespace sanity::inline base
