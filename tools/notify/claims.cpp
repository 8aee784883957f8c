#include "tools/notify/claims.hpp"

#include <chrono>
#include <random>
#include <system_error>

#include "base/files.hpp"
#include "base/system_files.hpp"
#include "base/text.hpp"
#include "store/folders.hpp"

namespace sanity::notify {

Claims::Claims(const fs::path& root) : folder_(root / "notified") {
  store::require_guarded(root);
  drop_older_than(std::chrono::days(1));
}

Claims::Claims(const fs::path& root, const std::string& node) : folder_(root / "notified/nodes" / node) {
  store::require_guarded(root);
  drop_older_than(std::chrono::days(7));
}

void Claims::drop_older_than(std::chrono::days age) const {
  const auto oldest = fs::file_time_type::clock::now() - age;
  for (const fs::path& file : entries_of(folder_)) {
    std::error_code gone;
    if (fs::is_regular_file(file, gone) && fs::last_write_time(file, gone) < oldest && !gone) fs::remove(file, gone);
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

std::map<std::string, std::string> Claims::all() const {
  std::map<std::string, std::string> texts;
  for (const fs::path& file : entries_of(folder_)) {
    const std::string name = file.filename();
    if (name.starts_with("draft.") || name.starts_with('.')) continue;
    if (const auto text = read(name)) texts[name] = *text;
  }
  return texts;
}

void Claims::renew(const std::string& name) const {
  std::error_code gone;
  fs::last_write_time(folder_ / name, fs::file_time_type::clock::now(), gone);
}

void Claims::drop(const std::string& name) const {
  fs::remove(folder_ / name);
}

}  // namespace sanity::notify
