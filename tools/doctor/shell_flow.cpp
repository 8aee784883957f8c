#include "tools/doctor/shell_flow.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <list>
#include <utility>

#include <fmt/format.h>

namespace sanity::doctor {
namespace {

constexpr int most_commands = 200'000;
constexpr int deepest_flow = 400;

enum class Leaves : std::uint8_t { no, with_failure, perhaps, surely };
// How far out a command that leaves goes.
enum class Leaving : std::uint8_t { loop, function, script };

struct Passage {
  std::optional<bool> succeeds;  // where it does not leave
  Leaves leaves = Leaves::no;
  Leaving what = Leaving::loop;
  std::string place;  // of the command that leaves
};

// After one of two ways, where it is not known which.
Passage either_of(const Passage& one, const Passage& other) {
  if (one.leaves == Leaves::with_failure) return other;
  if (other.leaves == Leaves::with_failure) return one;
  Passage both = one.leaves == Leaves::no ? other : one;
  if (one.leaves != other.leaves) both.leaves = Leaves::perhaps;
  if (one.leaves == Leaves::surely || other.leaves == Leaves::surely) {
    both.succeeds = one.leaves == Leaves::surely ? other.succeeds : one.succeeds;
  } else if (one.succeeds != other.succeeds) {
    both.succeeds.reset();
  }
  both.what = std::max(one.what, other.what);
  return both;
}

Passage one_then(const Passage& first, const Passage& second) {
  if (first.leaves == Leaves::no) return second;
  if (first.leaves != Leaves::perhaps) return first;
  const bool ends = second.leaves == Leaves::surely || second.leaves == Leaves::with_failure;
  return {second.succeeds, ends ? Leaves::surely : Leaves::perhaps, first.what, first.place};
}

Passage caught(const Passage& passage, Leaving furthest) {
  return passage.leaves != Leaves::no && passage.what <= furthest ? Passage() : passage;
}

Flow flow_after(const Passage& passage, const Flow& flow) {
  if (passage.leaves == Leaves::no) return flow;
  return passage.leaves == Leaves::perhaps ? flow.within(Reach::maybe, passage.place + " can leave before it")
                                           : flow.within(Reach::never, passage.place + " leaves before it");
}

bool is_one_of(const ShellValue& value, std::string_view names) {
  return value && std::ranges::count(split(names, " "), *value) > 0;
}

bool is_assignment(const std::string& word) {
  const auto end = word.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_");
  return end != 0 && end != std::string::npos && word[end] == '=';
}

// Takes off the commands that only run the rest of their line.
void unwrap(ShellCall& call) {
  const auto drop = [&] {
    call.words.erase(call.words.begin());
    call.values.erase(call.values.begin());
  };
  const auto is_option = [&] {
    const std::string& word = call.words.front();
    return word.starts_with('-') || is_assignment(word) || std::isdigit(static_cast<unsigned char>(word[0])) != 0;
  };
  while (call.words.size() > 1 && call.values[0]) {
    const std::string name = fs::path(*call.values[0]).filename();
    if (!is_one_of(name, "exec command env timeout nice ionice nohup time stdbuf sudo")) return;
    if (name == "command" && is_one_of(call.values[1], "-v -V")) return;
    if ((name == "env" && is_one_of(call.values[1], "-i - --ignore-environment")) ||
        (name == "sudo" && !is_one_of(call.values[1], "-E --preserve-env"))) {
      call.flow = call.flow.within(Reach::never, fmt::format("{} in line {} of {} takes Slurm's variables from it",
                                                             name, call.line, call.script.string()));
    }
    for (drop(); call.words.size() > 1 && is_option();) drop();
  }
}

// NOLINTBEGIN(misc-no-recursion): bounded by deepest_flow
class ShellFollower {
 public:
  ShellFollower(ShellVariables variables, const ShellVisitor& visitor)
      : variables_(std::move(variables)), visitor_(visitor) {}

  Passage follow_file(const fs::path& file, std::string_view text, const Flow& flow) {
    return follow_in(file, files_.emplace_back(parse_shell(text)), flow);
  }

 private:
  std::string place_of(const ShellCommand& command) const {
    return fmt::format("line {} of {}", command.line, file_.string());
  }

  // A function's body, or a whole file.
  Passage follow_in(const fs::path& file, const ShellCommand& body, const Flow& flow) {
    const fs::path outer = std::exchange(file_, file);
    variables_["BASH_SOURCE"] = file_;
    const Passage passage = follow(body, flow);
    variables_["BASH_SOURCE"] = file_ = outer;
    return caught(passage, Leaving::function);
  }

  Passage follow(const ShellCommand& command, const Flow& flow) {
    if (++commands_ > most_commands || ++depth_ > deepest_flow) throw ShellSyntaxError();
    const Passage passage = follow_form(command, flow);
    --depth_;
    return passage;
  }

  Passage follow_form(const ShellCommand& command, const Flow& flow) {
    Passage passage;
    switch (command.form) {
      case ShellForm::simple:
        return follow_simple(command, flow);
      case ShellForm::branch:
        return follow_branch(command, flow);
      case ShellForm::for_each:
        return follow_for_each(command, flow);
      case ShellForm::choice:
        return follow_choice(command, flow);
      case ShellForm::sequence:
        for (const ShellCommand& part : command.parts)
          passage = one_then(passage, follow(part, flow_after(passage, flow)));
        break;
      case ShellForm::negation:
        passage = follow(command.parts[0], flow);
        if (passage.succeeds) passage.succeeds = !*passage.succeeds;
        break;
      case ShellForm::subshells:
        for (const ShellCommand& part : command.parts) follow(part, flow);
        break;
      case ShellForm::background:
        follow(command.parts[0], flow.within(Reach::never, place_of(command) + " leaves it in the background"));
        break;
      case ShellForm::loop:
        follow(command.parts[0], flow);
        return caught(either_of(follow(command.parts[1], depending_on(command, flow)), {}), Leaving::loop);
      case ShellForm::function:
        functions_[command.words[0]] = {file_, command.parts.data()};
        break;
    }
    return passage;
  }

  Flow depending_on(const ShellCommand& command, const Flow& flow) const {
    return flow.within(Reach::maybe, "it depends on the condition in " + place_of(command));
  }

  Flow ruled_out_by(const ShellCommand& command, const Flow& flow) const {
    return flow.within(Reach::never, "the condition in " + place_of(command) + " rules it out");
  }

  Passage follow_branch(const ShellCommand& command, const Flow& before) {
    const Passage condition = follow(command.parts[0], before);
    const Flow flow = flow_after(condition, before);
    const auto way = [&](bool on_success) {
      const ShellCommand& part = command.parts[on_success ? 1 : 2];
      if (part.parts.empty() && part.words.empty()) return Passage{on_success};
      after_failure_ = !on_success;
      if (!condition.succeeds) return follow(part, depending_on(command, flow));
      return follow(part, *condition.succeeds == on_success ? flow : ruled_out_by(command, flow));
    };
    const Passage success = way(true);
    const Passage failure = way(false);
    if (!condition.succeeds) return one_then(condition, either_of(success, failure));
    return one_then(condition, *condition.succeeds ? success : failure);
  }

  Passage follow_choice(const ShellCommand& command, const Flow& flow) {
    const ShellValue subject = expand_word(command.words[0], variables_);
    const auto matches = [&](const std::string& word) {
      const ShellValue pattern = expand_word(word, variables_);
      return word == "*" || (subject && pattern && fnmatch(pattern->c_str(), subject->c_str(), 0) == 0);
    };
    Passage passage{.leaves = Leaves::with_failure};
    bool matched = false;
    for (const ShellCommand& part : command.parts) {
      const bool matches_now = !matched && std::ranges::any_of(part.words, matches);
      if (!subject) {
        passage = either_of(passage, follow(part, depending_on(command, flow)));
      } else if (matches_now) {
        passage = follow(part, flow);
      } else {
        follow(part, ruled_out_by(command, flow));
      }
      matched = matched || matches_now;
    }
    return matched ? passage : either_of(passage, {});
  }

  Passage follow_for_each(const ShellCommand& command, const Flow& flow) {
    std::vector<ShellValue> values;
    for (const std::string& word : std::span(command.words).subspan(1)) {
      const ShellValue value = expand_word(word, variables_);
      if (!value || value->find_first_of("*?[") == std::string::npos) {
        values.push_back(value);
        continue;
      }
      for (const fs::path& file : visitor_.files_of(*value, flow)) values.emplace_back(file);
    }
    Passage passage;
    for (const ShellValue& value : values) {
      variables_[command.words[0]] = value;
      passage = one_then(passage, caught(follow(command.parts[0], flow_after(passage, flow)), Leaving::loop));
    }
    return passage;
  }

  Passage follow_simple(const ShellCommand& command, const Flow& flow) {
    const bool after_failure = std::exchange(after_failure_, false);
    ShellCall call{.flow = flow, .script = file_, .line = command.line};
    for (const std::string& word : command.words) {
      if (call.words.empty() && (is_assignment(word) || is_one_of(word, "export local readonly declare"))) {
        assign(word, call);
      } else {
        call.words.push_back(word);
        call.values.push_back(expand_word(word, variables_));
      }
    }
    if (call.words.empty()) return {};
    const ShellValue name = call.values[0];
    if (is_one_of(name, ": true false")) return {name != "false"};
    if (is_one_of(name, "test [ [["))
      return {test_result(
          {call.values.begin() + 1, call.values.end() - (name == "test" || call.values.size() == 1 ? 0 : 1)})};
    if (is_one_of(name, "break continue")) return {true, Leaves::surely, Leaving::loop, place_of(command)};
    if (is_one_of(name, "exit return")) {
      // Without a number, it passes on the status of the command before it.
      const bool fails = call.values.size() > 1 ? call.values[1] != "0" : after_failure;
      if (name == "return") return {!fails, Leaves::surely, Leaving::function, place_of(command)};
      return {!fails, fails ? Leaves::with_failure : Leaves::surely, Leaving::script, place_of(command)};
    }
    Passage passage = follow_call(std::move(call));
    if (name != "exec" || command.words.back() == "exec") return passage;
    return {std::nullopt, Leaves::surely, Leaving::script, place_of(command)};
  }

  void assign(const std::string& word, ShellCall call) {
    if (!is_assignment(word)) return;
    const auto equals = word.find('=');
    const ShellValue value = expand_word(word.substr(equals + 1), variables_);
    // What is set on one way only is not known afterwards, but a path is the best guess that there is.
    const bool known = call.flow.reach == Reach::always || (value && value->starts_with('/'));
    if (call.flow.reach != Reach::never || known) variables_[word.substr(0, equals)] = known ? value : std::nullopt;
    if (value) return;
    call.words = {word};
    call.values = {std::nullopt};
    visitor_.on_call(call);
  }

  // A file such as /etc/profile that cannot be read here is no reason to give up on the script.
  Passage take_in(const ShellCall& call) {
    const auto text = visitor_.text_to_source(call);
    if (!text) return {};
    try {
      files_.push_back(parse_shell(*text));
    } catch (const ShellSyntaxError&) {
      return {};
    }
    return follow_in(*call.values[0], files_.back(), call.flow);
  }

  Passage follow_call(ShellCall call) {
    const std::string name = call.values[0].value_or("");
    if (const auto function = functions_.extract(name)) {
      // It is out of the table meanwhile, so that one that calls itself is followed once.
      const auto [file, body] = function.mapped();
      const Passage passage = follow_in(file, *body, call.flow);
      functions_.try_emplace(name, file, body);
      return passage;
    }
    if (is_one_of(name, ". source") && call.words.size() > 1) {
      call.words.erase(call.words.begin());
      call.values.erase(call.values.begin());
      return take_in(call);
    }
    unwrap(call);
    visitor_.on_call(call);
    return {};
  }

  ShellVariables variables_;
  const ShellVisitor& visitor_;
  std::list<ShellCommand> files_;
  std::map<std::string, std::pair<fs::path, const ShellCommand*>> functions_;
  fs::path file_;
  bool after_failure_ = false;
  int commands_ = 0;
  int depth_ = 0;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

void follow_shell(const fs::path& script, std::string_view text, ShellVariables variables, const Flow& flow,
                  const ShellVisitor& visitor) {
  variables["0"] = script;
  ShellFollower(std::move(variables), visitor).follow_file(script, text, flow);
}

}  // namespace sanity::doctor
