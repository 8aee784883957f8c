#include "tools/doctor/shell_syntax.hpp"

#include <algorithm>
#include <array>

namespace sanity::doctor {
namespace {

constexpr int deepest_command = 200;

// NOLINTBEGIN(misc-no-recursion): bounded by deepest_command
class ShellParser {
 public:
  explicit ShellParser(std::string_view script) : tokens_(shell_tokens(script)) {}

  ShellCommand script() {
    ShellCommand whole = sequence(0);
    if (!at_end()) throw ShellSyntaxError();
    return whole;
  }

 private:
  bool at_end() const { return at_ == tokens_.size(); }
  bool sees(std::string_view text) const { return !at_end() && tokens_[at_].text == text; }
  bool sees_word() const { return !at_end() && tokens_[at_].is_word; }
  int line() const { return at_end() ? 0 : tokens_[at_].line; }

  bool takes(std::string_view text) {
    const bool seen = sees(text);
    if (seen) ++at_;
    return seen;
  }

  void expect(std::string_view text) {
    if (!takes(text)) throw ShellSyntaxError();
  }

  std::string word() {
    if (!sees_word()) throw ShellSyntaxError();
    return tokens_[at_++].text;
  }

  void skip_line_ends() {
    while (sees(";")) ++at_;
  }

  static ShellCommand made_of(ShellForm form, int first_line, std::same_as<ShellCommand> auto... parts) {
    ShellCommand command{form, first_line};
    (command.parts.push_back(std::move(parts)), ...);
    return command;
  }

  bool ends_sequence() const {
    constexpr auto ends =
        std::to_array<std::string_view>({"then", "elif", "else", "fi", "do", "done", "esac", "}", ")", ";;"});
    return at_end() || std::ranges::count(ends, tokens_[at_].text) > 0;
  }

  ShellCommand sequence(int depth) {
    ShellCommand all{ShellForm::sequence, line()};
    for (skip_line_ends(); !ends_sequence(); skip_line_ends()) {
      const int first = line();
      ShellCommand one = and_or(depth);
      all.parts.push_back(takes("&") ? made_of(ShellForm::background, first, std::move(one)) : std::move(one));
    }
    return all;
  }

  ShellCommand enclosed(std::string_view closing, int depth) {
    ShellCommand inside = sequence(depth);
    expect(closing);
    return inside;
  }

  ShellCommand and_or(int depth) {
    const int first = line();
    ShellCommand left = pipeline(depth);
    while (sees("&&") || sees("||")) {
      const bool on_success = tokens_[at_++].text == "&&";
      skip_line_ends();
      ShellCommand right = pipeline(++depth);
      left = made_of(ShellForm::branch, first, std::move(left), ShellCommand(), ShellCommand());
      left.parts[on_success ? 1 : 2] = std::move(right);
    }
    return left;
  }

  ShellCommand pipeline(int depth) {
    if (depth > deepest_command) throw ShellSyntaxError();
    const int first = line();
    if (takes("!")) return made_of(ShellForm::negation, first, pipeline(depth + 1));
    ShellCommand all = made_of(ShellForm::subshells, first, command(depth + 1));
    while (takes("|")) {
      skip_line_ends();
      all.parts.push_back(command(depth + 1));
    }
    return all.parts.size() == 1 ? std::move(all.parts.front()) : std::move(all);
  }

  ShellCommand command(int depth) {
    const int first = line();
    if (takes("{")) return enclosed("}", depth);
    if (takes("(")) return made_of(ShellForm::subshells, first, enclosed(")", depth));
    if (takes("if")) return conditional(depth);
    if (takes("case")) return choice(depth);
    if (takes("for")) return for_each(depth);
    if (takes("while") || takes("until")) {
      ShellCommand condition = enclosed("do", depth);
      return made_of(ShellForm::loop, first, std::move(condition), enclosed("done", depth));
    }
    ShellCommand simple{ShellForm::simple, first};
    const bool is_function = takes("function");
    // A redirection alone leaves no word.
    if (!sees_word() && !at_end() && !sees(";") && !sees("||") && !sees("&&")) throw ShellSyntaxError();
    if (sees("[[")) {
      while (!at_end() && !sees("]]")) simple.words.push_back(tokens_[at_++].text);
    }
    while (sees_word() && (!is_function || simple.words.empty())) simple.words.push_back(word());
    if (takes("(")) {
      expect(")");
    } else if (!is_function) {
      return simple;
    }
    if (simple.words.size() != 1) throw ShellSyntaxError();
    skip_line_ends();
    simple.form = ShellForm::function;
    simple.parts.push_back(pipeline(depth));
    return simple;
  }

  ShellCommand conditional(int depth) {
    const int first = line();
    ShellCommand condition = enclosed("then", depth);
    ShellCommand branch = made_of(ShellForm::branch, first, std::move(condition), sequence(depth));
    if (takes("elif")) {
      branch.parts.push_back(conditional(depth + 1));
    } else {
      takes("else");
      branch.parts.push_back(enclosed("fi", depth));
    }
    return branch;
  }

  ShellCommand for_each(int depth) {
    ShellCommand loop{ShellForm::for_each, line(), {word()}};
    if (!takes("in")) loop.words.emplace_back("$@");
    while (sees_word() && !sees("do")) loop.words.push_back(word());
    skip_line_ends();
    expect("do");
    loop.parts.push_back(enclosed("done", depth));
    return loop;
  }

  ShellCommand choice(int depth) {
    ShellCommand all{ShellForm::choice, line(), {word()}};
    skip_line_ends();
    expect("in");
    for (skip_line_ends(); !takes("esac"); skip_line_ends()) {
      takes("(");
      Lines patterns = {word()};
      while (takes("|")) patterns.push_back(word());
      expect(")");
      all.parts.push_back(sequence(depth));
      all.parts.back().words = patterns;
      takes(";;");
    }
    return all;
  }

  std::vector<ShellToken> tokens_;
  std::size_t at_ = 0;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

ShellCommand parse_shell(std::string_view script) {
  return ShellParser(script).script();
}

}  // namespace sanity::doctor
