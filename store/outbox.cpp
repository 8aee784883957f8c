#include "store/outbox.hpp"

#include "base/file_lock.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "store/folders.hpp"
#include "store/incidents.hpp"

namespace sanity::store {

std::int64_t history_time(const Config& config, std::int64_t now) {
  return trusted_time(config.state_dir, "history.clock", now, config.history.keep).now;
}

void Outbox::post(const std::function<void(const fs::path&)>& write) const {
  const auto write_in = [&](const fs::path& guarded, const fs::path& root) {
    require_guarded(guarded);
    write(root);
  };
  if (!or_log([&] { write_in(config_.state_dir, folder()); })) write_in(config_.shared_dir, config_.shared_dir);
}

std::vector<fs::path> Outbox::waiting_files() const {
  std::vector<fs::path> files;
  std::error_code gone;
  for (fs::recursive_directory_iterator entry(folder(), gone), end; entry != end; entry.increment(gone)) {
    if (entry->path().extension() == ".json") files.push_back(entry->path());
  }
  return files;
}

void Outbox::deliver(const fs::path& file) const {
  const std::string text = read_file(file);
  const fs::path name = file.lexically_relative(folder());
  replace_file(config_.shared_dir / name, trim(text));
  const bool of_node = *name.begin() == "nodes";
  if (of_node)
    prune_incidents(config_.shared_dir / name.parent_path(), config_.history,
                    history_time(config_, std::time(nullptr)));
  // The history writer may have put a newer profile in its place meanwhile.
  const FileLock lock = of_node ? FileLock(config_.state_dir / "history.lock", std::chrono::seconds(60)) : FileLock();
  if (lock.held() == of_node && read_file(file) == text) fs::remove(file);
  if (std::error_code not_empty; !of_node) fs::remove(file.parent_path(), not_empty);
}

void Outbox::deliver(std::chrono::seconds patience, const std::function<void()>& then) const {
  require_guarded(config_.state_dir);
  const FileLock turn(config_.state_dir / "outbox.lock", patience);
  if (!turn.held()) return;
  require_guarded(config_.shared_dir);
  bool failed = false;
  const auto deliver_all = [&] {
    for (const fs::path& file : waiting_files()) {
      if (!or_log([&] { deliver(file); })) failed = true;
    }
  };
  deliver_all();
  then();
  // Whoever posted meanwhile may have given up waiting for the lock.
  for (int round = 0; round < 10 && !failed && !is_empty(); ++round) deliver_all();
  if (failed) throw std::system_error(EIO, std::generic_category(), "some files still wait for shared_dir");
}

}  // namespace sanity::store
