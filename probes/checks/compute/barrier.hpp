// Threads come together, and one of them does a piece of work for all. None waits for good for one that is stuck.
#pragma once

#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <vector>

namespace sanity::probes {

template <typename Member>
class Barrier {
 public:
  using Business = std::function<void(const std::vector<Member>&)>;

  Barrier(std::size_t seats, std::chrono::milliseconds patience) : seats_(seats), patience_(patience) {}

  std::size_t seats() const { return seats_; }

  // Nobody need wait for this seat. It does no harm after `attend`.
  void excuse(int seat) {
    const std::scoped_lock lock(mutex_);
    accounted_.insert(seat);
    changed_.notify_all();
  }

  // Returns once the business is done, and throws what it threw; or returns false if it began without this member.
  // `waiting` is called several times a second until it begins.
  bool attend(int seat, Member member, const std::function<void()>& waiting, const Business& business) {
    std::unique_lock lock(mutex_);
    if (begun_) return false;
    present_.emplace(seat, member);
    accounted_.insert(seat);
    const auto deadline = std::chrono::steady_clock::now() + patience_;
    while (!begun_ && accounted_.size() < seats_ && std::chrono::steady_clock::now() < deadline) {
      waiting();
      changed_.wait_for(lock, std::chrono::milliseconds(200));
    }
    if (!begun_) chair(lock, business);
    changed_.wait(lock, [&] { return ended_; });
    if (failure_) std::rethrow_exception(failure_);
    return true;
  }

 private:
  void chair(std::unique_lock<std::mutex>& lock, const Business& business) {
    begun_ = true;
    std::vector<Member> members;
    members.reserve(present_.size());
    for (const auto& [seat, member] : present_) members.push_back(member);
    lock.unlock();
    try {
      business(members);
    } catch (const std::exception&) {
      failure_ = std::current_exception();
    }
    lock.lock();
    ended_ = true;
    changed_.notify_all();
  }

  std::size_t seats_;
  std::chrono::milliseconds patience_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::set<int> accounted_;
  std::map<int, Member> present_;
  bool begun_ = false;
  bool ended_ = false;
  std::exception_ptr failure_;
};

}  // namespace sanity::probes
