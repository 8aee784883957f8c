// Seeded mutations of all that the daemon and the verdict parse. CI runs these under the sanitizers too.
// SANITY_FUZZ_ROUNDS asks for a longer run.
#include <sys/socket.h>

#include "base/spawn.hpp"
#include "core/judge/kernel_log/oom.hpp"
#include "core/policy/restart_log.hpp"
#include "daemon/heartbeat.hpp"
#include "daemon/link/caller.hpp"
#include "daemon/link/listener.hpp"
#include "daemon/task.hpp"
#include "probes/transport/socket.hpp"
#include "tests/daemon/with_key.hpp"
#include "tests/support/chance.hpp"

namespace sanity::daemon {
namespace {

class Fuzz : public WithKey {
 protected:
  std::string mutated(const std::string& sample) {
    std::string text = sample;
    for (auto changes = 1 + chance.bits() % 4; changes > 0 || text == sample; changes -= changes > 0 ? 1 : 0) {
      const std::size_t at = chance.bits() % (text.size() + 1);
      const std::size_t length = chance.bits() % 12;
      const std::array<std::function<void()>, 5> mutations = {
          [&] { text.replace(at, 1, 1, static_cast<char>(chance.bits())); },
          [&] { text.erase(at, length); },
          [&] { text.resize(at); },
          [&] { text.insert(at, sample.substr(chance.bits() % sample.size(), length)); },
          [&] { text.insert(at, 3 * length, "9 \n[],-\xff"[chance.bits() % 8]); },
      };
      mutations.at(chance.bits() % mutations.size())();
    }
    return text;
  }

  Chance chance{18};
  std::int64_t rounds = variable("SANITY_FUZZ_ROUNDS").empty() ? 2000 : std::stoll(variable("SANITY_FUZZ_ROUNDS"));
};

TEST_F(Fuzz, NoChangedCredentialOrPacketIsAccepted) {
  const Credential credential = callers->issue();
  const std::string sealed = Seal(End::caller, credential.secret, {}, "n1").close({PacketKind::start, "describe"});
  Seal seal(End::daemon, credential.secret, {}, "n1");
  for (std::int64_t round = 0; round < rounds; ++round) {
    ASSERT_FALSE(daemons->accept(mutated(credential.text)));
    ASSERT_FALSE(seal.open(mutated(sealed)));
  }
  EXPECT_TRUE(daemons->accept(credential.text));
  EXPECT_TRUE(seal.open(sealed));
}

TEST_F(Fuzz, NoTextStartsAnythingButAnAgent) {
  for (std::int64_t round = 0; round < rounds; ++round) {
    try {
      ASSERT_THAT(join(parse_task(mutated("stage agent postmortem 4711 0")), " "),
                  testing::MatchesRegex("stage agent (confirm|retest|postmortem) [0-9]+ [0-9]+"));
    } catch (const InputError&) {
      continue;
    }
  }
}

TEST_F(Fuzz, WhatIsReadOfAnyTextCanBeWrittenAndReadAgain) {
  const std::string oom =
      "oom-kill:constraint=CONSTRAINT_MEMCG,cpuset=a,task_memcg=/slurm/job_7/step_0,task=a,pid=8,uid=5";
  for (std::int64_t round = 0; round < rounds; ++round) {
    const Pong pong = decode_pong(mutated("0a1b-2c\n7 4711 4294967295 "));
    ASSERT_EQ(decode_pong(encode(pong)), pong);
    const RestartLog log = parse_restart_log(mutated("paid [sanity-verdict#3 hardware n2: gemm wrong]"));
    if (log.verdict.cause != JobCause::none && log.site_text.find('[') == std::string::npos) {
      ASSERT_EQ(parse_restart_log(format_restart_log(log)).verdict.cause, log.verdict.cause);
    }
    const std::string message = mutated(oom);
    ASSERT_TRUE(!parse_oom_kill(message) || message.starts_with("oom-kill:constraint=CONSTRAINT_MEMCG,"));
  }
}

TEST_F(Fuzz, NoBytesOnTheWireGetPastTheHandshakeOrKeepRootOut) {
  using namespace std::string_literals;
  Listener listener(*daemons, {.endpoint = "127.0.0.1:*",
                               .serves = [](const std::string&) { return true; },
                               .from_one = {1'000'000, 1ms},
                               .from_all = {1'000'000, 1ms}});
  const std::string endpoint = listener.endpoint().substr(6);
  // ZMTP's greeting, a HELLO with a name and a password, an INITIATE, and a message.
  const std::string greeting = "\xff\0\0\0\0\0\0\0\x01\x7f\x03\x01PLAIN"s + std::string(47, '\0');
  const std::string rest = "\x04\x0c\x05HELLO\x02n1\x02pw\x04\x1f\x08INITIATE\x0bSocket-Type\0\0\0\x06ROUTER\0\x02hi"s;
  for (std::int64_t round = 0; round < rounds / 10; ++round) {
    const Descriptor connection = probes::dial(endpoint);
    const std::string bytes = round % 2 == 0 ? mutated(greeting + rest) : greeting + mutated(rest);
    await_input({connection.get()}, 100ms);
    send(connection.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    auto inputs = listener.inputs();
    zmq::poll(inputs, 1ms);
    ASSERT_TRUE(listener.receive().empty());
  }
  EXPECT_FALSE(listener.knows("1"));
  Caller root(*callers);
  root.dial("n1", endpoint);
  for (const auto limit = Clock::now() + 1min; !root.is_open("n1") && Clock::now() < limit; root.receive())
    listener.receive();
  EXPECT_TRUE(root.is_open("n1"));
}

}  // namespace
}  // namespace sanity::daemon
