#include "report/web/page.hpp"

#include <stdexcept>

namespace sanity::report::web {
namespace {

constexpr std::string_view head = R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'">
<link rel="icon" href="data:,">
)";

std::string replaced(std::string_view text, char special, std::string_view escape) {
  std::string safe;
  for (const char letter : text) safe += letter == special ? escape : std::string_view(&letter, 1);
  return safe;
}

std::string inlined(const std::vector<std::string_view>& names, std::string_view extension, const std::string& tag) {
  std::string html;
  for (const std::string_view name : names) {
    if (name.ends_with(extension)) html.append("<" + tag + ">\n").append(asset(name)).append("\n</" + tag + ">\n");
  }
  return html;
}

}  // namespace

bool has_pages() {
  return SANITY_HAS_PAGES != 0;
}

std::string assemble(const Page& page) {
  if (!has_pages()) throw std::runtime_error("this build has no HTML pages, since it was made without Chart.js");
  std::vector<std::string_view> names = {"chart.min.js", "look.css", "look.js", "curves.js", "heat_map.js"};
  names.insert(names.end(), page.assets.begin(), page.assets.end());
  return std::string(head)
      .append("<title>" + replaced(replaced(page.title, '&', "&amp;"), '<', "&lt;") + "</title>\n")
      .append(inlined(names, ".css", "style"))
      .append("</head><body>\n")
      .append(page.body)
      .append(R"(<script type="application/json" id="data">)" + replaced(page.json, '<', "\\u003c") + "</script>\n")
      .append(inlined(names, ".js", "script"))
      .append("</body></html>\n");
}

}  // namespace sanity::report::web
