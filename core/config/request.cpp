#include "core/config/request.hpp"

#include <algorithm>
#include <array>

#include "core/catalogue/catalogue.hpp"

namespace sanity::inline core {

void set_checks(Request& request, std::string_view value) {
  std::vector<std::string> words;
  for (const std::string& item : split(value, ",")) {
    // "all reduce" is one name and "gemm allreduce" is two.
    try {
      expand_checks({item});
      words.push_back(item);
    } catch (const InputError&) {
      for (const std::string& word : split(item, " \t")) words.push_back(word);
    }
  }
  if (words.empty()) throw InputError("the list is empty. Name a check, or write 'none' or 'help'.");
  const bool none = std::erase_if(words, [](const std::string& word) { return lower(word) == "none"; }) > 0;
  request.checks = expand_checks(words);
  request.drop_defaults = none;
}

std::chrono::seconds checked_stall(std::chrono::seconds time) {
  if (time < least_stall) throw InputError("the least is " + std::to_string(least_stall.count()) + " seconds.");
  return time;
}

void set_parameters(Request& request, std::string_view value) {
  std::vector<std::string_view> choices;
  for (const Parameter& parameter : parameters()) choices.push_back(parameter.name);

  const auto items = split(value, ",");
  if (items.empty()) throw InputError("the value is empty. Write CHECK.KEY=VALUE.");
  for (const std::string_view item : items) {
    const auto equals = item.find('=');
    const Parameter& parameter = parameters()[choose("parameter", item.substr(0, equals), choices)];
    const std::string name(parameter.name);
    if (equals == std::string_view::npos) throw InputError("no value is given. Write " + name + "=VALUE.");
    const auto parse = parameter.is_size ? parse_size : parse_integer;
    request.settings[name] = parse(item.substr(equals + 1), parameter.min, parameter.max);
  }
}

namespace {

constexpr auto all_options = std::to_array<Option>({
    {"sanity-check", "LIST", "Check the job's nodes before it starts: checks and presets, 'none', or 'help'.",
     set_checks},
    {"sanity-check-on-fail", "requeue|stop|warn", "What happens to the job when a check fails (requeue).",
     [](Request& request, std::string_view value) { request.on_fail = parse_name<OnFail>("action", value); }},
    {"sanity-check-max-restarts", "N", "How often sanity-check may requeue the job before it stops it (10).",
     [](Request& request, std::string_view value) {
       request.max_restarts = static_cast<int>(parse_integer(value, 0, max_restarts_limit));
     }},
    {"sanity-check-timeout", "TIME", "The longest that the checks may take: Slurm's time syntax, 90s or 5m (60m).",
     [](Request& request, std::string_view value) { request.timeout = parse_duration(value); }},
    {"sanity-check-when", "start|restart", "Check before every start, or only after a restart (start).",
     [](Request& request, std::string_view value) { request.when = parse_name<When>("moment", value); }},
    {"sanity-check-set", "CHECK.KEY=VALUE", "Set a check's parameter; --sanity-check=help lists them.", set_parameters},
    {"sanity-check-spares", "K", "Check all of --nodes, give K of them back, and run the script on the rest (0).",
     [](Request& request, std::string_view value) {
       request.spares = static_cast<int>(parse_integer(value, 0, max_spares_limit));
     }},
    {"sanity-check-watch", "off|report|restart",
     "Name the rank that hangs or is slow; 'restart' also requeues the job after a hang or a hardware fault (off).",
     [](Request& request, std::string_view value) { request.watch = parse_name<Watch>("mode", value); }},
    {"sanity-check-stall", "TIME", "How long a watched job may make no progress before that counts as a hang (5m).",
     [](Request& request, std::string_view value) { request.stall = checked_stall(parse_duration(value)); }},
});

constexpr std::string_view segment_field = "segment=";

std::string obstacle_to_spares(const Request& request, const Submission& submission) {
  const std::string nodes = std::to_string(submission.least_nodes);
  if (!submission.batch) return "only sbatch can give nodes back before the job begins.";
  if (submission.heterogeneous) return "a heterogeneous job cannot have spares.";
  if (submission.least_nodes == 0) return "give --nodes too, with the spares counted in.";
  if (request.spares >= submission.least_nodes)
    return "no node would be left for the script. The spares are among the " + nodes + " of --nodes.";
  if (submission.tasks != 0 && submission.tasks < submission.least_nodes)
    return "--ntasks must count the spares' tasks too, or Slurm gives the job fewer than " + nodes + " nodes.";
  if (request.spares % request.segment != 0)
    return "nodes go in whole segments, so give a multiple of " + std::to_string(request.segment) + ".";
  return "";
}

}  // namespace

std::span<const Option> options() {
  return all_options;
}

void apply_option(Request& request, std::string_view name, std::string_view value) {
  const auto* option =
      std::ranges::find(all_options, name, [](const Option& row) { return std::string_view(row.name); });
  try {
    if (option == all_options.end()) throw InputError("there is no such option.");
    if (value.size() > max_option_bytes) {
      throw InputError("the value is longer than " + std::to_string(max_option_bytes) + " bytes.");
    }
    option->apply(request, value);
  } catch (const InputError& error) {
    throw InputError("--" + printable(name, 60) + ": " + error.what());
  }
}

void check_spares(const Request& request, const Submission& submission) {
  if (request.spares == 0) return;
  const std::string obstacle = obstacle_to_spares(request, submission);
  if (!obstacle.empty()) throw InputError("--sanity-check-spares: " + obstacle);
}

std::string encode_request(const Request& request) {
  std::vector<std::string> fields;
  auto list = request.checks;
  if (request.drop_defaults) list.emplace_back("none");
  if (!list.empty()) fields.push_back("sanity-check=" + join(list, ","));
  if (request.on_fail) fields.push_back("sanity-check-on-fail=" + std::string(name_of(*request.on_fail)));
  if (request.max_restarts) fields.push_back("sanity-check-max-restarts=" + std::to_string(*request.max_restarts));
  if (request.timeout) fields.push_back("sanity-check-timeout=" + std::to_string(request.timeout->count()) + "s");
  if (request.when != When::start) fields.push_back("sanity-check-when=" + std::string(name_of(request.when)));
  for (const auto& [name, value] : request.settings) {
    fields.push_back("sanity-check-set=" + name + "=" + std::to_string(value));
  }
  if (request.watch) fields.push_back("sanity-check-watch=" + std::string(name_of(*request.watch)));
  if (request.stall) fields.push_back("sanity-check-stall=" + std::to_string(request.stall->count()) + "s");
  if (request.spares > 0) fields.push_back("sanity-check-spares=" + std::to_string(request.spares));
  if (request.segment > 1) fields.push_back(std::string(segment_field) + std::to_string(request.segment));
  return join(fields, ";");
}

Request decode_request(std::string_view encoded) {
  if (encoded.size() > max_option_bytes) throw InputError("the job's sanity-check request is too long.");
  Request request;
  for (const std::string_view field : split(encoded, ";")) {
    if (field.starts_with(segment_field)) {
      request.segment = static_cast<int>(parse_integer(field.substr(segment_field.size()), 1, max_spares_limit));
      continue;
    }
    const auto name = field.substr(0, field.find('='));
    apply_option(request, name, field.substr(std::min(field.size(), name.size() + 1)));
  }
  return request;
}

}  // namespace sanity::inline core
