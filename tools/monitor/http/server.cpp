// On libmicrohttpd. The cpp-httplib of Debian 12 trusts a Range, and has no limit on headers. It and prometheus-cpp's
// server both give a slow client one of a few threads.
#include "tools/monitor/http/server.hpp"

#include <fcntl.h>
#include <netdb.h>

#include <array>
#include <utility>

#include <fmt/format.h>
#include <microhttpd.h>

#include "base/descriptor.hpp"
#include "tools/monitor/http/connections.hpp"
#include "tools/monitor/http/host_names.hpp"

namespace sanity::monitor {
namespace {

constexpr std::size_t most_request_bytes = 64 << 10;
constexpr unsigned idle_seconds = 30;

// With no SO_REUSEPORT, which would let a second server share the port in silence. Sets a port of 0 to the real one.
Descriptor listen_at(Address& address) {
  const addrinfo hints{.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const std::string host = address.host == "localhost" ? "127.0.0.1" : address.host;
  if (const int error = getaddrinfo(host.c_str(), std::to_string(address.port).c_str(), &hints, &found); error != 0)
    throw InputError("cannot listen on " + address.text() + ": " + gai_strerror(error));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  for (addrinfo* each = found; each; each = each->ai_next) {
    Descriptor listener(socket(each->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    const int yes = 1;
    setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    if (bind(listener.get(), each->ai_addr, each->ai_addrlen) != 0 || listen(listener.get(), SOMAXCONN) != 0) continue;
    std::array<char, NI_MAXSERV> port{};
    getsockname(listener.get(), each->ai_addr, &each->ai_addrlen);
    getnameinfo(each->ai_addr, each->ai_addrlen, nullptr, 0, port.data(), port.size(), NI_NUMERICSERV);
    address.port = std::stoi(port.data());
    return listener;
  }
  throw InputError("cannot listen on " + address.text() + ": the port is taken, or the address is not this host's");
}

int socket_of(MHD_Connection* connection) {
  return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

std::string_view header_of(MHD_Connection* connection, const char* name) {
  const char* value = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
  return value ? value : "";
}

HttpRequest request_of(MHD_Connection* connection) {
  HttpRequest request{.takes_gzip = header_of(connection, "Accept-Encoding").find("gzip") != std::string_view::npos};
  const auto add = [](void* into, MHD_ValueKind, const char* name, std::size_t name_size, const char* value,
                      std::size_t size) {
    static_cast<HttpRequest*>(into)->parameters.emplace(std::string(name, name_size),
                                                        std::string(value ? value : "", size));
    return MHD_YES;
  };
  MHD_get_connection_values_n(connection, MHD_GET_ARGUMENT_KIND, add, &request);
  return request;
}

HttpAnswer refusal(unsigned status, const std::string& why) {
  return {.status = status, .content = why + "\n"};
}

MHD_Result send_answer(MHD_Connection* connection, HttpAnswer answer) {
  MHD_Response* response =
      MHD_create_response_from_buffer(answer.content.size(), answer.content.data(), MHD_RESPMEM_MUST_COPY);
  if (!response) return MHD_NO;
  MHD_add_response_header(response, "Content-Type", answer.type.c_str());
  MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
  MHD_add_response_header(response, "Cache-Control", "no-store");
  if (answer.gzipped) MHD_add_response_header(response, "Content-Encoding", "gzip");
  if (answer.status == MHD_HTTP_METHOD_NOT_ALLOWED) MHD_add_response_header(response, "Allow", "GET, HEAD");
  const MHD_Result result = MHD_queue_response(connection, answer.status, response);
  MHD_destroy_response(response);
  return result;
}

}  // namespace

class HttpServer::Service {
 public:
  Service(Descriptor listener, const Names& other_names, Routes routes)
      : names_(other_names), routes_(std::move(routes)) {
    // The library's own limit leaves room for the connections that we have hung up on and it has not yet closed.
    daemon_.reset(MHD_start_daemon(MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0,
                                   nullptr, nullptr, on_request, this,                                              //
                                   MHD_OPTION_LISTEN_SOCKET, fcntl(listener.get(), F_DUPFD_CLOEXEC, 0),             //
                                   MHD_OPTION_NOTIFY_CONNECTION, on_connection, this,                               //
                                   MHD_OPTION_CONNECTION_LIMIT, static_cast<unsigned>(3 * Connections::most_open),  //
                                   MHD_OPTION_CONNECTION_MEMORY_LIMIT, most_request_bytes,                          //
                                   MHD_OPTION_CONNECTION_TIMEOUT, idle_seconds, MHD_OPTION_END));
    if (!daemon_) throw std::runtime_error("the HTTP server cannot be started");
  }

 private:
  static void on_connection(void* self, MHD_Connection* connection, void** /*state*/,
                            MHD_ConnectionNotificationCode event) {
    Connections& connections = static_cast<Service*>(self)->connections_;
    const int socket = socket_of(connection);
    event == MHD_CONNECTION_NOTIFY_STARTED ? connections.open(socket) : connections.close(socket);
  }

  // The library calls once after the headers, and again after the body. An answer to the first ends the connection.
  static MHD_Result on_request(void* self, MHD_Connection* connection, const char* path, const char* method,
                               const char* /*version*/, const char* /*body*/, std::size_t* /*size*/, void** seen) {
    if (method != std::string_view("GET") && method != std::string_view("HEAD"))
      return send_answer(connection, refusal(MHD_HTTP_METHOD_NOT_ALLOWED, "Only GET and HEAD are answered."));
    if (header_of(connection, "Content-Length").find_first_not_of("0 ") != std::string_view::npos ||
        !header_of(connection, "Transfer-Encoding").empty())
      return send_answer(connection, refusal(413, "A request may have no body."));
    if (!std::exchange(*seen, self)) return MHD_YES;
    return send_answer(connection, static_cast<Service*>(self)->answer(connection, path));
  }

  HttpAnswer answer(MHD_Connection* connection, const std::string& path) {
    const int socket = socket_of(connection);
    sockaddr_storage reached{};
    socklen_t size = sizeof reached;
    getsockname(socket, reinterpret_cast<sockaddr*>(&reached), &size);
    // A browser always names a host.
    if (const auto host = header_of(connection, "Host"); !host.empty() && !names_.has(host, reached)) {
      return refusal(MHD_HTTP_FORBIDDEN,
                     fmt::format("'{}' is not a name of this machine. If it should be served, add it to --allow-host.",
                                 printable(name_in_host(host), 100)));
    }
    const auto route = routes_.find(path);
    if (route == routes_.end()) return refusal(MHD_HTTP_NOT_FOUND, "There is no such page.");
    if (!connections_.begin_work(socket)) return refusal(MHD_HTTP_SERVICE_UNAVAILABLE, "Too many requests wait.");
    HttpAnswer result;
    try {
      result = route->second(request_of(connection));
    } catch (const std::exception& error) {
      result = refusal(MHD_HTTP_INTERNAL_SERVER_ERROR, printable(error.what(), 300));
    }
    connections_.end_work(socket);
    return result;
  }

  HostNames names_;
  Routes routes_;
  Connections connections_;
  // Last, so that its threads end before what they use.
  std::unique_ptr<MHD_Daemon, void (*)(MHD_Daemon*)> daemon_{nullptr, MHD_stop_daemon};
};

HttpServer::HttpServer(const Address& address, Names other_names, Routes routes) : address_(address) {
  other_names.push_back(address.host);
  service_ = std::make_unique<Service>(listen_at(address_), other_names, std::move(routes));
}

HttpServer::~HttpServer() = default;

}  // namespace sanity::monitor
