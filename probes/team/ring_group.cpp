#include "probes/team/ring_group.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <system_error>

#include <fmt/core.h>

#include "probes/team/socket.hpp"

namespace sanity {
namespace {

class RingGroup : public Group {
 public:
  RingGroup(const Team& team, int listener) : rank_(team.rank), size_(team.size) {
    if (rank_ < 0 || rank_ >= size_) throw std::runtime_error(fmt::format("no rank {} in a team of {}", rank_, size_));
    if (size_ == 1) return;
    const auto& [endpoints, token] = team.rendezvous;
    if (std::ssize(endpoints) != size_ || token.empty()) {
      throw std::runtime_error("the rendezvous needs a token, and an endpoint for each rank");
    }
    next_ = connect_and_greet(endpoints[around(1)], fmt::format("{} {}\n", token, rank_));
    previous_ = accept_greeted(listener, fmt::format("{} {}\n", token, around(-1)));
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  std::string_view transport() const override { return "TCP ring"; }

  void allgather(std::span<std::byte> all) override { circulate(all); }

  void allreduce(std::span<float> values) override {
    incoming_.resize(values.size() / size_ + 1);
    // Each part goes round once, collecting shares, and ends complete at the rank that it belongs to.
    for (int step = 1; step < size_; ++step) {
      const auto sums = part(values, around(-step - 1));
      exchange(std::as_bytes(part(values, around(-step))),
               std::as_writable_bytes(std::span(incoming_).first(sums.size())));
      for (std::size_t index = 0; index < sums.size(); ++index) sums[index] += incoming_[index];
    }
    circulate(values);
  }

  void leave() override { gather(*this, std::byte{}); }

 private:
  int around(int steps) const { return (rank_ + steps + size_) % size_; }

  template <typename Element>
  std::span<Element> part(std::span<Element> all, int owner) const {
    const std::size_t begin = all.size() * owner / size_;
    return all.subspan(begin, all.size() * (owner + 1) / size_ - begin);
  }

  template <typename Element>
  void circulate(std::span<Element> all) {
    for (int step = 0; step + 1 < size_; ++step) {
      exchange(std::as_bytes(part(all, around(-step))), std::as_writable_bytes(part(all, around(-step - 1))));
    }
  }

  // Both ways at once: if every rank sent first, all would block on full buffers.
  void exchange(std::span<const std::byte> out, std::span<std::byte> in) {
    while (!out.empty() || !in.empty()) {
      std::array<pollfd, 2> ends{
          {{out.empty() ? -1 : next_.fd(), POLLOUT, 0}, {in.empty() ? -1 : previous_.fd(), POLLIN, 0}}};
      if (poll(ends.data(), ends.size(), -1) < 0 && errno != EINTR) {
        throw std::system_error(errno, std::generic_category(), "poll");
      }
      if (ends[0].revents != 0) {
        out = out.subspan(moved(::send(next_.fd(), out.data(), out.size(), MSG_DONTWAIT | MSG_NOSIGNAL), around(1)));
      }
      if (ends[1].revents != 0) {
        in = in.subspan(moved(recv(previous_.fd(), in.data(), in.size(), MSG_DONTWAIT), around(-1)));
      }
    }
  }

  static std::size_t moved(ssize_t count, int peer) {
    if (count > 0) return count;
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return 0;
    const std::string why = count == 0 ? "it closed the connection" : std::generic_category().message(errno);
    throw ProbeFailure(Outcome::device_error, fmt::format("lost rank {}: {}", peer, why));
  }

  int rank_;
  int size_;
  Socket next_;
  Socket previous_;
  std::vector<float> incoming_;
};

}  // namespace

std::unique_ptr<Group> join_ring(const Team& team, int listener) {
  return std::make_unique<RingGroup>(team, listener);
}

}  // namespace sanity
