#include "report/pages.hpp"

#include <unistd.h>

#include <cstdio>

#include <fmt/format.h>

#include "base/files.hpp"
#include "core/catalogue/catalogue.hpp"
#include "core/protocol/json.hpp"
#include "report/web/page.hpp"

namespace sanity::report {

std::string certificate_page(std::string_view json) {
  return web::assemble({.title = "sanity-check certificate",
                        .body = web::asset("certificate.html"),
                        .assets = {"certificate.css", "certificate_parts.js", "certificate_reading.js",
                                   "certificate_verdict.js", "certificate_comparison.js", "certificate_nodes.js",
                                   "certificate_charts.js", "certificate_metrics.js", "certificate.js"},
                        .json = json});
}

std::string job_page(const JobReport& report, const std::string& name) {
  Json json = {{"report", Json::parse(to_json_text(report, {}))}, {"name", name}, {"headline", headline_of(report)}};
  for (const Check& check : checks()) {
    json["checks"].push_back({{"name", check.name}, {"unit", check.figure.unit}, {"description", check.description}});
  }
  return web::assemble(
      {.title = fmt::format("sanity-check: job {}", report.job),
       .body = web::asset("certificate.html"),
       .assets = {"certificate.css", "certificate_parts.js", "certificate_job_verdict.js", "certificate_job.js"},
       .json = dump(json)});
}

std::string array_page(const ArrayReport& report, const std::string& name) {
  Json json = {{"array", report.array},       {"name", name},
               {"headline", report.headline}, {"state", report.state},
               {"groups", Json::array()},     {"notes", report.notes}};
  for (const TaskGroup& group : report.groups) {
    json["groups"].push_back({{"outcome", group.outcome},
                              {"count", group.count},
                              {"tasks", group.tasks},
                              {"example", group.example},
                              {"headline", group.headline},
                              {"advice", group.advice}});
  }
  return web::assemble({.title = fmt::format("sanity-check: array {}", report.array),
                        .body = web::asset("certificate.html"),
                        .assets = {"certificate.css", "certificate_parts.js", "certificate_array.js"},
                        .json = dump(json)});
}

void print_page(std::string_view page, const std::string& stem) {
  if (isatty(STDOUT_FILENO) == 0) {
    if (std::fwrite(page.data(), 1, page.size(), stdout) == page.size() && std::fflush(stdout) == 0) return;
    throw std::system_error(errno, std::generic_category(), "cannot write the page");
  }
  fs::path file = fs::absolute(stem + ".html");
  for (int copy = 2; fs::exists(file); ++copy) {
    file.replace_filename(fmt::format("{}-{}.html", stem, copy));
  }
  replace_file(file, page);
  fmt::print("The page is {}\n", file.string());
}

}  // namespace sanity::report
