// Posts notifications over HTTP.
#pragma once

#include <string>

#include "core/config/operations.hpp"

namespace sanity::notify {

struct Posting {
  Webhook webhook;
  Proxy proxy;
  std::string label;  // for the log, since a URL is often a secret
  std::string key;
  std::string body;
};

// Call before any thread posts.
void prepare_webhooks();

// Tries a few times, within 40 s unless the server asks for a wait, and logs the result. Returns whether it was
// delivered.
bool post(const Posting& posting);

}  // namespace sanity::notify
