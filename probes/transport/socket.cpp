#include "probes/transport/socket.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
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

Descriptor open_socket(int family, const std::string& interface) {
  Descriptor made(checked(socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "socket"));
  const int on = 1;
  checked(setsockopt(made.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "socket");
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

std::vector<std::string> silent_among(const std::map<std::string, std::string>& endpoints,
                                      std::chrono::milliseconds patience) {
  // Within the usual limit on open files.
  constexpr std::size_t at_once = 512;
  std::vector<std::string> silent;
  for (auto next = endpoints.begin(); next != endpoints.end();) {
    std::map<std::string, Descriptor> calls;
    for (; next != endpoints.end() && calls.size() < at_once; ++next) {
      try {
        calls[next->first] = dial(next->second);
      } catch (const std::exception&) {
        calls.erase(next->first);
      }
    }
    const auto deadline = std::chrono::steady_clock::now() + patience;
    for (const auto& [name, call] : calls) {
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
      pollfd polled{call.get(), POLLOUT, 0};
      const int ready = poll(&polled, 1, std::max(0, static_cast<int>(left.count())));
      int error = 0;
      socklen_t size = sizeof error;
      getsockopt(call.get(), SOL_SOCKET, SO_ERROR, &error, &size);
      if (ready == 0 || error == EHOSTUNREACH) silent.push_back(name);
    }
  }
  return silent;
}

Interface find_interface(const std::string& name) {
  ifaddrs* first = nullptr;
  checked(getifaddrs(&first), "getifaddrs");
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(first, freeifaddrs);
  Interface found;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (name != entry->ifa_name) continue;
    found.exists = true;
    found.up = (entry->ifa_flags & IFF_RUNNING) != 0;
    std::array<char, NI_MAXHOST> text{};
    if (entry->ifa_addr == nullptr ||
        getnameinfo(entry->ifa_addr, sizeof(sockaddr_in6), text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) != 0)
      continue;
    const std::string address = text.data();
    if (entry->ifa_addr->sa_family == AF_INET) return {true, found.up, address};
    // A link-local address means nothing to another node.
    if (address.find('%') == std::string::npos) found.address = "[" + address + "]";
  }
  return found;
}

Listener listen_on(const std::string& address, const std::string& interface) {
  const Addresses local = resolve((address.empty() ? "0.0.0.0" : address) + ":0");
  Descriptor socket = open_socket(local->ai_family, interface);
  checked(bind(socket.get(), local->ai_addr, local->ai_addrlen), "bind");
  checked(listen(socket.get(), SOMAXCONN), "listen");
  sockaddr_in6 bound{};  // the port is in the same place in both families
  socklen_t length = sizeof bound;
  checked(getsockname(socket.get(), reinterpret_cast<sockaddr*>(&bound), &length), "getsockname");
  std::array<char, NI_MAXHOST> host{};
  gethostname(host.data(), host.size() - 1);
  return {std::move(socket), fmt::format("{}:{}", address.empty() ? host.data() : address, ntohs(bound.sin6_port))};
}

}  // namespace sanity::probes
