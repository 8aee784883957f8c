// Functions that spin, sleep and start threads as CUDA's driver does. Only a library's name tells what it is, so the
// tests also load copies of this one as NCCL and as the program's own code.
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <ctime>
#include <utility>

extern "C" {

void cuStreamSynchronize() {
  for (timespec now{};; sched_yield()) clock_gettime(CLOCK_MONOTONIC, &now);
}

void cuCtxSynchronize() {
  for (;;) pause();
}

void cuEventQuery() {
  cuCtxSynchronize();
}

void cuLaunchKernel(unsigned microseconds) {
  usleep(microseconds);
}

void start_thread(void* (*work)(void*)) {
  pthread_t thread{};
  pthread_create(
      &thread, nullptr, +[](void* function) { return reinterpret_cast<decltype(work)>(function)(nullptr); },
      reinterpret_cast<void*>(work));
}

// Hardly ever out of the driver, and never twice in a row from one place.
void launch_by_turns(void (*launch)(unsigned)) {
  const auto from_many_places = [&]<unsigned... place>(std::integer_sequence<unsigned, place...>) {
    (launch(5000 + place), ...);
  };
  for (;;) from_many_places(std::make_integer_sequence<unsigned, 500>());
}
}
