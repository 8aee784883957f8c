#include "store/node_memory.hpp"

#include <fstream>

#include "base/files.hpp"
#include "core/protocol/json.hpp"

namespace sanity::store {

Readings NodeMemory::recall(const std::string& check) const {
  try {
    return decode_readings(read_file(folder_ / (check + ".json")));
  } catch (const std::exception&) {
    return {};
  }
}

void NodeMemory::remember(const std::string& check, const Readings& readings) const {
  replace_file(folder_ / (check + ".json"), encode(readings));
}

std::string NodeMemory::drained_in_boot(const std::string& check) const {
  std::string id;
  std::ifstream(folder_ / (check + ".drained")) >> id;
  return id;
}

void NodeMemory::set_drained(const std::string& check, const std::string& boot_id) const {
  if (!boot_id.empty()) {
    replace_file(folder_ / (check + ".drained"), boot_id);
  } else {
    std::filesystem::remove(folder_ / (check + ".drained"));
  }
}

std::string encode(const Readings& readings) {
  return dump({{"format", 1}, {"readings", readings}});
}

Readings decode_readings(std::string_view text) {
  return Json::parse(text).at("readings").get<Readings>();
}

}  // namespace sanity::store
