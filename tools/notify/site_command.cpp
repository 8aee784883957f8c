#include "tools/notify/site_command.hpp"

#include <sys/mman.h>
#include <syslog.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

#include <fmt/format.h>

#include "base/text.hpp"

namespace sanity::notify {
namespace {

// A file, unlike a pipe, blocks neither side, whatever the command reads, writes or leaves running.
Descriptor file_in_memory(std::string_view text) {
  Descriptor file(checked(memfd_create("sanity-check", MFD_CLOEXEC), "cannot make a file in memory"));
  write_all(file.get(), text);
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

std::string last_line(const Descriptor& file) {
  std::string tail(300, '\0');
  const off_t start = std::max<off_t>(0, lseek(file.get(), 0, SEEK_END) - std::ssize(tail));
  tail.resize(std::max<ssize_t>(0, pread(file.get(), tail.data(), tail.size(), start)));
  const auto lines = split(tail, "\n");
  return lines.empty() ? "" : ": " + printable(lines.back(), 300);
}

}  // namespace

CommandEnd run_site_command(const SiteCommand& command) {
  std::optional<int> status;
  std::string result;
  try {
    const Descriptor input = file_in_memory(command.input);
    const Descriptor output = file_in_memory("");
    Environment environment = inherit({"SLURM_CONF", "SLURM_CONF_SERVER"});
    environment.emplace("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
    environment.insert(command.variables.begin(), command.variables.end());
    Process process({command.arguments,
                     environment,
                     {{STDIN_FILENO, input.get()}, {STDOUT_FILENO, output.get()}, {STDERR_FILENO, output.get()}}});
    status = process.wait_for(command.limit);
    result = (status ? describe_status(*status) : "took too long, and was killed") + last_line(output);
  } catch (const std::system_error& error) {
    result = fmt::format("did not start: {}", error.what());
  }
  result = fmt::format("{} {}", command.label, result);
  syslog(status == 0 ? LOG_INFO : LOG_ERR, "%s", result.c_str());
  return {status == 0, result};
}

}  // namespace sanity::notify
