#include "probes/team/socket.hpp"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <memory>
#include <system_error>
#include <vector>

#include <fmt/core.h>

#include "probes/worker/failure.hpp"

namespace sanity {
namespace {

constexpr std::size_t max_callers = 64;

using Addresses = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

Addresses resolve(const std::string& endpoint) {
  const std::size_t colon = endpoint.rfind(':');
  if (colon == std::string::npos) throw std::runtime_error(fmt::format("'{}' is not address:port", endpoint));
  std::string host = endpoint.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), endpoint.substr(colon + 1).c_str(), &hints, &found)) {
    throw std::runtime_error(fmt::format("cannot resolve {}: {}", endpoint, gai_strerror(error)));
  }
  return {found, freeaddrinfo};
}

struct Caller {
  Socket socket;
  std::string heard;
};

// False once the caller has hung up.
bool listen_to(Caller& caller, std::size_t length) {
  std::string more(length - caller.heard.size(), '\0');
  const ssize_t count = recv(caller.socket.fd(), more.data(), more.size(), MSG_DONTWAIT);
  if (count > 0) caller.heard.append(more, 0, count);
  return count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR));
}

void wait_for_any(int listener, const std::vector<Caller>& callers) {
  std::vector<pollfd> watched{{listener, POLLIN, 0}};
  for (const Caller& caller : callers) watched.push_back({caller.socket.fd(), POLLIN, 0});
  if (poll(watched.data(), watched.size(), -1) < 0 && errno != EINTR) {
    throw std::system_error(errno, std::generic_category(), "poll");
  }
}

}  // namespace

Socket connect_and_greet(const std::string& endpoint, const std::string& greeting) {
  const Addresses addresses = resolve(endpoint);
  int error = 0;
  for (const addrinfo* address = addresses.get(); address != nullptr; address = address->ai_next) {
    Socket peer(socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const int on = 1;
    if (peer.fd() >= 0 && setsockopt(peer.fd(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0 &&
        connect(peer.fd(), address->ai_addr, address->ai_addrlen) == 0 &&
        ::send(peer.fd(), greeting.data(), greeting.size(), MSG_NOSIGNAL) == std::ssize(greeting)) {
      return peer;
    }
    error = errno;
  }
  throw ProbeFailure(Outcome::device_error,
                     fmt::format("cannot reach {}: {}", endpoint, std::generic_category().message(error)));
}

Socket accept_greeted(int listener, const std::string& greeting) {
  int listening = 0;
  socklen_t length = sizeof listening;
  if (getsockopt(listener, SOL_SOCKET, SO_ACCEPTCONN, &listening, &length) != 0 || listening == 0) {
    throw std::runtime_error("the rendezvous has no listening socket");
  }
  fcntl(listener, F_SETFL, fcntl(listener, F_GETFL) | O_NONBLOCK);

  std::vector<Caller> callers;
  while (true) {
    wait_for_any(listener, callers);
    if (Socket fresh(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC)); fresh.fd() >= 0) {
      if (callers.size() == max_callers) callers.erase(callers.begin());
      callers.push_back({std::move(fresh), ""});
    } else if (errno == EMFILE || errno == ENFILE || errno == ENOMEM) {
      throw std::system_error(errno, std::generic_category(), "accept");
    }
    for (auto caller = callers.begin(); caller != callers.end();) {
      const bool open = listen_to(*caller, greeting.size());
      if (caller->heard == greeting) return std::move(caller->socket);
      // Only a whole greeting is judged, so that the token cannot be guessed a byte at a time.
      caller = open && caller->heard.size() < greeting.size() ? caller + 1 : callers.erase(caller);
    }
  }
}

}  // namespace sanity
