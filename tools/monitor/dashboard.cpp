// `sanity-check dashboard`: one page, and the few fixed questions that it may ask of Prometheus.
#include <unistd.h>

#include <condition_variable>
#include <ctime>
#include <mutex>

#include <fmt/format.h>

#include "base/text.hpp"
#include "report/web/page.hpp"
#include "tools/monitor/http/host_names.hpp"
#include "tools/monitor/http/server.hpp"
#include "tools/monitor/options.hpp"
#include "tools/monitor/query/diagnosis.hpp"
#include "tools/monitor/query/views.hpp"

namespace sanity::monitor {
namespace {

struct DashboardOptions {
  std::string listen = "127.0.0.1:9789";
  std::string allowed_hosts;
  std::string prometheus = "http://localhost:9090";
  std::string token_file;
  std::string config;
};

// A view of a large cluster costs Prometheus and us much memory, so only a few are made at a time.
class ViewTurn {
 public:
  ViewTurn() {
    std::unique_lock lock(mutex_);
    freed_.wait(lock, [] { return free_ > 0; });
    --free_;
  }
  ViewTurn(const ViewTurn&) = delete;
  ViewTurn& operator=(const ViewTurn&) = delete;
  ~ViewTurn() {
    const std::scoped_lock lock(mutex_);
    ++free_;
    freed_.notify_one();
  }

 private:
  // Not std::counting_semaphore, which can miss a release in GCC 11 and 12.
  static inline std::mutex mutex_;
  static inline std::condition_variable freed_;
  static inline int free_ = 8;
};

auto answer_with(const std::function<std::string(Scope, const std::string& name)>& view) {
  return [view](const HttpRequest& request) {
    const auto value = [&](const char* key) { return request.parameter(key); };
    HttpAnswer answer{.type = "application/json; charset=utf-8"};
    try {
      const Choice choice{value("cluster"), value("nodes"), value("job"), value("last"), value("from"), value("to")};
      Scope scope = parse_scope(choice, std::time(nullptr));
      const ViewTurn turn;
      answer.content = view(std::move(scope), value("name"));
    } catch (const std::exception& error) {
      answer.status = dynamic_cast<const InputError*>(&error) ? 400 : 502;
      answer.content = error_json(error.what());
    }
    return answer;
  };
}

[[noreturn]] void serve_dashboard(const DashboardOptions& options) {
  const Address address = parse_address(options.listen, "127.0.0.1");
  const Prometheus prometheus(options.prometheus, options.token_file);
  const std::string page = report::web::assemble(
      {.title = "sanity-check",
       .body = report::web::asset("dashboard.html"),
       .assets = {"dashboard.css", "fleet.js", "job_verdicts.js", "watched_jobs.js", "diagnosis.js", "dashboard.js"}});
  Routes routes;
  routes["/"] = [&](const HttpRequest&) { return HttpAnswer{.type = "text/html; charset=utf-8", .content = page}; };
  routes["/api/overview"] =
      answer_with([&](Scope scope, const auto&) { return overview(prometheus, std::move(scope)); });
  routes["/api/chart"] =
      answer_with([&](const Scope& scope, const auto& name) { return chart(prometheus, scope, name); });
  routes["/api/snapshot"] =
      answer_with([&](const Scope& scope, const auto& name) { return snapshot(prometheus, scope, name); });
  routes["/api/diagnosis"] = answer_with([&](Scope scope, const auto&) {
    scope.nodes = find_nodes(prometheus, scope);
    return diagnose(prometheus, scope).json;
  });

  const HttpServer server(address, parse_allowed_hosts(options.allowed_hosts), std::move(routes));
  fmt::print(stderr, "sanity-check: serving http://{}/ from Prometheus at {}\n", server.address().text(),
             prometheus.url());
  for (;;) pause();
}

}  // namespace
}  // namespace sanity::monitor

int main(int count, char** arguments) {
  using namespace sanity::monitor;
  DashboardOptions options;
  return run_command(
      {"dashboard",
       "Serve a page that shows the cluster, from Prometheus. It changes nothing, and asks for no login.",
       "none, since it serves until it is ended",
       {{"--listen", "[HOST:]PORT", &options.listen, "Where to serve the page"},
        {"--allow-host", "LIST", &options.allowed_hosts,
         "Names to answer to besides this machine's, such as a proxy's"},
        {"--prometheus", "URL", &options.prometheus, "Where Prometheus is"},
        {"--prometheus-token-file", "FILE", &options.token_file, "A file with a bearer token for Prometheus"},
        {"--config", "FILE", &options.config, "Not used; every command takes it"}},
       {},
       [&]() -> int { serve_dashboard(options); },
       "usage, or a port that is taken,"},
      count, arguments);
}
