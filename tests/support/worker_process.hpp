#pragma once

#include <sys/types.h>

#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "core/protocol/work.hpp"

namespace sanity {

// The build tree's copy of a worker.
std::filesystem::path worker_path(const std::string& program);

// A real worker, started with an empty environment besides `environment`, and killed on destruction.
class WorkerProcess {
 public:
  WorkerProcess(const std::string& program, const WorkOrder& order, int listener = -1,
                const std::vector<std::string>& environment = {});
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess();

  // Nothing once the worker has closed its stream.
  std::optional<WorkerEvent> next();
  // These read on to the next such event, and throw if the stream ends first.
  Measurement measurement();
  Progress progress_in(std::string_view phase);

  std::vector<Device> devices;
  std::vector<Progress> progress;

 private:
  pid_t pid_ = 0;
  LineReader events_{Descriptor()};
};

// The listeners of a team on the loopback interface.
struct LoopbackTeam {
  explicit LoopbackTeam(int size);

  Team member(int rank) const;

  std::vector<Descriptor> listeners;
  Rendezvous rendezvous{.token = "open-sesame"};
};

}  // namespace sanity
