#include "engine/team/listener.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <memory>
#include <stdexcept>

#include <fmt/format.h>

namespace sanity::engine {
namespace {

in_addr address_of(const std::string& interface) {
  ifaddrs* first = nullptr;
  checked(getifaddrs(&first), "cannot list the network interfaces");
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(first, freeifaddrs);
  for (const ifaddrs* entry = first; entry; entry = entry->ifa_next) {
    if (entry->ifa_addr && entry->ifa_addr->sa_family == AF_INET && interface == entry->ifa_name) {
      return reinterpret_cast<const sockaddr_in*>(entry->ifa_addr)->sin_addr;
    }
  }
  throw std::runtime_error(fmt::format("interface {} has no IPv4 address", interface));
}

}  // namespace

Listener listen_on(const std::string& interface) {
  sockaddr_in address{.sin_family = AF_INET};
  std::array<char, HOST_NAME_MAX + 1> host{};
  if (interface.empty()) {
    checked(gethostname(host.data(), host.size() - 1), "cannot read the host's name");
  } else {
    address.sin_addr = address_of(interface);
    inet_ntop(AF_INET, &address.sin_addr, host.data(), host.size());
  }
  Descriptor socket(checked(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "cannot open a socket"));
  socklen_t size = sizeof address;
  checked(bind(socket.get(), reinterpret_cast<sockaddr*>(&address), size), "cannot bind a socket");
  checked(listen(socket.get(), SOMAXCONN), "cannot listen");
  checked(getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size), "cannot read a socket's port");
  return {std::move(socket), fmt::format("{}:{}", host.data(), ntohs(address.sin_port))};
}

}  // namespace sanity::engine
