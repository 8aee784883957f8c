#include "tools/monitor/query/prometheus.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <httplib.h>

#include "base/typed_file.hpp"
#include "core/protocol/json.hpp"

namespace sanity::monitor {
namespace {

Series read_series(const Json& result, const Grid& grid) {
  Series series{result.at("metric"), Values(grid.count, NAN)};
  for (const Json& point : result.at("values")) {
    const auto index =
        std::llround((point.at(0).get<double>() - static_cast<double>(grid.start)) / static_cast<double>(grid.step));
    const double value = std::strtod(point.at(1).get_ref<const std::string&>().c_str(), nullptr);
    // A caching front end may widen the range to whole steps.
    if (std::isfinite(value) && index >= 0 && index < std::ssize(series.values)) series.values[index] = value;
  }
  return series;
}

// No message may quote the file.
template <typename Error>
std::string read_token(const std::string& file) {
  try {
    Lines words = split(read_typed_file(file), " \t\n");
    if (!words.empty() && lower(words.front()) == "bearer") words.erase(words.begin());
    if (words.size() != 1 || printable(words.front(), 1 << 14) != words.front())
      throw InputError("the file must hold the token alone, as one word of up to 16 KiB.");
    return words.front();
  } catch (const InputError& error) {
    throw Error(fmt::format("--prometheus-token-file {}: {}", file, error.what()));
  }
}

}  // namespace

Grid Span::grid(std::int64_t most_points) const {
  const std::int64_t step = std::max<std::int64_t>(1, (seconds() + most_points - 1) / most_points);
  const std::int64_t count = std::max<std::int64_t>(1, seconds() / step);
  return {to - step * (count - 1), step, static_cast<std::size_t>(count)};
}

Prometheus::Prometheus(const std::string& url, std::string token_file) : token_file_(std::move(token_file)) {
  std::string rest(trim(url));
  std::string scheme = "http";
  if (const auto end = rest.find("://"); end != std::string::npos) {
    scheme = lower(rest.substr(0, end));
    rest.erase(0, end + 3);
  }
  if (const auto at = rest.rfind('@'); at != std::string::npos) {
    const auto colon = std::min(rest.find(':'), at);
    user_ = rest.substr(0, colon);
    if (colon < at) password_ = rest.substr(colon + 1, at - colon - 1);
    rest.erase(0, at + 1);
  }
  while (rest.ends_with('/')) rest.pop_back();
  const std::string host = rest.substr(0, rest.find('/'));
  if ((scheme != "http" && scheme != "https") || host.empty() || host.front() == ':' ||
      rest.find_first_of(" ?#") != std::string::npos) {
    throw InputError("--prometheus takes a URL such as http://localhost:9090");
  }
  if (const auto colon = host.rfind(':'); colon != std::string::npos && !host.ends_with(']')) {
    try {
      parse_integer(host.substr(colon + 1), 1, 65535);
    } catch (const InputError& error) {
      throw InputError("the port of --prometheus: " + std::string(error.what()));
    }
  }
  origin_ = scheme + "://" + host;
  path_ = rest.substr(host.size());
  if (token_file_.empty()) return;
  if (!user_.empty()) throw InputError("give either USER:PASSWORD@ in --prometheus or --prometheus-token-file");
  read_token<InputError>(token_file_);
}

std::vector<Series> Prometheus::over(const Grid& grid, const std::string& query) const {
  httplib::Client client(origin_);
  client.set_connection_timeout(5);
  client.set_read_timeout(65);
  if (!user_.empty()) client.set_basic_auth(user_, password_);
  if (!token_file_.empty()) client.set_bearer_token_auth(read_token<PrometheusError>(token_file_));
  const auto reply =
      client.Post(path_ + "/api/v1/query_range", httplib::Params{{"query", query},
                                                                 {"start", std::to_string(grid.start)},
                                                                 {"end", std::to_string(grid.time(grid.count - 1))},
                                                                 {"step", std::to_string(grid.step)},
                                                                 {"timeout", "60"}});
  if (!reply) {
    throw PrometheusError(fmt::format("Prometheus at {} does not answer ({}). Start it, or name it with --prometheus.",
                                      url(), lower(httplib::to_string(reply.error()))));
  }
  if (reply->status == 401 || reply->status == 403) {
    const bool tried = !user_.empty() || !token_file_.empty();
    throw PrometheusError(
        fmt::format("Prometheus at {} {} (HTTP status {}).{}", url(), tried ? "refused the login" : "asks for a login",
                    reply->status, tried ? "" : " Give --prometheus-token-file, or USER:PASSWORD@ in --prometheus."));
  }
  try {
    const Json answer = Json::parse(reply->body);
    if (answer.at("status") != "success") {
      throw PrometheusError(fmt::format("Prometheus at {} refused a query: {}", url(),
                                        printable(answer.at("error").get<std::string>(), 300)));
    }
    std::vector<Series> found;
    for (const Json& result : answer.at("data").at("result")) found.push_back(read_series(result, grid));
    return found;
  } catch (const Json::exception&) {
    throw PrometheusError(fmt::format("{} does not answer as Prometheus does (HTTP status {}).", url(), reply->status));
  }
}

}  // namespace sanity::monitor
