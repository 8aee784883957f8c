#include "tools/notify/webhook.hpp"

#include <syslog.h>

#include <array>
#include <memory>
#include <random>
#include <system_error>
#include <thread>

#include <curl/curl.h>
#include <fmt/format.h>

#include "base/clock.hpp"
#include "base/typed_file.hpp"

namespace sanity::notify {
namespace {

constexpr auto pauses = std::to_array({1s, 5s});
// The stage that started this program ends it after ten minutes.
constexpr auto longest_delivery = 5min;
constexpr int most_waits_on_request = 10;

struct Route {
  std::string url;
  std::string proxy;
  std::string except;
};

struct Attempt {
  std::string failure;  // empty if it was delivered
  bool worth_repeating = false;
  std::chrono::seconds retry_after{};
};

std::size_t discard(char* /*data*/, std::size_t size, std::size_t count, void* /*context*/) {
  return size * count;
}

Attempt post_once(const Route& route, const Posting& posting) {
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> request(curl_easy_init(), curl_easy_cleanup);
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(
      curl_slist_append(nullptr, "Content-Type: application/json"), curl_slist_free_all);
  const std::string key = "Idempotency-Key: " + printable(posting.key, 200);
  if (!request || !headers || !curl_slist_append(headers.get(), key.c_str())) return {"libcurl did not start"};
  CURL* curl = request.get();
  curl_easy_setopt(curl, CURLOPT_URL, route.url.c_str());
  if (!route.proxy.empty()) {
    curl_easy_setopt(curl, CURLOPT_PROXY, route.proxy.c_str());
    curl_easy_setopt(curl, CURLOPT_NOPROXY, route.except.c_str());
  }
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "sanity-check");
  curl_easy_setopt(curl, CURLOPT_POSTFIELDS, posting.body.c_str());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, discard);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 5L);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT, 10L);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  const CURLcode code = curl_easy_perform(curl);
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_HTTP_CONNECTCODE, &status);
  const bool by_proxy = status >= 300;
  // Only the fixed text of the code is kept: the detailed one quotes the URL.
  if (code != CURLE_OK && !by_proxy)
    return {curl_easy_strerror(code), code != CURLE_URL_MALFORMAT && code != CURLE_PEER_FAILED_VERIFICATION};
  if (!by_proxy) curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  if (status / 100 == 2) return {};
  // libcurl turns a date into seconds from now.
  curl_off_t retry_after = 0;
  curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retry_after);
  return {fmt::format("HTTP status {}{}", status, by_proxy ? " from the proxy" : ""),
          status >= 500 || status == 408 || status == 429, std::chrono::seconds(retry_after)};
}

// Throws std::runtime_error.
std::string url_in(const std::string& url, const std::string& file) {
  if (file.empty()) return url;
  std::string text;
  try {
    text = trim(read_typed_file(file));
  } catch (const InputError& error) {
    throw std::runtime_error(fmt::format("{}: {}", file, error.what()));
  }
  // An empty proxy would send the message the way that the site does not want.
  if (text.empty()) throw std::runtime_error(file + " is empty");
  return text;
}

// Nodes that were all told the same wait must not all come back together.
std::chrono::milliseconds with_jitter(std::chrono::seconds wait, int waits) {
  return wait + std::chrono::milliseconds(std::random_device()() % (500U << std::min(waits, 5)));
}

Attempt post_patiently(const Posting& posting) {
  Route route{.except = join(posting.proxy.except, ",")};
  try {
    route.url = url_in(posting.webhook.url, posting.webhook.url_file);
    route.proxy = url_in(posting.proxy.url, posting.proxy.url_file);
  } catch (const std::runtime_error& error) {
    return {error.what()};
  }
  // Redirections are not followed, so this settles the protocol.
  if (!lower(route.url).starts_with("http://") && !lower(route.url).starts_with("https://")) {
    return {"its URL does not begin with http:// or https://"};
  }
  const auto deadline = Clock::now() + longest_delivery;
  std::size_t paused = 0;
  for (int waits = 0;;) {
    Attempt attempt = post_once(route, posting);
    if (!attempt.worth_repeating) return attempt;
    if (attempt.retry_after <= 0s) {
      if (paused == pauses.size()) return attempt;
      std::this_thread::sleep_for(pauses.at(paused++));
    } else if (waits < most_waits_on_request &&
               attempt.retry_after < std::chrono::floor<std::chrono::seconds>(deadline - Clock::now())) {
      std::this_thread::sleep_for(with_jitter(attempt.retry_after, waits++));
    } else {
      return {fmt::format("{}, and it asks for a further wait of {} s", attempt.failure, attempt.retry_after.count())};
    }
  }
}

}  // namespace

void prepare_webhooks() {
  curl_global_init(CURL_GLOBAL_DEFAULT);
}

bool post(const Posting& posting) {
  const std::string failure = post_patiently(posting).failure;
  if (failure.empty()) {
    syslog(LOG_INFO, "%s: delivered", posting.label.c_str());
  } else {
    syslog(LOG_ERR, "%s: not delivered: %s", posting.label.c_str(), failure.c_str());
  }
  return failure.empty();
}

}  // namespace sanity::notify
