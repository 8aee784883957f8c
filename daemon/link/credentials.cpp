#include "daemon/link/credentials.hpp"

#include <munge.h>
#include <sodium.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <utility>

#include <fmt/format.h>

#include "base/descriptor.hpp"
#include "base/files.hpp"
#include "core/config/slurm_conf.hpp"
#include "daemon/link/seal.hpp"

namespace sanity::daemon {
namespace {

// Root's other credentials, such as those of Slurm's own messages, must open nothing here.
constexpr std::string_view purpose = "sanity1:";

class Munge final : public Credentials {
 public:
  explicit Munge(std::string socket) : socket_(std::move(socket)) {}

  Credential issue() override {
    const Context context = new_context();
    // Only root can decode it, and so only root can answer.
    munge_ctx_set(context.get(), MUNGE_OPT_UID_RESTRICTION, uid_t{0});
    munge_ctx_set(context.get(), MUNGE_OPT_CIPHER_TYPE, MUNGE_CIPHER_AES128);
    munge_ctx_set(context.get(), MUNGE_OPT_MAC_TYPE, MUNGE_MAC_SHA256);
    Credential credential{.secret = random_secret()};
    const std::string payload = std::string(purpose).append(as_text(credential.secret));
    char* text = nullptr;
    const munge_err_t error = munge_encode(&text, context.get(), payload.data(), static_cast<int>(payload.size()));
    const Allocated owner(text, std::free);
    if (error != EMUNGE_SUCCESS) {
      const char* detail = munge_ctx_strerror(context.get());
      throw std::runtime_error(std::string("MUNGE gave no credential: ") + (detail ? detail : munge_strerror(error)));
    }
    credential.text = text;
    return credential;
  }

  // munged itself refuses one that is old or that it has decoded before.
  std::optional<Secret> accept(const std::string& text) override {
    void* bytes = nullptr;
    int size = 0;
    uid_t uid = 1;
    const munge_err_t error = munge_decode(text.c_str(), new_context().get(), &bytes, &size, &uid, nullptr);
    const Allocated owner(bytes, std::free);
    Secret secret{};
    if (error != EMUNGE_SUCCESS || uid != 0 || std::cmp_not_equal(size, purpose.size() + secret.size())) return {};
    const std::string_view payload(static_cast<const char*>(bytes), size);
    if (!payload.starts_with(purpose)) return {};
    std::ranges::copy(payload.substr(purpose.size()), secret.begin());
    return secret;
  }

 private:
  using Context = std::unique_ptr<munge_ctx, decltype(&munge_ctx_destroy)>;
  using Allocated = std::unique_ptr<void, decltype(&std::free)>;

  Context new_context() const {
    Context context(munge_ctx_create(), munge_ctx_destroy);
    if (!context) throw std::bad_alloc();
    if (!socket_.empty()) munge_ctx_set(context.get(), MUNGE_OPT_SOCKET, socket_.c_str());
    return context;
  }

  std::string socket_;
};

// A credential is a time, a random number and their MAC.
class KeyFile final : public Credentials {
 public:
  KeyFile(const std::string& key, std::function<std::int64_t()> now) : key_(derive({}, {key})), now_(std::move(now)) {}

  Credential issue() override {
    const std::string body = fmt::format("{:016x}", now_()).append(as_text(random_secret()));
    return {std::string(body).append(as_text(derive(key_, {"credential", body}))), derive(key_, {"secret", body})};
  }

  std::optional<Secret> accept(const std::string& text) override {
    constexpr std::size_t time_bytes = 16;
    constexpr std::size_t body_bytes = time_bytes + sizeof(Secret);
    if (text.size() != body_bytes + sizeof(Secret)) return {};
    const std::string body = text.substr(0, body_bytes);
    if (sodium_memcmp(derive(key_, {"credential", body}).data(), &text[body_bytes], sizeof(Secret)) != 0) return {};
    const std::int64_t issued = std::stoll(body.substr(0, time_bytes), nullptr, 16);
    const auto is_stale = [now = now_()](std::int64_t time) { return std::abs(now - time) > lifetime_seconds; };
    std::erase_if(shown_, [&](const auto& earlier) { return is_stale(earlier.second); });
    if (is_stale(issued) || !shown_.emplace(body, issued).second) return {};
    return derive(key_, {"secret", body});
  }

 private:
  // As MUNGE has it, which bounds how far the nodes' clocks may differ.
  static constexpr std::int64_t lifetime_seconds = 300;

  Secret key_;
  std::function<std::int64_t()> now_;
  std::map<std::string, std::int64_t> shown_;
};

// AuthInfo is "socket=PATH" among other options, or the path alone.
std::string slurms_munge_socket() {
  for (const ConfLine& line : read_conf_lines(find_slurm_conf())) {
    for (const std::string& option : split(value_of(line, "authinfo").value_or(""), ",")) {
      if (option.starts_with("socket=")) return option.substr(option.find('=') + 1);
      if (option.starts_with('/')) return option;
    }
  }
  return "";
}

}  // namespace

std::unique_ptr<Credentials> munge_credentials(const std::string& socket) {
  return std::make_unique<Munge>(socket);
}

std::unique_ptr<Credentials> key_file_credentials(const fs::path& file, std::function<std::int64_t()> now) {
  struct stat status{};
  checked(stat(file.c_str(), &status), "cannot read daemon.key_file, " + file.string());
  if (!S_ISREG(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & 077) != 0)
    throw InputError(file.string() + " is daemon.key_file, and must be a file of root's with mode 600 or 400.");
  if (status.st_size < 32 || status.st_size > 4096)
    throw InputError(file.string() + " is daemon.key_file, and must have from 32 to 4096 random bytes.");
  return std::make_unique<KeyFile>(read_file(file), std::move(now));
}

std::unique_ptr<Credentials> site_credentials(const Config& config) {
  const std::string& file = config.daemon.key_file;
  return file.empty() ? munge_credentials(slurms_munge_socket()) : key_file_credentials(file);
}

}  // namespace sanity::daemon
