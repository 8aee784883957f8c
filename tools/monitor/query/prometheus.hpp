// A client for Prometheus's queries.
#pragma once

#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace sanity::monitor {

// Prometheus did not answer, or refused. The message says which, for an operator.
struct PrometheusError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Points at equal steps, in seconds since 1970. Each stands for the step that ends with it.
struct Grid {
  std::int64_t start = 0;
  std::int64_t step = 1;
  std::size_t count = 1;

  std::int64_t time(std::size_t index) const { return start + step * static_cast<std::int64_t>(index); }
};

struct Span {
  std::int64_t from = 0;
  std::int64_t to = 0;

  std::int64_t seconds() const { return to - from; }
  // It ends at `to`.
  Grid grid(std::int64_t most_points) const;
};

using Values = std::vector<double>;  // one for each point of a grid, and NaN where there is none

struct Series {
  std::map<std::string, std::string> labels;
  Values values;

  std::string label(const std::string& name) const { return labels.contains(name) ? labels.at(name) : ""; }
};

class Prometheus {
 public:
  // As in http://host:9090, with a path and USER:PASSWORD@ if need be. A bearer token is read from its file for each
  // query, since such tokens are renewed. Throws InputError.
  explicit Prometheus(const std::string& url, std::string token_file = "");

  std::vector<Series> over(const Grid& grid, const std::string& query) const;
  std::vector<Series> at(std::int64_t time, const std::string& query) const { return over({time}, query); }
  // Without the password.
  std::string url() const { return origin_ + path_; }

 private:
  std::string origin_;
  std::string path_;
  std::string user_;
  std::string password_;
  std::string token_file_;
};

}  // namespace sanity::monitor
