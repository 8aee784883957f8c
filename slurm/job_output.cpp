#include "slurm/job_output.hpp"

#include <fcntl.h>
#include <grp.h>
#include <unistd.h>

#include <algorithm>

#include "base/process.hpp"

namespace sanity::slurm {

std::string expand_output_pattern(std::string_view pattern, const std::map<char, std::string>& values) {
  std::string name;
  // A backslash anywhere switches all replacement off.
  if (pattern.find('\\') != std::string_view::npos) {
    name = pattern;
    std::erase(name, '\\');
    return name;
  }
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const auto letter = pattern[i] == '%' ? pattern.find_first_not_of("0123456789", i + 1) : std::string_view::npos;
    if (letter == std::string_view::npos || (pattern[letter] != '%' && !values.contains(pattern[letter]))) {
      name += pattern[i];
      continue;
    }
    std::string value = pattern[letter] == '%' ? "%" : values.at(pattern[letter]);
    const auto width =
        std::min(10UL, std::strtoul(std::string(pattern.substr(i + 1, letter - i - 1)).c_str(), nullptr, 10));
    const bool number = std::string_view("AajJnt").find(pattern[letter]) != std::string_view::npos;
    if (number && value.size() < width) value.insert(0, width - value.size(), '0');
    name += value;
    i = letter;
  }
  return name;
}

void append_as_owner(const fs::path& file, const std::string& text, const std::string& user, uid_t uid, gid_t gid) {
  const auto append = [&] {
    checked(initgroups(user.c_str(), gid), "cannot take the groups of " + user);
    checked(setresgid(gid, gid, gid), "cannot take the group of " + user);
    checked(setresuid(uid, uid, uid), "cannot become " + user);
    constexpr int flags = O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK | O_NOCTTY;
    // The owner's umask is unknown here, and the job's own output will go to the same file.
    const Descriptor output(checked(open(file.c_str(), flags, 0600), "cannot open the output of a job"));
    write_all(output.get(), text);
  };
  detach(append, std::chrono::seconds(2));
}

}  // namespace sanity::slurm
