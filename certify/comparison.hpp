#pragma once

#include <string>

namespace sanity {

struct Comparison {
  bool worse = false;  // some grade is
  std::string json;
  std::string text;
};

// Of two certificates as JSON. Throws InputError if either is none.
Comparison compare_certificates(const std::string& earlier, const std::string& later);

}  // namespace sanity
