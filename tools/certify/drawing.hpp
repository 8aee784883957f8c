#pragma once

#include <filesystem>
#include <string>

#include "tools/certify/comparison.hpp"

// The pages of stored certificates. These throw InputError for a text that is none.
namespace sanity::certify {

std::string draw_certificate(const std::string& text);
std::string draw_comparison(const std::string& earlier, const std::string& later, const Comparison& comparison);

inline std::filesystem::path page_beside(std::filesystem::path certificate) {
  return certificate.extension() == ".json" ? certificate.replace_extension(".html") : certificate += ".html";
}

}  // namespace sanity::certify
