#include "tools/notify/streaks.hpp"

#include <limits>
#include <map>
#include <sstream>

#include <fmt/format.h>

#include "base/file_lock.hpp"
#include "base/files.hpp"
#include "store/folders.hpp"

namespace sanity::notify {
namespace {

constexpr const char* all_checks = "every-check";

struct Streak {
  int inconclusive = 0;
  bool told = false;
};

// By check, since a sweep that passes the passive checks says nothing of a gemm that never starts.
struct Streaks {
  std::string last_record;
  std::map<std::string, Streak> by_check;
};

Streaks read_streaks(const fs::path& file) {
  Streaks streaks;
  std::istringstream text(read_if_there(file).value_or(""));
  text >> streaks.last_record;
  std::string check;
  for (Streak streak; text >> check >> streak.inconclusive >> streak.told;) {
    streaks.by_check[check] = streak;
    // Release 0.1.0 wrote one number more.
    text.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  return streaks;
}

void write_streaks(const fs::path& file, const Streaks& streaks) {
  std::string text = streaks.last_record;
  for (const auto& [check, streak] : streaks.by_check) {
    text += fmt::format("\n{} {} {:d}", check, streak.inconclusive, streak.told);
  }
  replace_file(file, text);
}

// The worst finding of each check that ran on the record's node.
std::map<std::string, Finding> worst_by_check(const Record& record) {
  std::map<std::string, Finding> worst;
  for (const Finding& finding : record.findings) {
    const bool here = finding.node == record.node || (finding.node.empty() && !spans_job(record.stage));
    if (!here || finding.by_user || finding.verdict == Verdict::skipped) continue;
    Finding& kept = worst.try_emplace(finding.check.empty() ? all_checks : finding.check, finding).first->second;
    if (finding.verdict > kept.verdict) kept = finding;
  }
  if (!worst.empty()) worst.try_emplace(all_checks, Finding{.verdict = Verdict::pass});
  return worst;
}

}  // namespace

std::string identity_of(const Record& record) {
  return fmt::format("{}.{}.{}.{}.{}", record.job, record.restart, name_of(record.stage), record.node, record.time);
}

std::string follow_streaks(const fs::path& state_dir, const Record& record, int inconclusive_in_a_row) {
  store::require_guarded(state_dir);
  const FileLock lock(state_dir / "streaks.lock", std::chrono::seconds(60));
  if (!lock.held()) throw std::system_error(EBUSY, std::generic_category(), "cannot lock " + state_dir.string());
  Streaks streaks = read_streaks(state_dir / "streaks");
  if (std::exchange(streaks.last_record, identity_of(record)) == identity_of(record)) return {};

  std::vector<std::string> too_long;
  for (const auto& [check, finding] : worst_by_check(record)) {
    Streak& streak = streaks.by_check[check];
    if (finding.verdict != Verdict::inconclusive) {
      streak = {};
    } else if (++streak.inconclusive >= inconclusive_in_a_row && !std::exchange(streak.told, true)) {
      too_long.push_back(fmt::format("{} was inconclusive {} times in a row: {}", check, streak.inconclusive,
                                     printable(finding.summary(), 200)));
    }
  }
  write_streaks(state_dir / "streaks", streaks);
  return join(too_long, "; ");
}

}  // namespace sanity::notify
