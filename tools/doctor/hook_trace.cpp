#include "tools/doctor/hook_trace.hpp"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include <fmt/format.h>

#include "base/subprocess.hpp"
#include "tools/doctor/slurm_files.hpp"

namespace sanity::doctor {
namespace {

constexpr std::size_t largest_script = 1 << 20;
constexpr std::size_t deepest_script = 8;
constexpr const char* link_name = "sanity-check";

bool is_among(const std::string& name, std::string_view names) {
  return std::ranges::count(split(names, " "), name) > 0;
}

bool is_shell(const fs::path& program) {
  return is_among(program.filename(), "sh bash dash ksh zsh");
}

bool is_shell_script(const std::string& text) {
  const auto words = text.starts_with("#!") ? split(text.substr(2, text.find('\n') - 2), " \t") : Lines();
  return std::ranges::any_of(words, is_shell);
}

// A package owns it, and would undo a change.
bool is_packaged(const fs::path& file) {
  const std::string path = file;
  const bool local = path.starts_with("/usr/local/");
  return path.starts_with("/bin/") || path.starts_with("/sbin/") || (path.starts_with("/usr/") && !local);
}

bool is_hook_of_an_installation(const fs::path& file) {
  return file.parent_path().filename() == "sanity-check" && file.parent_path().parent_path().filename() == "libexec" &&
         is_among(file.filename(), "prolog epilog sweep");
}

bool is_closed(const fs::path& folder) {
  return access(folder.c_str(), R_OK | X_OK) != 0 && errno == EACCES;
}

// Empty for what is no script. Nothing if it cannot be read.
std::optional<std::string> script_text(const fs::path& file) {
  std::error_code error;
  if (!fs::is_regular_file(file, error) || fs::file_size(file, error) > largest_script) return "";
  std::ifstream stream(file, std::ios::binary);
  if (!stream) return std::nullopt;
  std::string text(std::istreambuf_iterator<char>(stream), {});
  return text.find('\0') == std::string::npos ? text : "";
}

std::string line_in(const fs::path& file, int number) {
  std::ifstream stream(file);
  std::string line;
  for (int count = 0; count < number; ++count) std::getline(stream, line);
  return line;
}

// A name that a pattern such as [0-9][0-9]-*.sh matches.
fs::path name_for(const fs::path& pattern) {
  const std::string wanted = pattern.filename();
  std::string name;
  for (std::size_t at = 0; at < wanted.size(); ++at) {
    if (wanted[at] == '*') {
      name += at == wanted.rfind('*') ? link_name : "";
    } else if (wanted[at] == '[' || wanted[at] == '?') {
      const std::size_t end = wanted[at] == '?' ? at : std::min(wanted.find(']', at + 2), wanted.size());
      const std::string set = wanted.substr(at, end - at + 1);
      const Lines letters = split("5 0 1 9 s S a A - _", " ");
      const auto fits =
          std::ranges::find_if(letters, [&](auto& one) { return fnmatch(set.c_str(), one.c_str(), 0) == 0; });
      if (fits != letters.end()) name += *fits;
      at = end;
    } else {
      name += wanted[at];
    }
  }
  const auto folders = files_matching(pattern.parent_path());
  return folders.empty() || fnmatch(wanted.c_str(), name.c_str(), FNM_PERIOD) != 0 ? fs::path()
                                                                                   : folders.front() / name;
}

// NOLINTBEGIN(misc-no-recursion): bounded by deepest_script
class HookTracer {
 public:
  explicit HookTracer(fs::path ours) : ours_(std::move(ours)), our_text_(script_text(ours_).value_or("")) {}

  HookTrace trace(const std::vector<fs::path>& names) {
    for (const fs::path& name : names) {
      // Slurm expands no pattern for the HealthCheckProgram.
      const bool is_pattern = name.string().find_first_of("*?[") != std::string::npos && ours_.filename() != "sweep";
      const auto files = is_pattern ? files_matching(name) : std::vector{name};
      std::error_code absent;
      if (is_pattern && (!files.empty() || fs::exists(name.parent_path(), absent))) offer(name, name_for(name));
      if (is_pattern ? files.empty() : !fs::exists(name, absent))
        (is_closed(name.parent_path()) ? trace_.unreadable : trace_.absent).push_back(name);
      for (const fs::path& file : files) start({.named = file});
      if (!is_pattern) note_own_script(name);
    }
    return std::move(trace_);
  }

 private:
  void offer(const fs::path& folder, const fs::path& link) {
    trace_.visited.insert(folder);
    std::error_code absent;
    if (!trace_.free_link.empty() || link.empty() || fs::exists(fs::symlink_status(link, absent))) return;
    trace_.folder = folder;
    trace_.free_link = link;
  }

  void note_own_script(const fs::path& name) {
    std::error_code absent;
    const fs::path real = fs::canonical(name, absent);
    if (absent || is_packaged(real) || is_hook_of_an_installation(real)) return;
    if (is_shell_script(script_text(real).value_or(""))) trace_.own_script = real;
  }

  // `by_shell`: it is given to a shell, and so need not be executable or name one.
  void start(HookCall call, bool by_shell = false) {
    std::error_code absent;
    call.is_link = fs::is_symlink(call.named, absent);
    fs::path real = fs::canonical(call.named, absent);
    // A login node need not have the compute nodes' programs.
    if (absent)
      real = (call.is_link ? call.named.parent_path() / fs::read_symlink(call.named) : call.named).lexically_normal();
    constexpr auto any_x = fs::perms::owner_exec | fs::perms::group_exec | fs::perms::others_exec;
    if (!absent && !by_shell && call.lacks_x.empty() && (fs::status(real).permissions() & any_x) == fs::perms::none) {
      if (call.flow.reach != Reach::never) call.lacks_x = real;
      call.flow = call.flow.within(Reach::never, real.string() + " is not executable");
    }
    if (real == ours_ || is_hook_of_an_installation(real)) {
      call.target = real == ours_ ? HookTarget::ours : HookTarget::other;
      trace_.calls.push_back(call);
    } else if (!absent) {
      enter(call, real, by_shell);
    } else if (!call.script.empty() && call.flow.reach != Reach::never &&
               !is_among(real.parent_path().filename(), "bin sbin")) {
      trace_.unseen.push_back(call.named);
    }
  }

  void enter(HookCall call, const fs::path& real, bool by_shell) {
    const auto text = script_text(real);
    if (!text) trace_.unreadable.push_back(call.named);
    if (!text || text->empty() || (!call.script.empty() && is_packaged(real) && !mentions_ours(*text))) return;
    if (*text == our_text_) {
      call.target = HookTarget::copy;
      trace_.calls.push_back(call);
      return;
    }
    if (entered_.size() == deepest_script || std::ranges::count(entered_, real) > 0) return;
    trace_.visited.insert(real);
    entered_.push_back(real);
    const std::size_t before = trace_.calls.size();
    // A shell takes a file without #! for one of its own, but Slurm and run-parts do not.
    const bool shell = by_shell || is_shell_script(*text) || (!call.script.empty() && !text->starts_with("#!"));
    const bool followed = shell && follow(call, *text);
    if (!followed) trace_.calls.resize(before);
    if (trace_.calls.size() == before) note_mention(call, *text, followed);
    entered_.pop_back();
  }

  bool mentions_ours(const std::string& text) const {
    const std::string name = std::string("sanity-check/") + ours_.filename().string();
    return std::ranges::any_of(split(text, "\n"),
                               [&](const std::string& line) { return line.find(name) < line.find('#'); });
  }

  void note_mention(HookCall call, const std::string& text, bool followed) {
    if (!mentions_ours(text)) return;
    const std::string name = call.named;
    call.flow = followed
                    ? call.flow.within(Reach::never, name + " names it, but in no command that it runs")
                    : call.flow.within(Reach::maybe, name + " names it, but is no shell script that doctor can read");
    call.named = ours_;
    trace_.calls.push_back(call);
  }

  bool follow(const HookCall& outer, const std::string& text) {
    const auto inner = [&](const ShellCall& call) {
      return HookCall{.named = call.values[0].value_or(""),
                      .flow = call.flow,
                      .lacks_x = outer.lacks_x,
                      .script = call.script,
                      .line = call.line};
    };
    const ShellVisitor visitor{[&](const ShellCall& call) { on_call(call, inner(call)); },
                               [&](const ShellCall& call) { return text_to_source(inner(call)); },
                               [&](const std::string& pattern, const Flow& flow) { return files_of(pattern, flow); }};
    ShellVariables variables;
    if (ours_.filename() != "sweep") variables["SLURM_SCRIPT_CONTEXT"] = ours_.filename().string() + "_slurmd";
    try {
      follow_shell(outer.named, text, variables, outer.flow, visitor);
      return true;
    } catch (const ShellSyntaxError&) {
      return false;
    }
  }

  void on_call(const ShellCall& shell, HookCall call) {
    const std::string name = call.named.filename();
    if (name == "run-parts") {
      run_parts(shell, call);
      return;
    }
    if (is_among(name, "echo printf logger ls stat chmod chown ln cat grep command type which")) return;
    const bool by_shell =
        is_shell(name) && shell.values.size() > 1 && shell.values.back() && std::ranges::count(shell.words, "-c") == 0;
    if (by_shell) call.named = *shell.values.back();
    const std::size_t before = trace_.calls.size();
    if (call.named.is_absolute()) start(call, by_shell);
    const bool as_argument =
        mentions_ours(join(shell.words, " ")) || std::ranges::count(shell.values, ours_.string()) > 0;
    if (trace_.calls.size() > before || !as_argument) return;
    call.named = ours_;
    call.flow = call.flow.within(Reach::maybe, fmt::format("doctor cannot tell what line {} of {} does with it",
                                                           call.line, call.script.string()));
    trace_.calls.push_back(call);
  }

  std::optional<std::string> text_to_source(HookCall call) {
    if (!call.named.is_absolute()) return std::nullopt;
    std::error_code absent;
    const fs::path real = fs::canonical(call.named, absent);
    auto text = absent ? std::nullopt : script_text(real);
    if (!text && call.flow.reach != Reach::never) (absent ? trace_.unseen : trace_.unreadable).push_back(call.named);
    if (text) trace_.visited.insert(real);
    if (real != ours_) return text;
    call.flow = call.flow.within(
        Reach::never,
        fmt::format("line {} of {} sources it, and it then cannot find its programs", call.line, call.script.string()));
    trace_.calls.push_back(call);
    return std::nullopt;
  }

  std::vector<fs::path> files_of(const fs::path& pattern, const Flow& flow) {
    const bool of_scripts = pattern.parent_path().extension() == ".d" || pattern.extension() == ".sh";
    if (of_scripts && flow.reach != Reach::never && files_matching(pattern.parent_path()).empty())
      trace_.unseen.push_back(pattern.parent_path());
    return files_matching(pattern);
  }

  // Debian's and Red Hat's skip different names, so it is asked which files it would run.
  void run_parts(const ShellCall& shell, const HookCall& call) {
    Arguments asking = {"/usr/bin/env", "run-parts", "--test"};
    fs::path folder;
    for (std::size_t at = 1; at < shell.values.size(); ++at) {
      const std::string word = shell.values[at].value_or("");
      const bool names_files =
          word == "--lsbsysinit" || word.starts_with("--regex") || shell.values[at - 1] == "--regex";
      if (names_files) asking.push_back(word);
      if (!names_files && word.starts_with('/')) folder = word;
    }
    if (folder.empty()) folder = shell.words.back();
    const bool any_name = asking.size() == 3;
    asking.push_back(folder);
    Subprocess reply({asking, {{"PATH", "/usr/bin:/bin"}}}, 10s, true);
    std::error_code absent;
    // Debian 13's says that a folder which it may not read is empty.
    if (!folder.is_absolute() || !fs::is_directory(folder, absent) || is_closed(folder) ||
        reply.finish().status() != 0) {
      if (call.flow.reach != Reach::never) (is_closed(folder) ? trace_.unreadable : trace_.unseen).push_back(folder);
      return;
    }
    if (any_name && call.flow.reach == Reach::always) offer(fs::canonical(folder), folder / link_name);
    std::set<fs::path> run;
    for (const std::string& file : split(reply.output(), "\n")) run.insert(fs::path(file).filename());
    for (const fs::path& file : files_matching(folder / "*")) {
      HookCall part{.named = file, .flow = call.flow, .lacks_x = call.lacks_x};
      const bool skipped_for_mode = any_name && !file.has_extension() && !test_result({"-x", file}).value_or(true);
      if (!run.contains(file.filename()) && !skipped_for_mode)
        part.flow = part.flow.within(Reach::never, "run-parts skips the name " + file.string());
      start(part);
    }
  }

  fs::path ours_;
  std::string our_text_;
  std::vector<fs::path> entered_;
  HookTrace trace_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

HookTrace trace_hook(const std::vector<fs::path>& names, const fs::path& ours) {
  HookTrace trace = HookTracer(ours).trace(names);
  for (HookCall& call : trace.calls) call.line_text = line_in(call.script, call.line);
  return trace;
}

}  // namespace sanity::doctor
