#include "tools/doctor/hook_trace.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "base/files.hpp"
#include "base/subprocess.hpp"
#include "tests/support/scratch.hpp"

namespace sanity::doctor {
namespace {

// In a text, @ is the folder, and OURS our prolog.
class SiteFolder {
 public:
  SiteFolder() {
    // Like the real one, it needs Slurm's variables and its own path.
    program("libexec/sanity-check/prolog",
            "#!/bin/sh\n[ -z \"$SLURM_JOB_ID\" ] || [ \"$(readlink -f \"$0\")\" != OURS ] || : >@/ran\n");
  }

  fs::path path(const std::string& name) const { return fs::canonical(scratch_.path()) / name; }
  fs::path ours() const { return path("libexec/sanity-check/prolog"); }

  fs::path program(const std::string& name, std::string text) const {
    for (const auto& [mark, value] : {std::pair<std::string, std::string>("OURS", ours()), {"@/", path("")}}) {
      for (auto at = text.find(mark); at != std::string::npos; at = text.find(mark, at + value.size()))
        text.replace(at, mark.size(), value);
    }
    fs::permissions(scratch_.write(name, text), fs::perms::owner_all);
    return path(name);
  }

  void link(const std::string& name) const {
    fs::create_directories(path(name).parent_path());
    fs::create_symlink(ours(), path(name));
  }

  HookTrace trace(const std::string& name) const { return trace_hook({path(name)}, ours()); }

  Reach reach(const std::string& name) const {
    Reach best = Reach::never;
    for (const HookCall& call : trace(name).calls) {
      if (call.target == HookTarget::ours) best = std::min(best, call.flow.reach);
    }
    return best;
  }

  bool really_runs(const std::string& name) const {
    Subprocess({{path(name)}, {{"SLURM_JOB_ID", "7"}, {"SLURM_SCRIPT_CONTEXT", "prolog_slurmd"}}}, 60s).finish();
    return fs::exists(path("ran"));
  }

 private:
  Scratch scratch_;
};

// Where doctor is sure, bash itself must agree.
void expect_reach(Reach expected, const Lines& scripts) {
  for (const std::string& script : scripts) {
    SCOPED_TRACE(script);
    const SiteFolder site;
    site.link("linked.d/50-checks");
    site.link("dotted.d/checks.sh");
    site.program("called.d/10-checks", "#!/bin/sh\nexec OURS\n");
    fs::permissions(site.program("closed.d/10-checks", "#!/bin/sh\nexec OURS\n"), fs::perms::owner_read);
    site.program("ends", "exit 0\n");
    site.program("returns", "checks() { OURS; }\nreturn 0\n");
    site.program("prolog.sh", "#!/bin/bash\n" + script + "\n");
    EXPECT_EQ(site.reach("prolog.sh"), expected);
    if (expected != Reach::maybe) {
      EXPECT_EQ(site.really_runs("prolog.sh"), expected == Reach::always);
    }
  }
}

TEST(HookTrace, FindsACallThatIsAlwaysReached) {
  expect_reach(Reach::always,
               {"OURS || exit\nexit 0",
                "exec OURS",
                "date >/dev/null 2>&1; \"OURS\" # exit 0",
                "timeout -k 5 300 OURS",
                "true \\\n  && OURS",
                "ls / >/dev/null || exit\nOURS",
                "ls / || { echo no; exit 1; }\nOURS",
                "if ! ls /; then exit 1; fi\nOURS",
                "(exit 0)\nOURS",
                "echo | exit 0\nOURS",
                "exec >/dev/null 2>&1\nOURS",
                "cat <<'END'\nexit 0\nit's\nEND\nOURS",
                "echo 'exit 0' \"\nexit 0\n\"\nOURS",
                "done_() { exit 0; }\nOURS",
                "function run {\n  OURS\n}\nrun",
                "early() { return 0; }\nearly\nOURS",
                "[ -x OURS ] && OURS",
                "if [[ -x OURS ]]; then OURS; fi",
                "[ -x OURS ] || exit 0\nOURS",
                "if OURS; then :; fi",
                "P=@/libexec\n${P}/sanity-check/prolog",
                "export P=${Q:-OURS}; \"$P\"",
                R"sh("$(dirname "$0")/libexec/sanity-check/prolog")sh",
                "${0%/*}/libexec/sanity-check/prolog",
                "a=(1 2); ((n = 1 << 2)); for ((i = 0; i < 2; i++)); do :; done; OURS",
                "while read -r a; do break; done < <(echo ')')\nOURS",
                "case $SLURM_SCRIPT_CONTEXT in\n epilog*) exit 0 ;;\n (prolog_slurmd | x) OURS ;;\nesac",
                "if [ \"$SLURM_SCRIPT_CONTEXT\" = epilog_slurmd ]; then exit 0; elif true; then OURS; fi",
                "run-parts @/linked.d",
                "D=@/called.d\n/bin/run-parts --exit-on-error --report \"$D\"",
                "run-parts --regex '.*\\.sh$' @/dotted.d",
                R"(for f in @/dotted.d/*.sh; do [ -x "$f" ] || continue; "$f"; done)",
                "@/ends\nOURS",
                "sh @/closed.d/10-checks",
                ". @/returns\nchecks",
                "OURS 2>&1 | cat"});
}

TEST(HookTrace, KnowsACallThatIsNeverReached) {
  expect_reach(Reach::never, {"exit 0\nOURS || exit",
                              "exit\nOURS",
                              "true; exit 0; OURS",
                              "exit 1\nOURS",
                              "exec true\nOURS",
                              "{ exit 0; }\nOURS",
                              "# OURS",
                              "echo OURS",
                              ": <<END\nOURS\nEND",
                              "run() { OURS; }",
                              "finish() { exit 0; }\nfinish\nOURS",
                              "run() { return; OURS; }\nrun",
                              "if ls /; then exit 0; else exit 1; fi\nOURS",
                              "ls / && exit 0 || exit 1\nOURS",
                              "if ls /; then exit 0; OURS; fi",
                              "if false; then OURS; fi",
                              "[ -f @/ends ] && exit 0\nOURS",
                              "case $SLURM_JOB_ID in 1) exit 0 ;; *) exit ;; esac\nOURS",
                              "case $SLURM_SCRIPT_CONTEXT in epilog*) OURS ;; esac",
                              "source @/ends\nOURS",
                              ". OURS",
                              "env -i OURS",
                              "run-parts @/dotted.d",
                              "run-parts @/closed.d",
                              "exit 0\nrun-parts @/linked.d",
                              "@/closed.d/10-checks",
                              "for f in @/linked.d/*.sh; do $f; done"});
}

TEST(HookTrace, SaysWhereItCannotBeSure) {
  expect_reach(Reach::maybe,
               {"[ -z \"$SLURM_JOB_GPUS\" ] && exit 0\nOURS", "if [ \"$SLURM_JOB_USER\" != root ]; then OURS; fi",
                "[ -e @/absent ] && exit\nOURS", "nvidia-smi || exit 0\nOURS", "flock /tmp/lock OURS",
                "case $SLURM_JOB_PARTITION in debug) exit 0 ;; esac\nOURS", "said=$(OURS 2>&1)",
                "$ELSEWHERE/libexec/sanity-check/prolog", "if then fi fi\nOURS"});
}

TEST(HookTrace, AJobDoesNotWaitForWhatIsInTheBackground) {
  const SiteFolder site;
  site.program("prolog.sh", "#!/bin/sh\nOURS &\n");
  EXPECT_EQ(site.reach("prolog.sh"), Reach::never);
}

TEST(HookTrace, NamesTheLineThatEndsTheScript) {
  const SiteFolder site;
  const std::string script = site.program("prolog.sh", "#!/bin/sh\ncat <<E\n\nE\n\nexit 0\nOURS\n");
  EXPECT_EQ(site.trace("prolog.sh").calls.at(0).flow.why, "line 6 of " + script + " leaves before it");
}

TEST(HookTrace, FollowsPatternsLinksAndScripts) {
  const SiteFolder site;
  site.program("d/a", "#!/bin/sh\nOURS || exit\n");
  site.program("d/b", "#!/bin/sh\n# OURS\n");
  site.link("d/c");
  fs::copy_file(site.ours(), site.path("d/d"));
  const auto calls = site.trace("d/*").calls;
  ASSERT_EQ(calls.size(), 3);
  EXPECT_EQ(calls[0].script, site.path("d/a"));
  EXPECT_EQ(calls[1].named, site.path("d/c"));
  EXPECT_EQ(calls[2].target, HookTarget::copy);
}

TEST(HookTrace, OffersALinkThatThePatternMatches) {
  const SiteFolder site;
  site.program("d/10-site.sh", "#!/bin/sh\n");
  EXPECT_EQ(site.trace("d/*").free_link, site.path("d/sanity-check"));
  EXPECT_EQ(site.trace("d/[0-9]?-*.sh").free_link, site.path("d/55-sanity-check.sh"));
  EXPECT_EQ(site.trace("*/10-site.sh").free_link, "");
}

TEST(HookTrace, TellsWhatThisHostLacksFromWhatDoesNotRunOurs) {
  const SiteFolder site;
  site.program("prolog.sh", "#!/bin/sh\n/usr/bin/no-such-tool\nrun-parts @/parts\n@/site/more\n");
  EXPECT_THAT(site.trace("prolog.sh").unseen, testing::ElementsAre(site.path("parts"), site.path("site/more")));
  EXPECT_THAT(site.trace("d/*").absent, testing::ElementsAre(site.path("d/*")));
}

TEST(HookTrace, OffersNoLineForWhatIsNoShellScript) {
  const SiteFolder site;
  site.program("python", "#!/usr/bin/env python3\n");
  site.program("shell", "#!/usr/bin/env bash\n");
  EXPECT_EQ(site.trace("python").own_script, "");
  EXPECT_EQ(site.trace("shell").own_script, site.path("shell"));
}

TEST(HookTrace, EndsOnAnyScript) {
  const SiteFolder site;
  std::string doubling = "f0() { :; }\n";
  for (int level = 1; level < 60; ++level) doubling += fmt::format("f{0}() {{ f{1}; f{1}; }}\n", level, level - 1);
  const std::string whole =
      "f() { case $1 in (a|b) x=\"$(g '`')\" <<-E 2>&- ;; esac; }\nE\n[[ a ]] || for a do ${b:-c} & done";
  Lines scripts = {". @/s",
                   "@/s; @/s",
                   "f() { f; }; f",
                   doubling + "f59",
                   std::string(100'000, '('),
                   std::string(100'000, '"') + "\"",
                   join(Lines(50'000, "a"), " && "),
                   join(Lines(50'000, "{"), " "),
                   join(Lines(50'000, "$("), "")};
  for (std::size_t length = 0; length < whole.size(); ++length) scripts.push_back(whole.substr(0, length));
  for (const std::string& script : scripts) {
    site.program("s", "#!/bin/sh\n" + script);
    EXPECT_THAT(site.trace("s").calls, testing::IsEmpty());
  }
}

}  // namespace
}  // namespace sanity::doctor
