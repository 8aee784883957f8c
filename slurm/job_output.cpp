#include "slurm/job_output.hpp"

#include <fcntl.h>
#include <grp.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/process.hpp"

namespace sanity::slurm {
namespace {

constexpr auto patience = 2s;
// A path may be a pipe or a terminal.
constexpr int careful = O_NONBLOCK | O_NOCTTY;

std::string kept_name(const fs::path& file, int restart) {
  return file.string() + ".try" + std::to_string(restart + 1);
}

void copy_end(const fs::path& file, const std::string& name) {
  const Descriptor source(open(file.c_str(), O_RDONLY | careful));
  struct stat status{};
  if (fstat(source.get(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0) return;
  const Descriptor copy(
      checked(open(name.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | careful, status.st_mode & 0666),
              "cannot keep the output of a job"));
  off_t from = std::max<off_t>(0, status.st_size - static_cast<off_t>(kept_output_bytes));
  while (from < status.st_size && sendfile(copy.get(), source.get(), &from, status.st_size - from) > 0) {
  }
}

}  // namespace

void become_owner(const JobOutput& output) {
  if (getuid() == output.uid) return;
  checked(initgroups(output.user.c_str(), output.gid), "cannot take the groups of " + output.user);
  checked(setresgid(output.gid, output.gid, output.gid), "cannot take the group of " + output.user);
  checked(setresuid(output.uid, output.uid, output.uid), "cannot become " + output.user);
}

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

void append_to_output(const JobOutput& output, const std::string& text) {
  const auto append = [&] {
    become_owner(output);
    // The owner's umask is unknown here, and the job's own output will go to the same file.
    const Descriptor file(checked(open(output.files.at(0).c_str(), O_WRONLY | O_CREAT | O_APPEND | careful, 0600),
                                  "cannot open the output of a job"));
    write_all(file.get(), text);
  };
  detach(append, patience);
}

void keep_output(const JobOutput& output, int restart) {
  const auto copy = [&] {
    become_owner(output);
    for (const fs::path& file : output.files) copy_end(file, kept_name(file, restart));
  };
  detach(copy, patience);
}

std::vector<std::string> find_kept_output(const JobOutput& output, int restart) {
  const auto find = [&] {
    become_owner(output);
    Lines found;
    for (const fs::path& file : output.files) {
      if (fs::exists(kept_name(file, restart))) found.push_back(printable(kept_name(file, restart), 300));
    }
    return join(found, "\n");
  };
  return split(ask_detached(find, patience).value_or(""), "\n");
}

}  // namespace sanity::slurm
