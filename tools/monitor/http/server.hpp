// The HTTP server of the dashboard and the exporter. It answers GET and HEAD, always with the whole content.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "base/text.hpp"
#include "tools/monitor/options.hpp"

namespace sanity::monitor {

struct HttpRequest {
  std::map<std::string, std::string> parameters;
  bool takes_gzip = false;

  std::string parameter(const std::string& name) const { return parameters.contains(name) ? parameters.at(name) : ""; }
};

struct HttpAnswer {
  unsigned status = 200;
  std::string type = "text/plain; charset=utf-8";
  std::string content;
  bool gzipped = false;
};

// By path. Each is called on the thread of its connection.
using Routes = std::map<std::string, std::function<HttpAnswer(const HttpRequest&)>>;

class HttpServer {
 public:
  // Serves on threads of its own, under this machine's names and `other_names`. Throws InputError.
  HttpServer(const Address& address, Names other_names, Routes routes);
  ~HttpServer();

  // With the port that was chosen, if 0 was asked for.
  const Address& address() const { return address_; }

 private:
  class Service;

  Address address_;
  std::unique_ptr<Service> service_;
};

}  // namespace sanity::monitor
