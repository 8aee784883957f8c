#include "core/config/reader.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "base/text.hpp"
#include "core/catalogue/catalogue.hpp"
#include "core/config/source_text.hpp"

namespace sanity::inline core {
namespace {

struct PlacedError : InputError {
  using InputError::InputError;
};

// libconfig knows the name only of an included file, so the reader adds that of the main one.
void at_place(const Setting& setting, const std::function<void()>& read) {
  try {
    read();
  } catch (const PlacedError&) {
    throw;
  } catch (const InputError& error) {
    const char* included = setting.getSourceFile();
    throw PlacedError(fmt::format("{}{}: {}: {}", included ? fmt::format(" in {}:", included) : "",
                                  setting.getSourceLine(), setting.getPath(), error.what()));
  }
}

std::string_view line_of(std::string_view text, int number) {
  for (int line = 1; line < number && text.find('\n') != std::string_view::npos; ++line) {
    text.remove_prefix(text.find('\n') + 1);
  }
  return trim(text.substr(0, text.find('\n')));
}

// A line that was pasted from a web page looks right, so the message says what the eye misses.
std::string_view hint_for(std::string_view line) {
  if (std::ranges::all_of(line, [](unsigned char byte) { return byte < 0x80; })) return "";
  return " The line has characters outside ASCII, shown as '?': retype any no-break space or curly quote.";
}

}  // namespace

// libconfig's own readFile ends the process on a read error, and an editor's byte order mark trips its parser.
void parse_config_file(const fs::path& file, libconfig::Config& parsed) {
  const fs::path folder = fs::absolute(file).parent_path();
  const std::string text = read_config_text(file, folder);
  try {
    parsed.setIncludeDir(folder.c_str());
    parsed.readString(text + "\n");
  } catch (const libconfig::ParseException& error) {
    if (error.getFile())
      throw InputError(fmt::format(" in {}:{}: {}.", error.getFile(), error.getLine(), error.getError()));
    const std::string_view line = line_of(text, error.getLine());
    throw InputError(
        fmt::format("{}: {} at '{}'.{}", error.getLine(), error.getError(), printable(line, 80), hint_for(line)));
  }
}

void read_group(const Setting& group, const Keys& keys) {
  if (!group.isGroup()) throw InputError("expected a group, as in { key = value; }.");
  std::vector<std::string_view> choices;
  for (const auto& key : keys) choices.push_back(key.first);
  std::vector<bool> seen(keys.size());
  for (int i = 0; i < group.getLength(); ++i) {
    const Setting& member = group[i];
    at_place(member, [&] {
      const std::size_t index = choose("key", member.getName(), choices);
      if (seen[index]) throw InputError(fmt::format("'{}' is given twice.", choices[index]));
      seen[index] = true;
      keys[index].second(member);
    });
  }
}

void read_list(const Setting& list, const std::function<void(const Setting&)>& read_entry) {
  if (!list.isList() && !list.isArray()) throw InputError("expected a list, as in ( { ... }, { ... } ).");
  for (int i = 0; i < list.getLength(); ++i) at_place(list[i], [&] { read_entry(list[i]); });
}

std::string as_text(const Setting& setting) {
  if (setting.getType() != Setting::TypeString) throw InputError("expected text in double quotes.");
  return std::string(trim(setting.c_str()));
}

std::vector<std::string> as_texts(const Setting& setting) {
  if (!setting.isList() && !setting.isArray()) return {as_text(setting)};
  std::vector<std::string> texts;
  texts.reserve(setting.getLength());
  for (int i = 0; i < setting.getLength(); ++i) texts.push_back(as_text(setting[i]));
  return texts;
}

fs::path as_path(const Setting& setting) {
  fs::path path = as_text(setting);
  if (!path.empty() && !path.is_absolute()) throw InputError("expected an absolute path.");
  return path;
}

double as_number(const Setting& setting, double min, double max) {
  double value = NAN;
  if (setting.getType() == Setting::TypeInt) value = static_cast<int>(setting);
  if (setting.getType() == Setting::TypeInt64) value = static_cast<double>(static_cast<long long>(setting));
  if (setting.getType() == Setting::TypeFloat) value = setting;
  if (std::isnan(value) || value < min || value > max) {
    throw InputError(fmt::format("expected a number from {} to {}, without quotes.", min, max));
  }
  return value;
}

int as_integer(const Setting& setting, int min, int max) {
  const double value = as_number(setting, min, max);
  if (value != std::floor(value)) throw InputError("expected a whole number.");
  return static_cast<int>(value);
}

std::chrono::seconds as_duration_or_never(const Setting& setting) {
  return lower(trim(as_text(setting))) == "never" ? std::chrono::seconds() : as_duration(setting);
}

std::vector<std::string> as_checks(const Setting& setting) {
  auto words = split(join(as_texts(setting), ","), ",");
  std::erase_if(words, [](const std::string& word) { return lower(word) == "none"; });
  return expand_checks(words);
}

std::vector<std::string> as_command(const Setting& setting) {
  // No shell runs it, so a lone string is only split at its spaces.
  auto words = setting.getType() == Setting::TypeString ? split(as_text(setting), " \t") : as_texts(setting);
  if (!words.empty() && !words.front().starts_with('/'))
    throw InputError("a command begins with a program's absolute path.");
  return words;
}

bool as_flag(const Setting& setting) {
  if (setting.getType() != Setting::TypeBoolean) throw InputError("expected true or false, without quotes.");
  return setting;
}

std::chrono::seconds as_duration(const Setting& setting, std::chrono::seconds longest) {
  if (setting.isNumber()) throw InputError(R"(a bare number could be seconds or minutes. Write "90s" or "5m".)");
  return parse_duration(as_text(setting), longest);
}

}  // namespace sanity::inline core
