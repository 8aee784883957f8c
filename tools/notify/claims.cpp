#include "tools/notify/claims.hpp"

#include <chrono>
#include <random>
#include <system_error>

#include "base/files.hpp"
#include "base/text.hpp"
#include "store/folders.hpp"

namespace sanity::notify {

Claims::Claims(const fs::path& root) : folder_(root / "notified") {
  store::require_guarded(root);
  fs::create_directory(folder_);
  const auto yesterday = fs::file_time_type::clock::now() - std::chrono::days(1);
  for (const auto& entry : fs::directory_iterator(folder_)) {
    std::error_code gone;
    if (entry.last_write_time(gone) < yesterday && !gone) fs::remove(entry, gone);
  }
}

// By a link, which is atomic on NFS too, and shows the whole text or none.
bool Claims::take(const std::string& name, const std::string& text) const {
  std::random_device entropy;
  const fs::path draft = folder_ / ("draft." + std::to_string(entropy()));
  replace_file(draft, text);
  std::error_code error;
  fs::create_hard_link(draft, folder_ / name, error);
  // NFS reports a failure when it has to send a successful request again.
  const bool taken = !error || fs::hard_link_count(draft) == 2;
  fs::remove(draft);
  if (!taken && error != std::errc::file_exists) throw std::system_error(error, "cannot write " + folder_.string());
  return taken;
}

std::optional<std::string> Claims::read(const std::string& name) const {
  const auto text = read_if_there(folder_ / name);
  return text ? std::optional<std::string>(trim(*text)) : std::nullopt;
}

}  // namespace sanity::notify
