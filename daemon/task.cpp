#include "daemon/task.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <limits>

#include "core/config/config.hpp"

namespace sanity::daemon {

Arguments parse_task(std::string_view text) {
  Arguments words = split(text.substr(0, 200), " ");
  if (words == Arguments{"describe"}) return words;
  if (words.size() == 5 && words[0] == ranks_program) {
    for (std::size_t i = 1; i < words.size(); ++i)
      words[i] = std::to_string(parse_integer(words[i], 0, std::numeric_limits<std::uint32_t>::max()));
    return words;
  }
  if (words.size() != 5 || words[0] != "stage" || words[1] != "agent")
    throw InputError("the daemon starts no such task.");
  const auto stage = parse_name<Stage>("stage", words[2]);
  if (!spans_job(stage) && stage != Stage::retest) throw InputError("the daemon starts no agent of that stage.");
  return {"stage", "agent", std::string(name_of(stage)),
          std::to_string(parse_integer(words[3], 0, std::numeric_limits<std::uint32_t>::max())),
          std::to_string(parse_integer(words[4], 0, std::numeric_limits<int>::max()))};
}

Task::Task(Launch launch) : process_(wired(std::move(launch))) {
  input_.read_end.close();
  output_.write_end.close();
  fcntl(input_.write_end.get(), F_SETFL, O_NONBLOCK);
}

Launch Task::wired(Launch launch) const {
  const int output = output_.write_end.get();
  launch.descriptors = {{STDIN_FILENO, input_.read_end.get()}, {STDOUT_FILENO, output}, {STDERR_FILENO, output}};
  return launch;
}

bool Task::write(std::string_view text) {
  constexpr std::size_t most_unsent_bytes = 8 << 20;
  unsent_ += text;
  return unsent_.size() <= most_unsent_bytes;
}

std::string Task::exchange() {
  if (!unsent_.empty()) {
    const ssize_t written = ::write(input_.write_end.get(), unsent_.data(), unsent_.size());
    if (written > 0) unsent_.erase(0, written);
  }
  if (input_ends_ && unsent_.empty()) input_.write_end.close();
  std::string text;
  if (await_input({output_fd()}, 0ms)) read_some(output_.read_end, text);
  return text;
}

}  // namespace sanity::daemon
