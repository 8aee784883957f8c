#include "slurm/commands.hpp"

#include <unistd.h>

#include <random>
#include <thread>

#include <fmt/format.h>

#include "base/subprocess.hpp"
#include "base/text.hpp"

namespace sanity::slurm {
namespace {

constexpr auto command_limit = 45s;
// Comments and reasons may hold any printable character, and line ends too.
constexpr char field_end = '\x1f';

}  // namespace

std::uint32_t number(const std::string& text) {
  return static_cast<std::uint32_t>(std::strtoul(text.c_str(), nullptr, 10));
}

std::string value_of(const std::string& text, std::string_view key, std::string_view separators) {
  for (const std::string& word : split(text, separators)) {
    if (word.starts_with(key)) return word.substr(key.size());
  }
  return "";
}

Launch Commands::launch(std::string_view name, Arguments arguments) const {
  arguments.insert(arguments.begin(), bin_dir_ / name);
  Environment environment = inherit({"SLURM_CONF", "SLURM_CONF_SERVER", "HOME", "USER"});
  environment.insert({{"PATH", "/usr/bin:/bin"}, {"SLURM_TIME_FORMAT", "%s"}});
  return {std::move(arguments), std::move(environment)};
}

std::string Commands::call_once(std::string_view name, const Arguments& arguments) const {
  Subprocess command(launch(name, arguments), command_limit, true);
  const auto status = command.finish().status();
  if (!status) throw Error(fmt::format("{} did not answer in {} s", name, command_limit.count()));
  if (*status != 0)
    throw Error(fmt::format("{} {}: {}", name, describe_status(*status), printable(command.last_line(), 200)));
  unanswered_since_.reset();
  return command.output();
}

bool Commands::exist() const {
  return access((bin_dir_ / "scontrol").c_str(), X_OK) == 0;
}

bool Commands::has_patience() const {
  unanswered_since_ = unanswered_since_.value_or(Clock::now());
  return Clock::now() - *unanswered_since_ < patience_;
}

bool Commands::await_controller() const {
  // Every failure of a command has the same exit status. This small request, which needs MUNGE too, is never refused.
  for (bool first = true; has_patience() && exist(); first = false) {
    try {
      call_once("scontrol", {"show", "licenses"});
      return first;
    } catch (const Error&) {
      // Unevenly, so that a job's prologs do not all fall on a controller that has just come back.
      std::this_thread::sleep_for(500ms + std::chrono::milliseconds(std::random_device()() % 1000));
    }
  }
  return true;
}

std::string Commands::call(std::string_view name, const Arguments& arguments) const {
  for (bool failed_before = false;; failed_before = true) {
    try {
      return call_once(name, arguments);
    } catch (const Error&) {
      if (!has_patience()) throw;
      const bool controller_was_there = await_controller();
      if (failed_before && controller_was_there) throw;
    }
  }
}

std::vector<Row> Commands::table(std::string_view name, Arguments arguments,
                                 const std::vector<std::string_view>& fields) const {
  std::string format;
  for (const auto field : fields)
    format += fmt::format("{}{}:0{}", format.empty() ? "--Format=" : ",", field, field_end);
  arguments.insert(arguments.end(), {"--noheader", format});
  const std::string text = call(name, arguments);

  std::vector<Row> rows;
  Row row;
  std::string_view rest = text;
  for (auto end = rest.find(field_end); end != std::string_view::npos; end = rest.find(field_end)) {
    const auto value = row.empty() ? trim(rest.substr(0, end)) : rest.substr(0, end);
    row.emplace(fields[row.size()], value == "(null)" || value == "N/A" ? "" : value);
    rest.remove_prefix(end + 1);
    if (row.size() == fields.size()) rows.push_back(std::exchange(row, {}));
  }
  return rows;
}

}  // namespace sanity::slurm
