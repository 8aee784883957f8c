// Root's side of the gate. Beside a step whose task waits for the verdict, it has the user's side run the gate,
// confirms what that reports, and acts.
#pragma once

#include "core/protocol/messages.hpp"
#include "engine/job_context.hpp"
#include "engine/restart.hpp"

namespace sanity::engine {

// The job was cancelled, preempted or killed by its owner. That is no evidence about any node.
struct JobGone {};

// The step that waits, with the user's side in it. Nothing that it says is believed.
class WaitingStep {
 public:
  virtual ~WaitingStep() = default;

  virtual void tell(const Message& message) = 0;
  // These two throw JobGone.
  virtual Message hear() = 0;
  virtual void give_up_if_gone() = 0;
  // What becomes of the task if we get no further.
  virtual void hold_task(bool hold) = 0;
  // Runs work that ends the job, and that must not end with it.
  virtual void outlast(const std::function<void()>& work) = 0;
  // Has it followed by a process of its own.
  virtual void follow(const Restart& restart) = 0;
};

// Returns `run` or `halt`. `opening` is the first that the step said: its restart count, or an srun's findings.
MessageKind run_root_side(slurm::Scheduler& slurm, const Config& config, WaitingStep& step,
                          const StageArguments& arguments, const Message& opening);

}  // namespace sanity::engine
