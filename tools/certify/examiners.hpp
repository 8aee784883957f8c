#pragma once

#include <functional>

#include "engine/team/channel.hpp"
#include "tools/certify/evidence.hpp"

namespace sanity::certify {

// No examiner is left. The text says why.
struct AllLost : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The examiners of the nodes that are not lost yet, in one job or on this machine. Their curves, and the loss of a
// node, go straight into the evidence.
class Examiners {
 public:
  // `tick` is called several times a second, and may throw.
  Examiners(Launch launch, const Config& config, Evidence& evidence, std::function<void()> tick);
  Examiners(const Examiners&) = delete;
  Examiners& operator=(const Examiners&) = delete;
  ~Examiners();

  Names nodes() const;
  // The replies of those that answer. `arrived` hears of each at once, since a later one may never come.
  std::map<std::string, Reply> ask(Command command, const std::function<void(const Reply&)>& arrived = {});

 private:
  struct Awaited {
    Clock::duration heard{};
    std::string frames;
  };

  std::optional<std::pair<std::string, Reply>> hear(const std::string& line);
  void give_up_on_silent();

  Evidence& evidence_;
  std::function<void()> tick_;
  std::chrono::seconds patience_;
  std::chrono::seconds patience_at_first_;
  engine::Channel channel_;
  WakefulClock clock_;
  std::map<std::string, Awaited> awaited_;
  std::optional<Clock::duration> first_heard_;  // until then, the job may be waiting in the queue
  std::string complaint_;
  int serial_ = 0;
};

}  // namespace sanity::certify
