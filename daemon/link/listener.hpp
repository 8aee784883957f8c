// The daemon's end of its connections. ZeroMQ passes on no message of one until its credential has been accepted.
#pragma once

#include <zmq.hpp>

#include "daemon/link/seal.hpp"
#include "daemon/rate_limit.hpp"

namespace sanity::daemon {

struct ListenerOptions {
  std::string endpoint;  // "*:331"
  // Whether the node that a caller asks for is this one.
  std::function<bool(const std::string& node)> serves;
  std::size_t most_connections = 512;
  // Of credentials that are looked at: from one address, and from all.
  RateLimit from_one{20, std::chrono::milliseconds(100)};
  RateLimit from_all{200, std::chrono::milliseconds(5)};
  std::chrono::seconds patience{15};  // with a caller that says nothing
};

struct Received {
  std::string connection;
  std::string node;  // that the caller asked for
  Packet packet;
};

class Listener {
 public:
  // Throws zmq::error_t if it cannot listen there.
  Listener(Credentials& credentials, ListenerOptions options);

  // For zmq::poll.
  std::vector<zmq::pollitem_t> inputs();
  // What has come, without waiting. A connection that sends anything else, or too much, is forgotten.
  std::vector<Received> receive();
  // It is forgotten if it has gone, or has stopped reading.
  void send(const std::string& connection, const Packet& packet);
  bool knows(const std::string& connection) const { return connections_.contains(connection); }
  std::string endpoint() const { return socket_.get(zmq::sockopt::last_endpoint); }

 private:
  struct Connection {
    std::string node;
    Secret secret{};
    Clock::duration heard{};
    std::string route;  // empty until its first message
    std::optional<Seal> seal;
    RateLimit rate{5000, std::chrono::milliseconds(1)};
  };

  void answer_handshake(const std::vector<zmq::message_t>& request);
  std::string admit(const std::string& address, const std::string& node, const std::string& credential);
  bool take(const std::string& id, const std::string& route, std::string_view body, std::vector<Received>& received);
  bool post(const Connection& connection, const std::string& bytes);

  Credentials& credentials_;
  ListenerOptions options_;
  WakefulClock clock_{std::chrono::seconds(2)};
  Clock::duration tidied_{};
  std::map<std::string, RateLimit> by_address_;
  std::map<std::string, Connection> connections_;
  std::uint64_t admitted_ = 0;
  RateLimit complaints_{5, std::chrono::minutes(1)};
  zmq::context_t context_;
  zmq::socket_t handshakes_{context_, zmq::socket_type::rep};
  zmq::socket_t socket_{context_, zmq::socket_type::router};
};

}  // namespace sanity::daemon
