#include "tools/certify/interruption.hpp"

#include <csignal>
#include <initializer_list>

namespace sanity::certify {
namespace {

volatile std::sig_atomic_t signalled = 0;

}  // namespace

void note_interruptions() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(number, [](int) { signalled = 1; }) == SIG_IGN && number == SIGHUP) std::signal(number, SIG_IGN);
  }
}

void throw_if_interrupted() {
  if (signalled != 0) throw Interrupted();
}

}  // namespace sanity::certify
