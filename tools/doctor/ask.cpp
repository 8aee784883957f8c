#include "tools/doctor/ask.hpp"

#include <unistd.h>

namespace sanity::doctor {

using namespace std::chrono_literals;

ProgramOutput ask_program(Launch launch, std::chrono::milliseconds limit) {
  Pipe output;
  launch.descriptors = {{STDOUT_FILENO, output.write_end.get()}, {STDERR_FILENO, output.write_end.get()}};
  Process process(launch);
  output.write_end.close();
  LineReader lines(std::move(output.read_end));
  ProgramOutput reply;
  for (const auto deadline = Clock::now() + limit; !lines.ended() && Clock::now() < deadline;) {
    await_input({lines.fd()}, 200ms);
    for (const std::string& line : lines.take()) reply.text += line + "\n";
  }
  reply.succeeded = process.wait_for(1s) == 0;
  return reply;
}

}  // namespace sanity::doctor
