// TCP sockets, which can be held to one interface.
#pragma once

#include <map>
#include <string>

#include "base/descriptor.hpp"

namespace sanity::probes {

// Begins to connect to "address:port", where an IPv6 address may stand in brackets. The socket does not block, and
// its first use tells of a failure. With an interface, the traffic is held to it.
Descriptor dial(const std::string& endpoint, const std::string& interface = "");

// The names of the endpoints whose hosts neither accept nor refuse a connection in that time. One that cannot be tried
// from here, as for want of an address or a route, is not among them.
std::vector<std::string> silent_among(const std::map<std::string, std::string>& endpoints,
                                      std::chrono::milliseconds patience);

// Whether the host of any of them accepts or refuses a connection over that interface in that time.
bool any_answers(const std::vector<std::string>& endpoints, const std::string& interface,
                 std::chrono::milliseconds patience);

struct Interface {
  bool exists = false;
  bool up = false;
  std::string address;  // IPv4 if it has one
};

std::map<std::string, Interface> list_interfaces();
Interface find_interface(const std::string& name);

struct Listener {
  Descriptor socket;
  std::string endpoint;  // "address:port", as other nodes reach it
};

// On a free port of this address; if that is empty, of every address, under the host's name.
Listener listen_on(const std::string& address, const std::string& interface = "");

}  // namespace sanity::probes
