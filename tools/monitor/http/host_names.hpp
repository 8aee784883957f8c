// The names by which a server may be asked for. A foreign web page can make its own name lead to this machine, and a
// browser then lets it read what we answer (DNS rebinding). Only the request's Host gives that away.
#pragma once

#include <sys/socket.h>

#include <mutex>
#include <set>
#include <string>

#include "base/text.hpp"

namespace sanity::monitor {

// The name or address in a Host header: in lower case, with no port, brackets or final dot.
std::string name_in_host(std::string_view host);

// The value of --allow-host. Throws InputError.
Names parse_allowed_hosts(const std::string& typed);

class HostNames {
 public:
  // "*" among the `others` allows any name.
  explicit HostNames(const Names& others);

  // `reached` is the address of ours that the client has connected to.
  bool has(std::string_view host, const sockaddr_storage& reached);

 private:
  std::mutex mutex_;
  std::set<std::string> known_;  // with those that a look-up has shown to be this machine's
};

}  // namespace sanity::monitor
