// How a caller proves to a daemon that it is root. A credential opens one connection, and gives both ends a secret that
// nobody who overhears it can learn.
#pragma once

#include <array>
#include <ctime>
#include <functional>
#include <memory>
#include <optional>

#include "core/config/config.hpp"

namespace sanity::daemon {

using Secret = std::array<unsigned char, 32>;

struct Credential {
  std::string text;  // at most 255 bytes, as ZeroMQ's handshake allows
  Secret secret{};
};

class Credentials {
 public:
  virtual ~Credentials() = default;

  // Throws std::runtime_error.
  virtual Credential issue() = 0;
  // Nothing unless root issued it, lately, and it has not been shown here before.
  virtual std::optional<Secret> accept(const std::string& text) = 0;
};

// `socket` is munged's, or empty for its default.
std::unique_ptr<Credentials> munge_credentials(const std::string& socket);

// Throws InputError if anyone but the caller can read or change the file, or if it is too short to be a key.
std::unique_ptr<Credentials> key_file_credentials(
    const fs::path& file, std::function<std::int64_t()> now = [] { return std::time(nullptr); });

// The key file if the site names one, and otherwise the MUNGE that Slurm uses.
std::unique_ptr<Credentials> site_credentials(const Config& config);

}  // namespace sanity::daemon
