// The remedies that were begun: symbolic links shared_dir/remedies/NUMBER whose target is the text "TIME NODE REMEDY
// DRAINED_AT BOOT", and NUMBER.over beside each that has ended. As in the log of drains, only one node can make a link
// of a given name, so nodes count each other exactly. These throw std::runtime_error, also for a damaged entry, since
// it may be the one that a limit counts.
#pragma once

#include "base/text.hpp"
#include "core/policy/remedies.hpp"

namespace sanity::store {

class RemedyLog {
 public:
  explicit RemedyLog(const fs::path& shared_dir) : folder_(shared_dir / "remedies") {}

  RemedyAttempts read() const;
  // Enters and numbers the attempt. If a limit leaves no room for it, returns that limit instead.
  std::string enter(RemedyAttempt& attempt, const RemedySettings& settings) const;
  void end(const RemedyAttempt& attempt) const;

 private:
  fs::path folder_;
};

}  // namespace sanity::store
