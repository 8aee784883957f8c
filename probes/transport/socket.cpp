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

#include <fmt/format.h>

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

int milliseconds_until(std::chrono::steady_clock::time_point deadline) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
  return std::max(0, static_cast<int>(left.count()));
}

int error_of(int socket) {
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size);
  return error;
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
      pollfd polled{call.get(), POLLOUT, 0};
      if (poll(&polled, 1, milliseconds_until(deadline)) == 0 || error_of(call.get()) == EHOSTUNREACH)
        silent.push_back(name);
    }
  }
  return silent;
}

bool any_answers(const std::vector<std::string>& endpoints, const std::string& interface,
                 std::chrono::milliseconds patience) {
  std::vector<Descriptor> calls;
  std::vector<pollfd> polled;
  for (const std::string& endpoint : endpoints) {
    try {
      polled.push_back({calls.emplace_back(dial(endpoint, interface)).get(), POLLOUT, 0});
    } catch (const std::exception&) {
      // An interface that is down has no route.
      continue;
    }
  }
  for (const auto deadline = std::chrono::steady_clock::now() + patience; !polled.empty();) {
    if (poll(polled.data(), polled.size(), milliseconds_until(deadline)) == 0) break;
    const auto has_ended = [](const pollfd& call) { return call.revents != 0; };
    for (const pollfd& call : polled) {
      if (const int error = has_ended(call) ? error_of(call.fd) : -1; error == 0 || error == ECONNREFUSED) return true;
    }
    std::erase_if(polled, has_ended);
  }
  return false;
}

std::map<std::string, Interface> list_interfaces() {
  ifaddrs* first = nullptr;
  checked(getifaddrs(&first), "getifaddrs");
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(first, freeifaddrs);
  std::map<std::string, Interface> all;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    Interface& found = all[entry->ifa_name];
    found.exists = true;
    found.up = (entry->ifa_flags & IFF_RUNNING) != 0;
    const bool has_ipv4 = !found.address.empty() && !found.address.starts_with('[');
    std::array<char, NI_MAXHOST> text{};
    if (has_ipv4 || entry->ifa_addr == nullptr ||
        getnameinfo(entry->ifa_addr, sizeof(sockaddr_in6), text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) != 0)
      continue;
    const std::string address = text.data();
    if (entry->ifa_addr->sa_family == AF_INET) found.address = address;
    // A link-local address means nothing to another node.
    if (entry->ifa_addr->sa_family == AF_INET6 && address.find('%') == std::string::npos)
      found.address = "[" + address + "]";
  }
  return all;
}

Interface find_interface(const std::string& name) {
  return list_interfaces()[name];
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
