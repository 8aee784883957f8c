// Posts notifications over HTTP.
#pragma once

#include <string>

#include "core/config/operations.hpp"

namespace sanity::notify {

// Call before there are threads.
void prepare_webhooks();

// Tries a few times, within 40 s, and logs the result under `label`: a URL is often a secret.
void post(const Webhook& webhook, const std::string& label, const std::string& body);

}  // namespace sanity::notify
