#include "report/node_memory.hpp"

#include "report/files.hpp"

namespace sanity {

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

bool NodeMemory::was_drained(const std::string& check) const {
  std::error_code error;
  return std::filesystem::exists(folder_ / (check + ".drained"), error);
}

void NodeMemory::set_drained(const std::string& check, bool drained) const {
  if (drained) {
    replace_file(folder_ / (check + ".drained"), "");
  } else {
    std::filesystem::remove(folder_ / (check + ".drained"));
  }
}

}  // namespace sanity
