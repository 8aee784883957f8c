#include "doctor/ask.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <memory>
#include <system_error>

namespace sanity {

using namespace std::chrono_literals;

std::optional<std::string> ask_detached(const std::function<std::string()>& work, std::chrono::milliseconds limit) {
  struct Answer {
    std::array<char, 1 << 14> text;
    std::atomic<bool> given;
  };
  // A detached process keeps no descriptor of ours, but it does keep shared memory.
  void* memory = mmap(nullptr, sizeof(Answer), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "cannot map memory");
  const auto unmap = [](Answer* mapped) { munmap(mapped, sizeof(Answer)); };
  const std::unique_ptr<Answer, decltype(unmap)> answer(new (memory) Answer(), unmap);
  detach(
      [&] {
        alarm(static_cast<unsigned>(std::chrono::ceil<std::chrono::seconds>(limit).count()) + 1);
        work().copy(answer->text.data(), answer->text.size() - 1);
        answer->given = true;
      },
      limit);
  if (!answer->given) return std::nullopt;
  return answer->text.data();
}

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

}  // namespace sanity
