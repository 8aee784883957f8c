#pragma once

namespace sanity::certify {

// Thrown by a wait that a signal has cut short.
struct Interrupted {};

// From now on SIGINT, SIGTERM and SIGHUP are only noted. One that is ignored, as under nohup, stays so.
void note_interruptions();
void throw_if_interrupted();

}  // namespace sanity::certify
