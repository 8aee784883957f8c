#include "daemon/gather/status_socket.hpp"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

namespace sanity::daemon {

StatusSocket::StatusSocket(const fs::path& path, uid_t owner)
    : listener_(checked(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "socket")) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.string().copy(address.sun_path, sizeof address.sun_path - 1);
  fs::remove(path);
  const std::string trouble = "cannot listen at " + path.string();
  checked(bind(listener_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), trouble);
  checked(chmod(path.c_str(), 0600), trouble);
  checked(chown(path.c_str(), owner, 0), trouble);
  checked(listen(listener_.get(), most_askers), trouble);
}

void StatusSocket::accept_askers(double now) {
  while (askers_.size() < most_askers) {
    Descriptor asker(accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (asker.get() < 0) return;
    if (askers_.empty()) since_ = now;
    askers_.push_back(std::move(asker));
  }
}

void StatusSocket::answer(std::string_view text) {
  for (const Descriptor& asker : std::exchange(askers_, {})) {
    const auto room = static_cast<int>(text.size() + 4096);
    setsockopt(asker.get(), SOL_SOCKET, SO_SNDBUFFORCE, &room, sizeof room);
    send(asker.get(), text.data(), text.size(), MSG_NOSIGNAL);
  }
}

}  // namespace sanity::daemon
