// The parts that the texts of `nodes`, `history` and the vendor's ticket share.
#pragma once

#include <fmt/format.h>

#include "report/fleet.hpp"

namespace sanity::report {

class TextPage {
 public:
  template <typename... Values>
  void line(fmt::format_string<Values...> format, Values&&... values) {
    text_.append(printable(fmt::format(format, std::forward<Values>(values)...), 1000)).append("\n");
  }

  // A heading with nothing under it is left out.
  void section(std::string_view title, const auto& items, auto write) {
    if (!items.empty()) heading(title);
    for (const auto& item : items) write(*this, item);
  }

  void heading(std::string_view title) { text_.append("\n").append(title).append("\n"); }

  std::string close(const std::vector<std::string>& notes) {
    section("Missing", notes, [](TextPage& page, const std::string& note) { page.line("  {}", note); });
    return std::move(text_);
  }

 private:
  std::string text_;
};

// With its time zone.
std::string moment(std::int64_t time);
// Empty for a check that only a later release has.
std::string_view unit_of_check(const std::string& name);
// "2026-03-01 14:30 UTC  resumed by ann: INC42"
std::string describe_incident(const store::NodeIncident& incident);

void write_exposure(TextPage& page, const Exposure& exposure, std::size_t most_jobs);
void write_drain(TextPage& page, const Drained& drained);
void write_flag(TextPage& page, const Flag& flag);
void write_device(TextPage& page, const store::DeviceProfile& device);

}  // namespace sanity::report
