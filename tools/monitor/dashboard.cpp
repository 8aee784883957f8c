// `sanity-check dashboard`: one page, and the few fixed questions that it may ask of Prometheus.
#include <ctime>

#include <fmt/core.h>
#include <httplib.h>

#include "base/exit_status.hpp"
#include "base/text.hpp"
#include "report/web/page.hpp"
#include "tools/monitor/options.hpp"
#include "tools/monitor/query/diagnosis.hpp"
#include "tools/monitor/query/views.hpp"

namespace sanity::monitor {
namespace {

using httplib::Request;
using httplib::Response;

void answer(httplib::Server& server, const std::string& path,
            const std::function<std::string(Scope, const std::string& name)>& view) {
  server.Get(path, [view](const Request& request, Response& response) {
    const auto value = [&](const char* key) { return request.get_param_value(key); };
    std::string json;
    try {
      const Choice choice{value("cluster"), value("nodes"), value("job"), value("last"), value("from"), value("to")};
      json = view(parse_scope(choice, std::time(nullptr)), value("name"));
    } catch (const std::exception& error) {
      response.status = dynamic_cast<const InputError*>(&error) ? 400 : 502;
      json = error_json(error.what());
    }
    // With the charset, cpp-httplib leaves it uncompressed: its Brotli takes seconds for a large cluster.
    response.set_content(json, "application/json; charset=utf-8");
  });
}

int serve_dashboard(const std::string& listen, const std::string& url) {
  Address address = parse_address(listen, "127.0.0.1");
  const Prometheus prometheus(url);
  const std::string page = report::web::assemble(
      {.title = "sanity-check",
       .body = report::web::asset("dashboard.html"),
       .assets = {"dashboard.css", "fleet.js", "job_verdicts.js", "watched_jobs.js", "diagnosis.js", "dashboard.js"}});
  httplib::Server server;
  server.set_default_headers({{"X-Content-Type-Options", "nosniff"}, {"Cache-Control", "no-store"}});
  server.set_payload_max_length(0);
  // The library's own SO_REUSEPORT would let a second dashboard share the port in silence.
  server.set_socket_options([](int socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  server.Get("/", [&](const Request&, Response& response) {
    response.set_content_provider(page.size(), "text/html; charset=utf-8",
                                  [&](std::size_t offset, std::size_t length, httplib::DataSink& sink) {
                                    return sink.write(page.data() + offset, length);
                                  });
  });
  answer(server, "/api/overview", [&](Scope scope, const auto&) { return overview(prometheus, std::move(scope)); });
  answer(server, "/api/chart", [&](const Scope& scope, const auto& name) { return chart(prometheus, scope, name); });
  answer(server, "/api/snapshot",
         [&](const Scope& scope, const auto& name) { return snapshot(prometheus, scope, name); });
  answer(server, "/api/diagnosis", [&](Scope scope, const auto&) {
    scope.nodes = find_nodes(prometheus, scope);
    return diagnose(prometheus, scope).json;
  });

  const bool bound = address.port == 0 ? (address.port = server.bind_to_any_port(address.host)) > 0
                                       : server.bind_to_port(address.host, address.port);
  if (!bound) {
    throw InputError("cannot listen on " + listen + ": the port is taken, or the address is not this host's");
  }
  fmt::print(stderr, "sanity-check: serving http://{}/ from Prometheus at {}\n", address.text(), prometheus.url());
  return server.listen_after_bind() ? exit_healthy : exit_inconclusive;
}

}  // namespace
}  // namespace sanity::monitor

int main(int count, char** arguments) {
  using namespace sanity::monitor;
  std::string listen = "127.0.0.1:9789";
  std::string prometheus = "http://localhost:9090";
  std::string config;
  return run_command(
      {"dashboard",
       "Serve a page that shows the cluster, from Prometheus. It changes nothing, and asks for no login.",
       {{"--listen", "[HOST:]PORT", &listen, "Where to serve the page"},
        {"--prometheus", "URL", &prometheus, "Where Prometheus is"},
        {"--config", "FILE", &config, "Not used; every command takes it"}},
       {},
       [&] { return serve_dashboard(listen, prometheus); }},
      count, arguments);
}
