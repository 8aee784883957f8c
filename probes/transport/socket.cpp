#include "probes/transport/socket.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cerrno>
#include <memory>
#include <system_error>

#include <fmt/core.h>

#include "probes/workers/failure.hpp"

namespace sanity::probes {
namespace {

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

void require(bool done, const char* what) {
  if (!done) throw std::system_error(errno, std::generic_category(), what);
}

Descriptor open_socket(int family, const std::string& interface) {
  Descriptor made(socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int on = 1;
  require(made.get() >= 0 && setsockopt(made.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0, "socket");
  // Before Linux 5.7 only root may do this. The routes decide then, which is right where each rail has its own subnet.
  if (!interface.empty())
    setsockopt(made.get(), SOL_SOCKET, SO_BINDTODEVICE, interface.c_str(), static_cast<socklen_t>(interface.size()));
  return made;
}

}  // namespace

Descriptor dial(const std::string& endpoint, const std::string& interface) {
  const Addresses addresses = resolve(endpoint);
  // Listeners on every address are IPv4.
  const addrinfo* address = addresses.get();
  while (address->ai_family != AF_INET && address->ai_next != nullptr) address = address->ai_next;
  Descriptor peer = open_socket(address->ai_family, interface);
  if (connect(peer.get(), address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS) {
    throw ProbeFailure(Outcome::device_error, std::generic_category().message(errno));
  }
  return peer;
}

Descriptor listen_on(const std::string& address, const std::string& interface) {
  const Addresses local = resolve((address.empty() ? "0.0.0.0" : address) + ":0");
  Descriptor listener = open_socket(local->ai_family, interface);
  require(bind(listener.get(), local->ai_addr, local->ai_addrlen) == 0 && listen(listener.get(), SOMAXCONN) == 0,
          "listen");
  return listener;
}

int port_of(const Descriptor& socket) {
  sockaddr_in6 address{};  // the port is in the same place in both families
  socklen_t length = sizeof address;
  require(getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &length) == 0, "getsockname");
  return ntohs(address.sin6_port);
}

}  // namespace sanity::probes
