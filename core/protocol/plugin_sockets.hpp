// The sockets that the plugin shares with the stages. The plugin links nothing of theirs, so this is a header alone.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <string>

namespace sanity::inline core {

// On the verdict socket, a stage writes `halt` as soon as a failure is seen, and `run` only when that is cleared. The
// last byte decides, so a stage that dies in between leaves the task stopped.
enum class TaskVerdict : char { run = 'r', halt = 'h' };

inline void send_verdict(int socket, TaskVerdict verdict) {
  send(socket, &verdict, 1, MSG_NOSIGNAL);
}

// Waits until the stage has closed its end.
inline bool last_verdict_halts(int socket) {
  TaskVerdict last = TaskVerdict::run;
  for (ssize_t count = 1; count > 0 || (count < 0 && errno == EINTR);) count = read(socket, &last, 1);
  return last == TaskVerdict::halt;
}

// Where a node's held tasks wait to be released. The name is abstract, so it needs no folder that two steps share.
inline sockaddr_un hold_address(const std::string& token) {
  sockaddr_un address{.sun_family = AF_UNIX};
  ("sanity-check-hold/" + token).copy(address.sun_path + 1, sizeof address.sun_path - 1);
  return address;
}

}  // namespace sanity::inline core
