// Lets a signal end a long command in good order.
#pragma once

#include <csignal>
#include <initializer_list>

namespace sanity::inline base {

// Thrown by a wait that a signal has cut short.
struct Interrupted {};

inline volatile std::sig_atomic_t signalled = 0;

// From now on SIGINT, SIGTERM and SIGHUP are only noted. One that is ignored, as under nohup, stays so.
inline void note_interruptions() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(number, [](int) { signalled = 1; }) == SIG_IGN && number == SIGHUP) std::signal(number, SIG_IGN);
  }
}

inline void throw_if_interrupted() {
  if (signalled != 0) throw Interrupted();
}

}  // namespace sanity::inline base
