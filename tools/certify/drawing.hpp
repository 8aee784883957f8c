// The pages of stored certificates. These throw InputError for a text that is none.
#pragma once

#include <string>

#include "tools/certify/comparison.hpp"

namespace sanity::certify {

std::string draw_certificate(const std::string& text);
std::string draw_comparison(const std::string& earlier, const std::string& later, const Comparison& comparison);

inline fs::path page_beside(fs::path certificate) {
  return certificate.extension() == ".json" ? certificate.replace_extension(".html") : certificate += ".html";
}

}  // namespace sanity::certify
