#include "daemon/link/seal.hpp"

#include <sodium.h>

namespace sanity::daemon {
namespace {

using Nonce = std::array<unsigned char, crypto_secretbox_NONCEBYTES>;

void start_sodium() {
  static const bool started = sodium_init() >= 0;
  if (!started) throw std::runtime_error("libsodium cannot start");
}

Nonce nonce_of(std::uint64_t number) {
  Nonce nonce{};
  for (std::size_t i = 0; i < sizeof number; ++i) nonce.at(i) = static_cast<unsigned char>(number >> (8 * i));
  return nonce;
}

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());  // NOLINT(*-stringview-data-usage)
}

unsigned char* bytes_in(std::string& text) {
  return reinterpret_cast<unsigned char*>(text.data());
}

}  // namespace

Secret random_secret() {
  start_sodium();
  Secret secret{};
  randombytes_buf(secret.data(), secret.size());
  return secret;
}

Secret derive(const Secret& key, std::initializer_list<std::string_view> parts) {
  start_sodium();
  std::string text;
  for (const std::string_view part : parts) text.append(std::to_string(part.size())).append(":").append(part);
  Secret hash{};
  crypto_generichash(hash.data(), hash.size(), bytes_of(text), text.size(), key.data(), key.size());
  return hash;
}

Seal::Seal(End end, const Secret& secret, const Secret& challenge, const std::string& node)
    : sending_(derive(secret, {"caller", as_text(challenge), node})),
      receiving_(derive(secret, {"daemon", as_text(challenge), node})) {
  if (end == End::daemon) std::swap(sending_, receiving_);
}

std::string Seal::close(const Packet& packet) {
  const std::string plain = static_cast<char>(packet.kind) + packet.text;
  std::string sealed(plain.size() + crypto_secretbox_MACBYTES, ' ');
  crypto_secretbox_easy(bytes_in(sealed), bytes_of(plain), plain.size(), nonce_of(sent_++).data(), sending_.data());
  return sealed;
}

std::optional<Packet> Seal::open(std::string_view sealed) {
  if (sealed.size() <= crypto_secretbox_MACBYTES || sealed.size() > max_sealed_bytes) return {};
  std::string plain(sealed.size() - crypto_secretbox_MACBYTES, ' ');
  if (crypto_secretbox_open_easy(bytes_in(plain), bytes_of(sealed), sealed.size(), nonce_of(received_).data(),
                                 receiving_.data()) != 0)
    return {};
  ++received_;
  return Packet{static_cast<PacketKind>(plain.front()), plain.substr(1)};
}

}  // namespace sanity::daemon
