// A step whose tasks all read the lines that we say, and answer in lines. One that has stopped reading never blocks us.
#pragma once

#include "base/spawn.hpp"
#include "base/text.hpp"

namespace sanity::slurm {

class Step {
 public:
  virtual ~Step() = default;

  virtual void say(const std::string& line) = 0;
  // Sends what fits, and waits up to 200 ms for lines.
  virtual Lines listen() = 0;
  virtual bool ended() const = 0;
  // Ends the tasks' input. If they are `responsive`, they get a few seconds to end by themselves.
  virtual void end(bool responsive) = 0;
};

// Through srun; through salloc, which needs Lifetime::own_session; or as one task on this machine.
std::unique_ptr<Step> launch_step(Launch launch);

}  // namespace sanity::slurm
