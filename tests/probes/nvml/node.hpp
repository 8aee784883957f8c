#pragma once

#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "base/process.hpp"
#include "core/judge/assess.hpp"
#include "core/protocol/work.hpp"
#include "tests/support/scratch.hpp"

namespace sanity::probes {

// One line for each symptom, as in "fault gpu3 lost ... [hardware] [settles]"; or "pass " and the summary; or the
// outcome and its detail.

// A made-up node, which a real worker reads and the real rules judge. It remembers from one look to the next.
class Node : public testing::Test {
 protected:
  Node(const std::string& check, std::string program);

  Lines look();
  Lines prolog();
  Lines epilog();
  Lines look_after_resume();
  void reboot();

  Scratch root;
  std::string worker;
  Environment environment;
  WorkOrder order;
  RuleContext context{.now = 1'800'000'000};
  Expect& expect = context.site.expect;
  Measurement last;

 private:
  int boots_ = 0;
};

// There is one line, and it begins and ends so.
testing::Matcher<Lines> says(const std::string& beginning, const std::string& end = "");

}  // namespace sanity::probes
