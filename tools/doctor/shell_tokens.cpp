#include "tools/doctor/shell_tokens.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace sanity::doctor {
namespace {

constexpr int deepest_quotation = 100;

// NOLINTNEXTLINE(misc-no-recursion): bounded by deepest_quotation
std::size_t skip_unit(std::string_view text, std::size_t at, bool in_quotes, int depth) {
  if (depth > deepest_quotation) throw ShellSyntaxError();
  const std::string_view rest = text.substr(at);
  if (rest.starts_with('\\')) return std::min(at + 2, text.size());
  char closing = 0;
  if (rest.starts_with("$(") || (rest.starts_with('(') && !in_quotes)) closing = ')';
  if (rest.starts_with("${")) closing = '}';
  if (rest.starts_with('`') || rest.starts_with('"') || (rest.starts_with('\'') && !in_quotes)) closing = rest[0];
  if (closing == 0) return at + 1;

  const bool quotes = closing == '"' || closing == '`' || (closing == '}' && in_quotes);
  for (at += rest.starts_with('$') ? 2 : 1; at < text.size();) {
    if (text[at] == closing) return at + 1;
    at = closing == '\'' ? at + 1 : skip_unit(text, at, quotes, depth + 1);
  }
  throw ShellSyntaxError();
}

class Tokenizer {
 public:
  explicit Tokenizer(std::string_view script) : text_(script) {}

  std::vector<ShellToken> read() {
    while (at_ < text_.size()) {
      if (next_is(" ") || next_is("\t") || next_is("\\\n")) {
        move_to(end_of_shell_unit(text_, at_));
      } else if (next_is("#")) {
        move_to(end_of_line());
      } else if (next_is("\n")) {
        end_line();
      } else if (next_is("&>") || next_is(">") || next_is("<")) {
        skip_redirection();
      } else if (!read_operator()) {
        read_word();
      }
    }
    return std::move(tokens_);
  }

 private:
  bool next_is(std::string_view start) const { return text_.substr(at_).starts_with(start); }
  std::size_t end_of_line() const { return std::min(text_.find('\n', at_), text_.size()); }

  std::string_view move_to(std::size_t place) {
    const std::string_view passed = text_.substr(at_, place - at_);
    line_ += static_cast<int>(std::ranges::count(passed, '\n'));
    at_ += passed.size();
    return passed;
  }

  void end_line() {
    tokens_.push_back({";", false, line_});
    move_to(at_ + 1);
    for (const std::string& last_line : here_documents_) {
      for (bool ended = false; !ended && at_ < text_.size();) ended = trim(move_to(end_of_line() + 1)) == last_line;
    }
    here_documents_.clear();
  }

  bool read_operator() {
    if (next_is("((")) return false;
    constexpr auto operators = std::to_array<std::string_view>({";;", "&&", "||", "|&", ";", "&", "|", "(", ")"});
    const auto* found = std::ranges::find_if(operators, [&](std::string_view one) { return next_is(one); });
    if (found == operators.end()) return false;
    tokens_.push_back({std::string(*found == "|&" ? "|" : *found), false, line_});
    move_to(at_ + found->size());
    return true;
  }

  std::string take_word() {
    std::string word;
    while (at_ < text_.size()) {
      // As in ((n += 1)), <(command) and array=(a b).
      const bool brackets = next_is("(") && (word.empty() || word.ends_with('='));
      if (!brackets && std::string_view(" \t\n;&|()<>").find(text_[at_]) != std::string_view::npos) break;
      if (const auto unit = move_to(end_of_shell_unit(text_, at_)); unit != "\\\n") word += unit;
    }
    return word;
  }

  void read_word() {
    const int line = line_;
    std::string word = take_word();
    const bool descriptor = (next_is(">") || next_is("<")) && word.find_first_not_of("0123456789") == std::string::npos;
    if (!descriptor) tokens_.push_back({std::move(word), true, line});
  }

  void skip_redirection() {
    const auto sign = move_to(text_.find_first_not_of("<>&|-", at_));
    if (sign.ends_with("&-")) return;
    move_to(text_.find_first_not_of(" \t", at_));
    if (next_is("<(") || next_is(">(")) move_to(at_ + 1);
    std::string target = take_word();
    std::erase_if(target, [](char letter) { return letter == '\'' || letter == '"' || letter == '\\'; });
    if (sign == "<<" || sign == "<<-") here_documents_.push_back(target);
  }

  std::string_view text_;
  std::size_t at_ = 0;
  int line_ = 1;
  Lines here_documents_;  // the last line of each that begins after this line
  std::vector<ShellToken> tokens_;
};

}  // namespace

std::size_t end_of_shell_unit(std::string_view text, std::size_t at, bool in_quotes) {
  return skip_unit(text, at, in_quotes, 0);
}

std::vector<ShellToken> shell_tokens(std::string_view script) {
  return Tokenizer(script).read();
}

}  // namespace sanity::doctor
