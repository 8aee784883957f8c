#include "daemon/link/caller.hpp"
#include "daemon/link/listener.hpp"
#include "daemon/link/router.hpp"
#include "daemon/task.hpp"
#include "tests/daemon/with_key.hpp"

namespace sanity::daemon {
namespace {

using KeyFile = WithKey;

TEST_F(KeyFile, ACredentialServesOnceAndGivesBothEndsTheSecret) {
  const Credential credential = callers->issue();
  EXPECT_EQ(daemons->accept(credential.text), credential.secret);
  EXPECT_FALSE(daemons->accept(credential.text));
  EXPECT_EQ(credential.text.find(as_text(credential.secret)), std::string::npos);
}

TEST_F(KeyFile, ACredentialOfAnotherKeyOrAnotherTimeIsRefused) {
  EXPECT_FALSE(daemons->accept(with_key(std::string(32, 'x'))->issue().text));
  for (const int seconds : {301, -301}) {
    const Credential credential = callers->issue();
    time += seconds;
    EXPECT_FALSE(daemons->accept(credential.text));
  }
}

TEST_F(KeyFile, ThatOthersCanReadOrThatIsShortIsRefused) {
  EXPECT_THROW(with_key(std::string(32, 'k'), fs::perms::owner_read | fs::perms::group_read), InputError);
  EXPECT_THROW(with_key("password"), InputError);
}

TEST(Seal, OpensNothingThatIsReplayedReorderedReflectedOrMeantForAnother) {
  const Secret secret = random_secret();
  const Secret challenge = random_secret();
  Seal caller(End::caller, secret, challenge, "n1");
  Seal daemon(End::daemon, secret, challenge, "n1");
  const Packet packet{PacketKind::start, "describe"};
  const std::string first = caller.close(packet);
  const std::string second = caller.close(packet);
  EXPECT_EQ(first.find("describe"), std::string::npos);
  EXPECT_FALSE(daemon.open(second));
  EXPECT_FALSE(caller.open(first));
  EXPECT_FALSE(Seal(End::daemon, secret, random_secret(), "n1").open(first));
  EXPECT_FALSE(Seal(End::daemon, secret, challenge, "n2").open(first));
  EXPECT_EQ(daemon.open(first), packet);
  EXPECT_FALSE(daemon.open(first));
  EXPECT_EQ(daemon.open(second), packet);
}

TEST(Task, IsOneOfRootsAgentsOrNothing) {
  EXPECT_EQ(parse_task("stage agent confirm 7 0"), (Arguments{"stage", "agent", "confirm", "7", "0"}));
  for (const char* text : {"", "sh", "../../bin/sh agent confirm 7 0", "stage prolog", "stage agent gate 7 0",
                           "stage agent confirm -1 0", "describe more"})
    EXPECT_THROW(parse_task(text), InputError) << text;
}

// A real listener on loopback.
class Connection : public WithKey {
 protected:
  // Lets both ends work until the caller has an answer. The limit is reached only by a test that fails.
  std::vector<Answer> await_answers(Caller& caller) {
    for (const auto limit = Clock::now() + 1min; Clock::now() < limit;) {
      auto inputs = listener.inputs();
      inputs.push_back(caller.input());
      zmq::poll(inputs, 20ms);
      for (const Received& one : listener.receive()) {
        received.push_back(one.packet);
        listener.send(one.connection, {PacketKind::output, one.packet.text});
      }
      if (auto answers = caller.receive(); !answers.empty()) return answers;
    }
    return {};
  }

  void dial(Caller& caller, const std::string& node = "n1") { caller.dial(node, listener.endpoint().substr(6)); }

  // Returns once the listener has been asked about so many credentials.
  void await_handshakes(int count) {
    for (const auto limit = Clock::now() + 1min; asked < count && Clock::now() < limit;) {
      auto inputs = listener.inputs();
      zmq::poll(inputs, 20ms);
      for (const Received& one : listener.receive()) received.push_back(one.packet);
    }
    ASSERT_GE(asked, count);
  }

  int asked = 0;
  Listener listener{*daemons, {.endpoint = "127.0.0.1:*", .serves = [this](const std::string& node) {
                                 return ++asked, node == "n1";
                               }}};
  Caller root{*callers};
  std::vector<Packet> received;
};

TEST_F(Connection, CarriesTheLargestPacketBothWays) {
  dial(root);
  EXPECT_FALSE(root.send("n1", {PacketKind::ping}));
  EXPECT_EQ(await_answers(root).at(0).packet.kind, PacketKind::welcome);
  const std::string text(max_packet_text_bytes, 'x');
  ASSERT_TRUE(root.send("n1", {PacketKind::input, text}));
  EXPECT_EQ(await_answers(root).at(0).packet, (Packet{PacketKind::output, text}));
}

TEST_F(Connection, IsNotOpenedWithAnotherKeyOrForAnotherNode) {
  const auto others = with_key(std::string(32, 'x'));
  Caller stranger(*others);
  Caller astray(*callers);
  dial(stranger);
  dial(astray, "n2");
  await_handshakes(2);
  dial(root);
  await_answers(root);
  ASSERT_TRUE(root.send("n1", {PacketKind::ping}));
  await_answers(root);
  EXPECT_TRUE(stranger.receive().empty() && astray.receive().empty());
  EXPECT_FALSE(stranger.is_open("n1") || astray.is_open("n2"));
  EXPECT_EQ(received.size(), 1U);
}

TEST_F(Connection, OfOneWhoHasOnlyOverheardACredentialCarriesNothing) {
  zmq::context_t context;
  zmq::socket_t eavesdropper(context, zmq::socket_type::dealer);
  eavesdropper.set(zmq::sockopt::linger, 0);
  eavesdropper.set(zmq::sockopt::plain_username, "n1");
  eavesdropper.set(zmq::sockopt::plain_password, callers->issue().text);
  eavesdropper.connect(listener.endpoint());
  eavesdropper.send(zmq::str_buffer(""));
  eavesdropper.send(zmq::buffer(Seal(End::caller, {}, {}, "n1").close({PacketKind::start, "describe"})));
  await_handshakes(1);
  for (const auto limit = Clock::now() + 10s; listener.knows("1") && Clock::now() < limit;)
    EXPECT_TRUE(listener.receive().empty());
  EXPECT_FALSE(listener.knows("1"));
}

TEST(RateLimit, AllowsItsBurstAndThenOneInEachPeriod) {
  RateLimit limit(3, 1s);
  int allowed = 0;
  for (Clock::time_point now{1h}; now < Clock::time_point(1h + 10s); now += 10ms) allowed += limit.allows(now) ? 1 : 0;
  EXPECT_EQ(allowed, 12);
}

}  // namespace
}  // namespace sanity::daemon
