// What a job asks for with the plugin's options.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/names.hpp"

namespace sanity::inline core {

enum class OnFail : std::uint8_t { requeue, stop, warn };
SANITY_NAMES(OnFail, "requeue", "stop", "warn")
enum class When : std::uint8_t { start, restart };
SANITY_NAMES(When, "start", "restart")

enum class Watch : std::uint8_t { off, report, restart };
SANITY_NAMES(Watch, "off", "report", "restart")

using Settings = std::map<std::string, std::int64_t>;  // by parameter name

// What a job asked for. Whatever is unset comes from the site's policy.
struct Request {
  std::vector<std::string> checks;
  bool drop_defaults = false;
  std::optional<OnFail> on_fail;
  std::optional<int> max_restarts;
  std::optional<std::chrono::seconds> timeout;
  When when = When::start;
  Settings settings;
  std::optional<Watch> watch;
  std::optional<std::chrono::seconds> stall;
  int spares = 0;
  int segment = 1;  // sbatch's --segment, which not every release of Slurm shows later

  bool operator==(const Request&) const = default;
};

struct Option {
  const char* name;
  const char* argument;
  const char* usage;
  void (*apply)(Request&, std::string_view value);
};

constexpr std::size_t max_option_bytes = 4096;
constexpr int max_restarts_limit = 1000;
constexpr int max_spares_limit = 10'000;
// The watch needs up to 3 s to see that a rank is still.
constexpr std::chrono::seconds least_stall{5};

std::span<const Option> options();

// The values of --sanity-check and --sanity-check-set. They throw InputError.
void set_checks(Request& request, std::string_view value);
void set_parameters(Request& request, std::string_view value);

// Throws InputError.
std::chrono::seconds checked_stall(std::chrono::seconds time);

// Throws InputError, naming the option. A repeated option replaces its earlier value; -set does so key by key.
void apply_option(Request& request, std::string_view name, std::string_view value);

// What sbatch, salloc or srun was asked for besides. Zero: it was not given.
struct Submission {
  bool batch = true;
  bool heterogeneous = false;
  std::int64_t least_nodes = 0;
  std::int64_t tasks = 0;
};

// Throws InputError if the job can make no use of its spares.
void check_spares(const Request& request, const Submission& submission);

// The request travels with the job in a variable that its owner can forge, so decoding validates everything again.
constexpr const char* request_variable = "SANITY_CHECK";
std::string encode_request(const Request& request);
Request decode_request(std::string_view encoded);

}  // namespace sanity::inline core
