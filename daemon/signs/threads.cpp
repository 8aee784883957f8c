#include "daemon/signs/threads.hpp"

#include "base/system_files.hpp"

namespace sanity::daemon {

fs::path folder_of_process(pid_t pid) {
  return fs::path("/proc") / std::to_string(pid);
}

std::vector<RankThread> threads_of(pid_t pid) {
  std::vector<RankThread> threads;
  for (const fs::path& folder : entries_of(folder_of_process(pid) / "task")) {
    const pid_t tid = std::stoi(folder.filename());
    threads.push_back({tid, folder, tid == pid});
  }
  // Ids wrap around.
  std::ranges::sort(threads, {}, [&](const RankThread& thread) { return std::pair(thread.tid < pid, thread.tid); });
  return threads;
}

char state_of(const RankThread& thread) {
  // The name before it stands in brackets, and may itself hold brackets and newlines.
  std::string stat;
  std::getline(std::ifstream(thread.folder / "stat"), stat, '\0');
  const auto closing = stat.rfind(") ");
  return closing == std::string::npos ? 'X' : stat[closing + 2];
}

std::optional<KernelEntry> kernel_entry_of(const RankThread& thread) {
  // "running", or the call's number, any arguments, and the two registers.
  const auto words = split(first_line(thread.folder / "syscall"), " ");
  if (words.size() < 3) return std::nullopt;
  return KernelEntry{std::stol(words.front()), std::stoull(words[words.size() - 2], nullptr, 16),
                     std::stoull(words.back(), nullptr, 16)};
}

Lines kernel_frames_of(const RankThread& thread) {
  Lines frames;
  std::ifstream file(thread.folder / "stack");
  // "[<0>] rpc_wait_bit_killable+0x11/0x70 [sunrpc]"
  for (std::string line; std::getline(file, line);) {
    const auto words = split(line, " []");
    if (words.size() < 2) continue;
    frames.push_back(words[1].substr(0, words[1].find('+')) + (words.size() > 2 ? " (" + words[2] + ")" : ""));
  }
  return frames;
}

}  // namespace sanity::daemon
