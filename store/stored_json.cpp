#include "store/stored_json.hpp"
#include "base/files.hpp"

namespace sanity::store {

Json read_stored(const fs::path& file, int known_format) {
  Json json = Json::parse(read_file(file), nullptr, false);
  if (!json.contains("format")) throw std::runtime_error("it is damaged");
  if (const int format = json.at("format"); format > known_format) throw NewerFormat(format);
  return json;
}

void write_stored(const fs::path& file, int format, Json json) {
  json["format"] = format;
  replace_file(file, dump(json));
}

}  // namespace sanity::store
