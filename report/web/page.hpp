// Pages that are one file each, and load nothing from anywhere.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace sanity::report::web {

// The text of a file in web/, by its name. Throws std::invalid_argument.
std::string_view asset(std::string_view name);

struct Page {
  std::string_view title;                // plain text
  std::string_view body;                 // HTML of our own; other people's text belongs in `json`
  std::vector<std::string_view> assets;  // .css and .js, after Chart.js, look.css, look.js, curves.js and heat_map.js
  std::string_view json = "null";        // which the scripts find as Sanity.data
};

// False in a build without Chart.js, where assemble() throws std::runtime_error.
bool has_pages();
std::string assemble(const Page& page);

}  // namespace sanity::report::web
