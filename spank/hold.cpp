// The tasks of an srun that had to be launched before its checks had ended wait here, until `stage release-here`
// calls. If the checks fail, srun kills them.
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdio>

#include "core/protocol/plugin.hpp"
#include "core/protocol/plugin_sockets.hpp"
#include "spank/hooks.hpp"

namespace sanity::spank {
namespace {

bool held = false;
int hold_listener = -1;  // all of the node's tasks inherit it

bool is_own_user(int caller) {
  ucred who{};
  socklen_t size = sizeof who;
  return getsockopt(caller, SOL_SOCKET, SO_PEERCRED, &who, &size) == 0 && who.uid == getuid();
}

}  // namespace

void prepare_hold(spank_t spank) {
  const std::string token = job_variable(spank, hold_variable);
  if (token.empty()) return;
  held = true;
  // The tasks' own sruns must not inherit it.
  spank_unsetenv(spank, hold_variable);
  const sockaddr_un address = hold_address(token);
  const int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 && listen(listener, 16) == 0)
    hold_listener = listener;
}

void wait_for_release() {
  if (!held) return;
  if (hold_listener < 0) {
    std::fputs("sanity-check: this task cannot wait for the checks, so it does not start\n", stderr);
    _exit(1);
  }
  // Whichever task takes the call shuts the socket down, and that wakes the others.
  for (pollfd watched{.fd = hold_listener, .events = POLLIN}; (watched.revents & POLLHUP) == 0; poll(&watched, 1, -1)) {
    const int caller = accept4(hold_listener, nullptr, nullptr, SOCK_CLOEXEC);
    if (caller < 0) continue;
    if (is_own_user(caller)) shutdown(hold_listener, SHUT_RDWR);
    close(caller);
  }
}

}  // namespace sanity::spank
