#include "tools/monitor/exporter/scrapes.hpp"

#include <prometheus/text_serializer.h>
#include <zlib.h>

#include "base/descriptor.hpp"

namespace sanity::monitor {
namespace {

std::string in_gzip(std::string text) {
  constexpr int with_gzip_header = 16;
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + with_gzip_header, MAX_MEM_LEVEL,
                   Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
  std::string packed(deflateBound(&stream, text.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(text.data());
  stream.avail_in = static_cast<uInt>(text.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

prometheus::Counter& add_counter(prometheus::Registry& registry, const std::string& name, const std::string& help) {
  return prometheus::BuildCounter().Name(name).Help(help).Register(registry).Add({});
}

}  // namespace

Scrapes::Scrapes(const prometheus::Collectable& metrics)
    : metrics_(metrics),
      bytes_(add_counter(own_, "exposer_transferred_bytes_total", "The bytes of the scrapes so far.")),
      count_(add_counter(own_, "exposer_scrapes_total", "The scrapes so far.")),
      microseconds_(prometheus::BuildSummary()
                        .Name("exposer_request_latencies")
                        .Help("How long a scrape took to answer, in microseconds.")
                        .Register(own_)
                        .Add({}, prometheus::Summary::Quantiles{{0.5, 0.05}, {0.9, 0.01}, {0.99, 0.001}})) {}

HttpAnswer Scrapes::answer(const HttpRequest& request) {
  const auto start = Clock::now();
  const prometheus::TextSerializer serializer;
  std::string text = serializer.Serialize(own_.Collect()) + serializer.Serialize(metrics_.Collect());
  if (request.takes_gzip) text = in_gzip(std::move(text));
  bytes_.Increment(static_cast<double>(text.size()));
  count_.Increment();
  microseconds_.Observe(seconds_since(start) * 1e6);
  return {.content = std::move(text), .gzipped = request.takes_gzip};
}

}  // namespace sanity::monitor
