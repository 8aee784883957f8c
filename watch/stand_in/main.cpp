// A stand-in for a training job, for machines without a GPU: real MPI ranks, which sleep in place of computing.
#include <getopt.h>
#include <mpi.h>

#include <array>
#include <charconv>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <limits>
#include <optional>
#include <string>
#include <thread>

#include "watch/stand_in/profiled_communicator.hpp"

namespace sanity::watch {
namespace {

constexpr const char* usage = R"(usage: stand-in-training [--steps N] [--step-ms MS] [--checkpoint FILE] [--faults DIR]

  --steps N          stop after step N; the default is never
  --step-ms MS       how long a step computes; the default is 50
  --checkpoint FILE  rank 0 saves every tenth step there, and a later run resumes from it
  --faults DIR       before each step, a rank looks for one of these words in DIR/RANK:
      sleep     stay on the host until the word goes
      spin      enqueue the next operation, and do not start it until the word goes
      mismatch  from now on, report one all-reduce of each step with another size
      slow      compute 30% longer
      exit      exit with status 3
)";

struct TrainingOptions {
  std::int64_t steps = std::numeric_limits<std::int64_t>::max();
  std::int64_t step_ms = 50;
  std::string checkpoint;
  std::string faults;
};

bool read_number(const char* text, std::int64_t& number) {
  const char* end = text + std::strlen(text);
  const auto [rest, error] = std::from_chars(text, end, number);
  return error == std::errc{} && rest == end && number >= 0;
}

std::optional<TrainingOptions> parse_options(int count, char** arguments) {
  constexpr std::array<option, 5> known{{{"steps", required_argument, nullptr, 'n'},
                                         {"step-ms", required_argument, nullptr, 'm'},
                                         {"checkpoint", required_argument, nullptr, 'c'},
                                         {"faults", required_argument, nullptr, 'f'},
                                         {}}};
  TrainingOptions options;
  bool valid = true;
  for (int letter = 0; valid && (letter = getopt_long(count, arguments, "", known.data(), nullptr)) != -1;) {
    switch (letter) {
      case 'n':
        valid = read_number(optarg, options.steps);
        break;
      case 'm':
        valid = read_number(optarg, options.step_ms);
        break;
      case 'c':
        options.checkpoint = optarg;
        break;
      case 'f':
        options.faults = optarg;
        break;
      default:
        valid = false;
    }
  }
  return valid && optind == count ? std::optional(options) : std::nullopt;
}

enum class Fault : std::uint8_t { none, sleep, spin, mismatch, slow, exit };

Fault fault_of(const TrainingOptions& options, int rank) {
  constexpr std::array words = {"none", "sleep", "spin", "mismatch", "slow", "exit"};
  std::string word;
  if (!options.faults.empty()) std::ifstream(options.faults + "/" + std::to_string(rank)) >> word;
  for (std::size_t fault = 0; fault < words.size(); ++fault) {
    if (word == words.at(fault)) return static_cast<Fault>(fault);
  }
  return Fault::none;
}

void wait_out(Fault fault, const TrainingOptions& options, int rank) {
  while (fault_of(options, rank) == fault) std::this_thread::sleep_for(std::chrono::milliseconds(20));
}

void say(const char* words, std::int64_t step) {
  std::puts((words + std::to_string(step)).c_str());
  std::fflush(stdout);
}

std::int64_t resumed_step(const TrainingOptions& options, int rank) {
  std::int64_t step = 0;
  if (rank == 0 && std::ifstream(options.checkpoint) >> step) say("resumed from step ", step);
  MPI_Bcast(&step, 1, MPI_INT64_T, 0, MPI_COMM_WORLD);
  return step;
}

// By rename, because the job may be ended at any moment.
void save_checkpoint(const std::string& file, std::int64_t step) {
  const std::string draft = file + ".new";
  const bool written = static_cast<bool>(std::ofstream(draft) << step << '\n' << std::flush);
  if (!written || std::rename(draft.c_str(), file.c_str()) != 0) std::perror(file.c_str());
}

void train(const TrainingOptions& options) {
  ProfiledCommunicator world;
  const int rank = world.rank();
  std::array<std::size_t, 3> buckets = {1 << 20, 6 << 20, 4 << 20};
  for (std::int64_t step = resumed_step(options, rank) + 1; step <= options.steps; ++step) {
    const Fault fault = fault_of(options, rank);
    if (fault == Fault::exit) std::_Exit(3);
    if (fault == Fault::sleep) wait_out(fault, options, rank);
    if (fault == Fault::mismatch) buckets[1] = 5 << 20;
    std::this_thread::sleep_for(std::chrono::milliseconds(options.step_ms) * (fault == Fault::slow ? 1.3 : 1.0));
    for (const std::size_t count : buckets) {
      void* operation = world.enqueue_all_reduce(count);
      if (fault == Fault::spin) wait_out(fault, options, rank);
      world.run_all_reduce(operation);
    }
    if (rank != 0 || step % 10 != 0) continue;
    if (!options.checkpoint.empty()) save_checkpoint(options.checkpoint, step);
    say("step ", step);
  }
}

}  // namespace
}  // namespace sanity::watch

int main(int count, char** arguments) {
  const auto options = sanity::watch::parse_options(count, arguments);
  if (!options) {
    std::fputs(sanity::watch::usage, stderr);
    return 2;
  }
  MPI_Init(nullptr, nullptr);
  sanity::watch::train(*options);
  MPI_Finalize();
}
