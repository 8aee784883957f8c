#include "tools/monitor/http/host_names.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <resolv.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

namespace sanity::monitor {
namespace {

// A wildcard in the site's DNS gives a machine any number of names.
constexpr std::size_t most_names_kept = 1000;

bool is_address(const std::string& name) {
  in6_addr ignored{};
  return inet_pton(AF_INET, name.c_str(), &ignored) == 1 || inet_pton(AF_INET6, name.c_str(), &ignored) == 1;
}

bool is_host_name(const std::string& name) {
  return !name.empty() && name.size() < 256 &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_") == std::string::npos;
}

std::string machine_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return lower(name.data());
}

// Empty if it is no IP address, or has no such text.
std::string text_of_address(const sockaddr* address, int flags = NI_NUMERICHOST) {
  std::array<char, NI_MAXHOST> text{};
  if (address) getnameinfo(address, sizeof(sockaddr_in6), text.data(), text.size(), nullptr, 0, flags);
  return lower(text.data());
}

struct Resolved {
  std::string full_name;
  Names addresses;
};

Resolved resolve_name(const std::string& name) {
  const addrinfo hints{.ai_flags = AI_CANONNAME, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(name.c_str(), nullptr, &hints, &found) != 0) return {};
  Resolved resolved{.full_name = found->ai_canonname ? lower(found->ai_canonname) : name};
  for (const addrinfo* each = found; each; each = each->ai_next)
    resolved.addresses.push_back(text_of_address(each->ai_addr));
  freeaddrinfo(found);
  return resolved;
}

bool is_own_address(const std::string& address) {
  bool own = address.starts_with("127.");
  ifaddrs* interfaces = nullptr;
  if (getifaddrs(&interfaces) != 0) return own;
  for (const ifaddrs* each = interfaces; each; each = each->ifa_next)
    own = own || text_of_address(each->ifa_addr) == address;
  freeifaddrs(interfaces);
  return own;
}

// That of the machine's full name, and those that its resolver searches.
Names site_domains(const std::string& full_name) {
  Names domains;
  // Anyone can have a name in a domain of one label, such as "com".
  if (std::ranges::count(full_name, '.') > 1) domains.push_back(full_name.substr(full_name.find('.') + 1));
  struct __res_state resolver{};
  if (res_ninit(&resolver) != 0) return domains;
  for (char* const* domain = resolver.dnsrch; *domain; ++domain) domains.push_back(name_in_host(*domain));
  res_nclose(&resolver);
  return domains;
}

// A foreign name is never looked up, since its owner would answer with our address.
bool leads_here(const std::string& name, const sockaddr_storage& reached) {
  const std::string full_name = resolve_name(machine_name()).full_name;
  if (name == full_name || name == text_of_address(reinterpret_cast<const sockaddr*>(&reached), NI_NAMEREQD))
    return true;
  const auto is_in = [&](const std::string& domain) { return name.ends_with("." + domain); };
  const bool is_sites = name.find('.') == std::string::npos || std::ranges::any_of(site_domains(full_name), is_in);
  return is_sites && std::ranges::any_of(resolve_name(name).addresses, is_own_address);
}

}  // namespace

std::string name_in_host(std::string_view host) {
  std::string name = lower(trim(host));
  if (name.starts_with('[')) return name.substr(1, name.find_first_of("]%") - 1);
  if (std::ranges::count(name, ':') == 1) name.erase(name.find(':'));
  if (name.ends_with('.')) name.pop_back();
  return name;
}

Names parse_allowed_hosts(const std::string& typed) {
  Names names;
  for (const std::string& word : split(typed, ", \t\n")) {
    const std::string& name = names.emplace_back(name_in_host(word));
    if (word.find('/') != std::string::npos || (name != "*" && !is_host_name(name) && !is_address(name))) {
      throw InputError("--allow-host takes names such as gpus.example.org, or * for any, and not '" +
                       printable(word, 60) + "'.");
    }
  }
  return names;
}

HostNames::HostNames(const Names& others) {
  const std::string own = machine_name();
  known_ = {"localhost", "localhost.localdomain", own, own.substr(0, own.find('.'))};
  for (const std::string& name : others) known_.insert(name_in_host(name));
}

bool HostNames::has(std::string_view host, const sockaddr_storage& reached) {
  const std::string name = name_in_host(host);
  // No page can move an address, so a tunnel or a forwarded port may bring any.
  if (is_address(name)) return true;
  if (const std::scoped_lock lock(mutex_); known_.contains(name) || known_.contains("*")) return true;
  if (!is_host_name(name) || !leads_here(name, reached)) return false;
  const std::scoped_lock lock(mutex_);
  if (known_.size() < most_names_kept) known_.insert(name);
  return true;
}

}  // namespace sanity::monitor
