#include "engine/team/channel.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace sanity::engine {

Channel::Channel(Launch launch) : launcher_(wired(std::move(launch))), lines_(std::move(output_.read_end)) {
  input_.read_end.close();
  output_.write_end.close();
  fcntl(input_.write_end.get(), F_SETFL, O_NONBLOCK);
}

Launch Channel::wired(Launch launch) const {
  launch.descriptors = {{STDIN_FILENO, input_.read_end.get()},
                        {STDOUT_FILENO, output_.write_end.get()},
                        {STDERR_FILENO, output_.write_end.get()}};
  return launch;
}

void Channel::say(const Command& command) {
  unsent_ += encode(command) + "\n";
}

std::vector<std::string> Channel::listen() {
  if (!unsent_.empty()) {
    const ssize_t written = write(input_.write_end.get(), unsent_.data(), unsent_.size());
    if (written > 0) unsent_.erase(0, written);
  }
  await_input({lines_.fd()}, std::chrono::milliseconds(unsent_.empty() ? 200 : 2));
  return lines_.take();
}

void Channel::hang_up() {
  unsent_.clear();
  input_.write_end.close();
}

}  // namespace sanity::engine
