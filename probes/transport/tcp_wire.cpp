#include "probes/transport/tcp_wire.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <map>
#include <system_error>

#include <fmt/format.h>

#include "probes/transport/socket.hpp"
#include "probes/workers/failure.hpp"

namespace sanity::probes {
namespace {

constexpr std::size_t max_strangers = 64;

bool would_block() {
  return errno == EAGAIN || errno == EINTR;
}

// A connection carries data one way, from the member that dialled. It begins with the token, the rank and the lane.
class TcpWire : public Wire {
 public:
  TcpWire(Team team, int listener, std::string interface)
      : team_(std::move(team)), listener_(listener), interface_(std::move(interface)) {
    if (team_.rank < 0 || team_.rank >= team_.size) {
      throw std::runtime_error(fmt::format("no rank {} in a team of {}", team_.rank, team_.size));
    }
    if (team_.size == 1) return;
    if (std::ssize(team_.rendezvous.endpoints) != team_.size || team_.rendezvous.token.empty()) {
      throw std::runtime_error("the rendezvous needs a token, and an endpoint for each rank");
    }
    int listening = 0;
    socklen_t length = sizeof listening;
    if (getsockopt(listener, SOL_SOCKET, SO_ACCEPTCONN, &listening, &length) != 0 || listening == 0) {
      throw std::runtime_error("the rendezvous has no listening socket");
    }
    fcntl(listener, F_SETFL, fcntl(listener, F_GETFL) | O_NONBLOCK);
  }

  int rank() const override { return team_.rank; }
  std::string_view name() const override { return "TCP"; }

  void exchange(std::vector<Transfer> transfers, const Waiting& waiting) override {
    for (int awaited = -1;;) {
      for (Transfer& transfer : transfers) transfer.outgoing ? push(transfer) : pull(transfer);
      std::erase_if(transfers, [](const Transfer& transfer) { return transfer.bytes.empty(); });
      if (transfers.empty()) return;
      if (waiting && std::exchange(awaited, transfers.front().peer) != transfers.front().peer) waiting(awaited);
      wait_for_any(transfers);
    }
  }

 private:
  struct Outlet {
    Descriptor socket;
    std::string unsent;  // of the greeting
  };
  struct Caller {
    Descriptor socket;
    std::string heard;
  };

  std::string greeting(int rank, int lane) const {
    return fmt::format("{} {:07} {:02}\n", team_.rendezvous.token, rank, lane);
  }

  [[noreturn]] void lose(int peer, std::string_view why) const {
    throw ProbeFailure(Outcome::device_error, fmt::format("lost {}: {}", member_name(team_, peer), why));
  }

  std::size_t moved(ssize_t count, int peer) const {
    if (count > 0) return count;
    if (count < 0 && would_block()) return 0;
    lose(peer, count == 0 ? "it closed the connection" : std::generic_category().message(errno));
  }

  Outlet& outlet(const Transfer& transfer) {
    Outlet& out = outlets_[{transfer.peer, transfer.lane}];
    try {
      if (out.socket.get() < 0) {
        out = {dial(team_.rendezvous.endpoints[transfer.peer], interface_), greeting(team_.rank, transfer.lane)};
      }
    } catch (const ProbeFailure& failure) {
      lose(transfer.peer, failure.what());
    }
    if (!out.unsent.empty()) {
      out.unsent.erase(
          0, moved(::send(out.socket.get(), out.unsent.data(), out.unsent.size(), MSG_NOSIGNAL), transfer.peer));
    }
    return out;
  }

  int inlet(const Transfer& transfer) const {
    const auto found = inlets_.find(greeting(transfer.peer, transfer.lane));
    return found == inlets_.end() ? -1 : found->second.get();
  }

  void push(Transfer& transfer) {
    auto& bytes = transfer.bytes;
    if (bytes.empty()) return;
    if (const Outlet& out = outlet(transfer); out.unsent.empty()) {
      bytes = bytes.subspan(moved(::send(out.socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL), transfer.peer));
    }
  }

  void pull(Transfer& transfer) {
    auto& bytes = transfer.bytes;
    if (bytes.empty()) return;
    if (inlet(transfer) < 0) admit_callers();
    if (const int in = inlet(transfer); in >= 0) {
      bytes = bytes.subspan(moved(recv(in, bytes.data(), bytes.size(), 0), transfer.peer));
    } else if (const Outlet& out = outlet(transfer); out.unsent.empty()) {
      // A peer that dies before it dials would go unnoticed, but for our own connection to it.
      char never = 0;
      moved(recv(out.socket.get(), &never, 1, 0), transfer.peer);
    }
  }

  void admit_callers() {
    for (int fresh = 0; (fresh = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0;) {
      if (callers_.size() == max_strangers + team_.size) callers_.erase(callers_.begin());
      callers_.push_back({Descriptor(fresh), ""});
      if (!is_still_greeting(callers_.back())) callers_.pop_back();
    }
    if (errno == EMFILE || errno == ENFILE || errno == ENOMEM) {
      throw std::system_error(errno, std::generic_category(), "accept");
    }
    for (auto caller = callers_.begin(); caller != callers_.end();) {
      caller = is_still_greeting(*caller) ? caller + 1 : callers_.erase(caller);
    }
  }

  bool is_still_greeting(Caller& caller) {
    const std::size_t length = greeting(0, 0).size();
    std::string more(length - caller.heard.size(), '\0');
    const ssize_t count = recv(caller.socket.get(), more.data(), more.size(), 0);
    if (count <= 0) return count < 0 && would_block();
    // Only a whole greeting is judged, so that the token cannot be guessed a byte at a time.
    if (caller.heard.append(more, 0, count).size() < length) return true;
    if (caller.heard.starts_with(team_.rendezvous.token + " ")) inlets_.emplace(caller.heard, std::move(caller.socket));
    return false;
  }

  void wait_for_any(const std::vector<Transfer>& transfers) {
    std::vector<pollfd> watched;
    bool expects_a_call = false;
    for (const Transfer& transfer : transfers) {
      if (!transfer.outgoing && inlet(transfer) >= 0) {
        watched.push_back({inlet(transfer), POLLIN, 0});
        continue;
      }
      const Outlet& out = outlets_.at({transfer.peer, transfer.lane});
      watched.push_back(
          {out.socket.get(), static_cast<short>(transfer.outgoing || !out.unsent.empty() ? POLLOUT : POLLIN), 0});
      expects_a_call = expects_a_call || !transfer.outgoing;
    }
    if (expects_a_call) {
      watched.push_back({listener_, POLLIN, 0});
      for (const Caller& caller : callers_) watched.push_back({caller.socket.get(), POLLIN, 0});
    }
    if (poll(watched.data(), watched.size(), -1) < 0 && errno != EINTR) {
      throw std::system_error(errno, std::generic_category(), "poll");
    }
  }

  Team team_;
  int listener_;
  std::string interface_;
  std::map<std::pair<int, int>, Outlet> outlets_;  // by peer and lane
  std::map<std::string, Descriptor> inlets_;       // by greeting
  std::vector<Caller> callers_;
};

}  // namespace

std::unique_ptr<Wire> join_by_tcp(const Team& team, int listener, const std::string& interface) {
  return std::make_unique<TcpWire>(team, listener, interface);
}

}  // namespace sanity::probes
