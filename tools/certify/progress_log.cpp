#include "tools/certify/progress_log.hpp"

#include <fmt/format.h>

#include "base/files.hpp"
#include "base/interruption.hpp"
#include "report/pages.hpp"
#include "report/web/page.hpp"
#include "tools/certify/drawing.hpp"

namespace sanity::certify {

void write_certificate(const fs::path& file, const Certificate& certificate) {
  const std::string json = certificate_json(certificate);
  replace_file(file, json);
  if (!report::web::has_pages()) return;
  replace_file(page_beside(file), report::certificate_page(R"({"certificate":)" + json + "}"));
}

void ProgressLog::begin(const std::string& phase, bool draws_curves) {
  // The wait in the queue does not count.
  if (!has_begun()) {
    begun_ = Clock::now();
    evidence_.started = std::time(nullptr);
    evidence_.seconds = 0;
  }
  phase_ = phase;
  draws_curves_ = draws_curves;
  tell(phase);
  save();
}

void ProgressLog::tick() {
  evidence_.seconds = seconds_since(begun_);
  throw_if_interrupted();
  if (draws_curves_ && seconds_since(told_) > std::clamp(evidence_.burn_seconds / 10, 5.0, 300.0)) tell_of_burn();
  if (has_begun() && seconds_since(saved_) > 60) save();
}

// The terminal may be gone, which fmt would throw for.
void ProgressLog::tell(const std::string& news) {
  told_ = Clock::now();
  std::fprintf(stderr, "certify: %5.0f s  %s\n", evidence_.seconds, news.c_str());
}

void ProgressLog::tell_of_burn() {
  double slowest = NAN;
  double hottest = NAN;
  for (const auto& [name, node] : evidence_.nodes) {
    for (const auto& [label, curve] : node.curves) {
      slowest = std::fmin(slowest, curve.back()[probes::Channel::tflops]);
      hottest = std::fmax(hottest, curve.back()[probes::Channel::celsius]);
    }
  }
  tell(fmt::format("burn of {:g} s{}{}", evidence_.burn_seconds,
                   std::isnan(slowest) ? "" : fmt::format(": slowest {} TFLOP/s", format_figure(slowest)),
                   std::isnan(hottest) ? "" : fmt::format(", hottest {:.0f} C", hottest)));
}

void ProgressLog::save() {
  evidence_.unfinished = "this copy was saved" + during();
  try {
    write_certificate(file_, grade_evidence(evidence_, config_.thresholds));
  } catch (const std::system_error& error) {
    tell(error.what());
  }
  saved_ = Clock::now();
}

}  // namespace sanity::certify
