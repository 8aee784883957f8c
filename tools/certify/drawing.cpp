#include "tools/certify/drawing.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "report/pages.hpp"

namespace sanity::certify {
namespace {

Json parse_to_draw(const std::string& text, std::string_view which) {
  Json json = parse_certificate(text, which);
  for (const char* key : {"verdict", "started", "metrics", "cluster", "nodes", "fix_first", "not_measured", "curves",
                          "pairs", "storage_scaling"}) {
    if (json[key].is_null())
      throw InputError(fmt::format("the {} certificate is damaged: it has no '{}'.", which, key));
  }
  return json;
}

}  // namespace

std::string draw_certificate(const std::string& text) {
  return report::certificate_page(dump({{"certificate", parse_to_draw(text, "given")}}));
}

std::string draw_comparison(const std::string& earlier, const std::string& later, const Comparison& comparison) {
  Json before = parse_to_draw(earlier, "first");
  // The comparison has what the page needs of these, and they are most of the file.
  before.erase("nodes");
  before.erase("pairs");
  return report::certificate_page(dump({{"certificate", parse_to_draw(later, "second")},
                                        {"earlier", before},
                                        {"comparison", Json::parse(comparison.json)}}));
}

}  // namespace sanity::certify
