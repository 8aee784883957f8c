#pragma once

#include <string>
#include <vector>

#include "base/process.hpp"
#include "core/protocol/messages.hpp"

namespace sanity::engine {

// A launcher that reads commands and answers in lines. One that has stopped reading never blocks us.
class Channel {
 public:
  explicit Channel(Launch launch);

  void say(const Command& command);
  // Sends what fits of the commands, and waits up to 200 ms for lines.
  std::vector<std::string> listen();
  // The end of its input tells it that no command follows.
  void hang_up();

  bool ended() const { return lines_.ended(); }
  Process& launcher() { return launcher_; }

 private:
  Launch wired(Launch launch) const;

  Pipe input_;
  Pipe output_;
  Process launcher_;
  LineReader lines_;
  std::string unsent_;
};

}  // namespace sanity::engine
