#include "tools/notify/webhook.hpp"

#include <syslog.h>

#include <array>
#include <memory>
#include <system_error>
#include <thread>

#include <curl/curl.h>
#include <fmt/format.h>

#include "base/files.hpp"

namespace sanity::notify {
namespace {

constexpr auto pauses = std::to_array({0s, 1s, 5s});

struct Attempt {
  std::string failure;  // empty if it was delivered
  bool worth_repeating = false;
};

std::size_t discard(char* /*data*/, std::size_t size, std::size_t count, void* /*context*/) {
  return size * count;
}

Attempt post_once(const std::string& url, const std::string& body) {
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> request(curl_easy_init(), curl_easy_cleanup);
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(
      curl_slist_append(nullptr, "Content-Type: application/json"), curl_slist_free_all);
  if (!request || !headers) return {"libcurl did not start"};
  CURL* curl = request.get();
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "sanity-check");
  curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.c_str());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, discard);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 5L);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT, 10L);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  // Only the fixed text of the code is kept: the detailed one quotes the URL.
  if (const CURLcode code = curl_easy_perform(curl); code != CURLE_OK) {
    return {curl_easy_strerror(code), code != CURLE_URL_MALFORMAT && code != CURLE_PEER_FAILED_VERIFICATION};
  }
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  if (status / 100 == 2) return {};
  return {fmt::format("HTTP status {}", status), status >= 500 || status == 408 || status == 429};
}

Attempt post_patiently(const Webhook& webhook, const std::string& body) {
  std::string url = webhook.url;
  try {
    if (url.empty()) url = trim(read_file(webhook.url_file));
  } catch (const std::system_error& error) {
    return {fmt::format("cannot read {}: {}", webhook.url_file, error.what())};
  }
  // Redirections are not followed, so this settles the protocol.
  if (!lower(url).starts_with("http://") && !lower(url).starts_with("https://")) {
    return {"its URL does not begin with http:// or https://"};
  }
  Attempt attempt;
  for (const auto pause : pauses) {
    std::this_thread::sleep_for(pause);
    attempt = post_once(url, body);
    if (!attempt.worth_repeating) break;
  }
  return attempt;
}

}  // namespace

void prepare_webhooks() {
  curl_global_init(CURL_GLOBAL_DEFAULT);
}

void post(const Webhook& webhook, const std::string& label, const std::string& body) {
  const std::string failure = post_patiently(webhook, body).failure;
  if (failure.empty()) {
    syslog(LOG_INFO, "%s: delivered", label.c_str());
  } else {
    syslog(LOG_ERR, "%s: not delivered: %s", label.c_str(), failure.c_str());
  }
}

}  // namespace sanity::notify
