#include "store/node_memory.hpp"

#include <unistd.h>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/system_files.hpp"
#include "core/protocol/json.hpp"

namespace sanity::store {

std::string NodeMemory::read(const std::string& name) const {
  return first_line(access((copy_ / name).c_str(), R_OK) == 0 ? copy_ / name : folder_ / name);
}

void NodeMemory::write(const std::string& name, const std::string& text) const {
  for (const auto& file : {copy_ / name, folder_ / name}) {
    const bool is_copy = file.parent_path() == copy_;
    // An empty copy says more than none.
    if (first_line(file) == text && (!is_copy || access(file.c_str(), F_OK) == 0)) continue;
    if (!or_log([&] { replace_file(file, text, !is_copy); }) && is_copy) unlink(file.c_str());
  }
}

Readings NodeMemory::recall(const std::string& check) const {
  try {
    return Json::parse(read(check + ".json")).at("readings").get<Readings>();
  } catch (const std::exception&) {
    return {};
  }
}

void NodeMemory::remember(const std::string& check, const Readings& readings) const {
  write(check + ".json", dump({{"format", 1}, {"readings", readings}}));
}

void NodeMemory::set_drained(const std::string& check, const std::string& boot_id) const {
  write(check + ".drained", boot_id);
  if (boot_id.empty() && !acted_on(check).empty()) set_acted_on(check, {});
}

std::string NodeMemory::drained_in_boot(const std::string& check) const {
  return read(check + ".drained");
}

}  // namespace sanity::store
