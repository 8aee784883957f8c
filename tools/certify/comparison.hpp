// Compares two certificates.
#pragma once

#include <string>

#include "core/protocol/json.hpp"

namespace sanity::certify {

struct Comparison {
  bool worse = false;  // some grade is
  std::string json;
  std::string text;
};

// Throws InputError, which calls it "the WHICH file", unless it is a certificate that this version reads.
Json parse_certificate(const std::string& text, std::string_view which);

// Of two certificates as JSON. Throws InputError if either is none.
Comparison compare_certificates(const std::string& earlier, const std::string& later);

}  // namespace sanity::certify
