#include "daemon/link/caller.hpp"

#include "daemon/link/router.hpp"

namespace sanity::daemon {

Caller::Caller(Credentials& credentials) : credentials_(credentials) {
  set_limits(socket_);
  // A credential serves once.
  socket_.set(zmq::sockopt::reconnect_ivl, -1);
}

void Caller::dial(const std::string& node, const std::string& endpoint) {
  hang_up(node);
  const Credential credential = credentials_.issue();
  Call call{"call " + std::to_string(++dialled_), "tcp://" + endpoint, credential.secret};
  // Each connection takes a copy of these. With IPv6 on, a name that has both kinds of address would get that one.
  socket_.set(zmq::sockopt::ipv6, endpoint.starts_with('['));
  socket_.set(zmq::sockopt::plain_username, node);
  socket_.set(zmq::sockopt::plain_password, credential.text);
  socket_.set(zmq::sockopt::connect_routing_id, call.route);
  socket_.connect(call.address);
  // This asks for the challenge.
  send_routed(socket_, call.route, "");
  routes_[call.route] = node;
  calls_[node] = std::move(call);
}

void Caller::hang_up(const std::string& node) {
  const auto call = calls_.extract(node);
  if (call.empty()) return;
  routes_.erase(call.mapped().route);
  // It fails for one that the other end has closed.
  zmq_disconnect(socket_.handle(), call.mapped().address.c_str());
}

bool Caller::is_open(const std::string& node) const {
  return calls_.contains(node) && calls_.at(node).seal.has_value();
}

bool Caller::send(const std::string& node, const Packet& packet) {
  const auto found = calls_.find(node);
  if (found == calls_.end()) return false;
  auto& seal = found->second.seal;
  if (!seal) return false;
  if (send_routed(socket_, found->second.route, seal->close(packet))) return true;
  hang_up(node);
  return false;
}

// The first is the challenge, and a welcome that only the holder of our secret could have sealed.
std::optional<Packet> Caller::open(const std::string& node, Call& call, std::string_view body) {
  if (call.seal) return call.seal->open(body);
  Secret challenge{};
  if (body.size() < challenge.size()) return {};
  std::ranges::copy(body.substr(0, challenge.size()), challenge.begin());
  return call.seal.emplace(End::caller, call.secret, challenge, node).open(body.substr(challenge.size()));
}

std::vector<Answer> Caller::receive() {
  std::vector<Answer> answers;
  std::vector<zmq::message_t> parts;
  for (int count = 0; count < 256 && receive_parts(socket_, parts); ++count) {
    const auto route = routes_.find(parts[0].to_string());
    if (route == routes_.end()) continue;
    const std::string node = route->second;
    if (auto packet = parts.size() == 2 ? open(node, calls_.at(node), parts[1].to_string_view()) : std::nullopt) {
      answers.push_back({node, std::move(*packet)});
    } else {
      hang_up(node);
    }
  }
  return answers;
}

}  // namespace sanity::daemon
