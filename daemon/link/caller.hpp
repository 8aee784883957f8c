// Root's connections to the daemons of other nodes, one for each.
#pragma once

#include <zmq.hpp>

#include "daemon/link/seal.hpp"

namespace sanity::daemon {

struct Answer {
  std::string node;
  Packet packet;
};

class Caller {
 public:
  explicit Caller(Credentials& credentials);

  // Begins a new connection to "ADDRESS:PORT". The daemon's `welcome` says that it is open. Throws std::exception.
  void dial(const std::string& node, const std::string& endpoint);
  void hang_up(const std::string& node);
  bool is_open(const std::string& node) const;
  // False unless the connection is open and has room. It is of no more use then.
  bool send(const std::string& node, const Packet& packet);

  // For zmq::poll.
  zmq::pollitem_t input() { return {socket_.handle(), 0, ZMQ_POLLIN, 0}; }
  // What has come, without waiting.
  std::vector<Answer> receive();
  // Has its end wait so long for what is still to be sent. A destructor calls it, so it never throws.
  void linger(std::chrono::milliseconds time) {
    const auto value = static_cast<int>(time.count());
    zmq_setsockopt(socket_.handle(), ZMQ_LINGER, &value, sizeof value);
  }

 private:
  struct Call {
    std::string route;
    std::string address;
    Secret secret{};
    std::optional<Seal> seal;  // once it is open
  };

  static std::optional<Packet> open(const std::string& node, Call& call, std::string_view body);

  Credentials& credentials_;
  std::map<std::string, Call> calls_;          // by node
  std::map<std::string, std::string> routes_;  // the node of each
  std::uint64_t dialled_ = 0;
  zmq::context_t context_;
  zmq::socket_t socket_{context_, zmq::socket_type::router};
};

}  // namespace sanity::daemon
