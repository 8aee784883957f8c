// What both ends do with their ZeroMQ ROUTER sockets. Neither ever waits in one.
#pragma once

#include <zmq_addon.hpp>

#include "daemon/link/seal.hpp"

namespace sanity::daemon {

inline void set_limits(zmq::socket_t& router) {
  router.set(zmq::sockopt::maxmsgsize, static_cast<std::int64_t>(max_sealed_bytes));
  router.set(zmq::sockopt::rcvhwm, 16);
  router.set(zmq::sockopt::sndhwm, 256);
  router.set(zmq::sockopt::handshake_ivl, 5000);
  router.set(zmq::sockopt::router_mandatory, 1);
  router.set(zmq::sockopt::linger, 0);
}

// False if there is none.
inline bool receive_parts(zmq::socket_t& socket, std::vector<zmq::message_t>& parts) {
  parts.clear();
  return zmq::recv_multipart(socket, std::back_inserter(parts), zmq::recv_flags::dontwait).has_value();
}

// False if the connection has gone, or is full.
inline bool send_routed(zmq::socket_t& router, const std::string& route, const std::string& bytes) {
  try {
    return zmq::send_multipart(router, std::array{zmq::buffer(route), zmq::buffer(bytes)}, zmq::send_flags::dontwait)
        .has_value();
  } catch (const zmq::error_t&) {
    return false;
  }
}

}  // namespace sanity::daemon
