#include "daemon/link/listener.hpp"

#include <syslog.h>

#include "daemon/link/router.hpp"

namespace sanity::daemon {
namespace {

// So that a flood of one kind leaves time for the other.
constexpr int most_at_once = 256;

}  // namespace

Listener::Listener(Credentials& credentials, ListenerOptions options)
    : credentials_(credentials), options_(std::move(options)) {
  handshakes_.set(zmq::sockopt::linger, 0);
  handshakes_.bind("inproc://zeromq.zap.01");
  set_limits(socket_);
  socket_.set(zmq::sockopt::plain_server, 1);
  socket_.set(zmq::sockopt::zap_domain, "sanity-checkd");
  socket_.set(zmq::sockopt::backlog, static_cast<int>(options_.most_connections));
  socket_.set(zmq::sockopt::ipv6, options_.endpoint.starts_with('['));
  socket_.bind("tcp://" + options_.endpoint);
}

std::vector<zmq::pollitem_t> Listener::inputs() {
  return {{handshakes_.handle(), 0, ZMQ_POLLIN, 0}, {socket_.handle(), 0, ZMQ_POLLIN, 0}};
}

// Empty if it is refused.
std::string Listener::admit(const std::string& address, const std::string& node, const std::string& credential) {
  const auto now = Clock::now();
  const bool has_room = connections_.size() < options_.most_connections && by_address_.size() < 65'536;
  // In this order, so that one address cannot use up the others' share.
  if (!has_room || !by_address_.try_emplace(address, options_.from_one).first->second.allows(now) ||
      !options_.from_all.allows(now))
    return "";
  const auto secret = options_.serves(node) ? credentials_.accept(credential) : std::nullopt;
  if (!secret) {
    if (complaints_.allows(now))
      syslog(LOG_WARNING, "refused %s, which asked for %s: %s", printable(address, 60).c_str(),
             printable(node, 60).c_str(),
             options_.serves(node) ? "its credential is not root's, or is old" : "this is another node");
    return "";
  }
  const std::string id = std::to_string(++admitted_);
  connections_[id] = {node, *secret, clock_.now()};
  return id;
}

// The request has a version, an id, the domain, the address, an identity, the mechanism, a name and a password.
void Listener::answer_handshake(const std::vector<zmq::message_t>& request) {
  const std::string id =
      request.size() == 8 ? admit(request[3].to_string(), request[6].to_string(), request[7].to_string()) : "";
  const std::string status = id.empty() ? "400" : "200";
  const std::string none;
  const std::array reply = {zmq::buffer(request.at(0).to_string_view()),
                            zmq::buffer(request.at(1).to_string_view()),
                            zmq::buffer(status),
                            zmq::buffer(none),
                            zmq::buffer(id),
                            zmq::buffer(none)};
  zmq::send_multipart(handshakes_, reply);
}

// False if the connection is to be forgotten.
bool Listener::take(const std::string& id, const std::string& route, std::string_view body,
                    std::vector<Received>& received) {
  Connection& connection = connections_.at(id);
  if (!connection.seal) {
    const Secret challenge = random_secret();
    connection.route = route;
    connection.seal.emplace(End::daemon, connection.secret, challenge, connection.node);
    return post(connection, as_text(challenge) + connection.seal->close({PacketKind::welcome}));
  }
  auto packet = connection.rate.allows(Clock::now()) ? connection.seal->open(body) : std::nullopt;
  if (!packet) return false;
  connection.heard = clock_.now();
  received.push_back({id, connection.node, std::move(*packet)});
  return true;
}

std::vector<Received> Listener::receive() {
  std::vector<zmq::message_t> parts;
  for (int count = 0; count < most_at_once && receive_parts(handshakes_, parts); ++count) answer_handshake(parts);
  std::vector<Received> received;
  for (int count = 0; count < most_at_once && receive_parts(socket_, parts); ++count) {
    const char* id = zmq_msg_gets(parts.back().handle(), "User-Id");
    if (id == nullptr || !knows(id)) continue;
    if (parts.size() != 2 || !take(id, parts[0].to_string(), parts[1].to_string_view(), received))
      connections_.erase(id);
  }
  if (const auto now = clock_.now(); now - tidied_ > 500ms) {
    tidied_ = now;
    std::erase_if(connections_, [&](const auto& entry) { return now - entry.second.heard > options_.patience; });
    std::erase_if(by_address_, [](const auto& entry) { return entry.second.is_full(Clock::now()); });
  }
  return received;
}

bool Listener::post(const Connection& connection, const std::string& bytes) {
  return send_routed(socket_, connection.route, bytes);
}

void Listener::send(const std::string& connection, const Packet& packet) {
  const auto found = connections_.find(connection);
  if (found == connections_.end()) return;
  auto& seal = found->second.seal;
  if (!seal || !post(found->second, seal->close(packet))) connections_.erase(found);
}

}  // namespace sanity::daemon
