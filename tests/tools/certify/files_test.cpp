#include <gmock/gmock.h>

#include "base/files.hpp"
#include "tests/support/refusal.hpp"
#include "tests/tools/certify/synthetic.hpp"
#include "tools/certify/certificate.hpp"
#include "tools/certify/comparison.hpp"
#include "tools/certify/rack_map.hpp"

namespace sanity::certify {
namespace {

using testing::HasSubstr;

TEST(RackMap, ItIsReadAsSpreadsheetsAndPeopleWriteIt) {
  for (const char* text :
       {"\xEF\xBB\xBFNode,Rack,Position,Inlet\r\n\"n[1,3]\",Row A,U12,21.5\r\n,,,\r\n",
        "# cold aisle\n\n n[1,3] , Row A , 12 , 21.5\nelsewhere,b", "n1,n3;Row A;u12;21.5\n", "n[1,3]\tRow A\t12\t21.5",
        "N3;Row A;12;21,5 °C\rn1;b\r", "n3 \"Row A\" 12 21.5 # by the door",
        "Hall 2\nRack,Notes,Inlet (°C),Rack unit,Host\nRow A,\"new; loud\",21.5,12,n3\n"}) {
    std::map<std::string, NodeEvidence> nodes{{"n2", {}}, {"n3", {}}};
    EXPECT_EQ(apply_rack_map(text, nodes), Names{"n2"}) << text;
    EXPECT_EQ(nodes["n3"].place.rack, "Row A") << text;
    EXPECT_EQ(nodes["n3"].place.position, 12);
    EXPECT_EQ(nodes["n3"].inlet_celsius, 21.5);
    EXPECT_EQ(nodes["n2"].place.rack, "");
  }
}

TEST(RackMap, ANumberSignInANameIsNoComment) {
  std::map<std::string, NodeEvidence> nodes{{"n1", {}}};
  apply_rack_map("n1,Rack #3,7", nodes);
  EXPECT_EQ(nodes["n1"].place.rack, "Rack #3");
}

TEST(RackMap, WhatIsPastALimitIsRefusedAndAHundredThousandNodesAreNot) {
  std::map<std::string, NodeEvidence> nodes = {{"n100000", {}}};
  const auto answer = [&](const std::string& text) { return refusal([&] { apply_rack_map(text, nodes); }); };
  EXPECT_THAT(refusal([] { read_rack_map("/dev/zero"); }), HasSubstr("/dev/zero: the file is larger than 16 MiB"));
  EXPECT_THAT(answer("a[1-99999] r1\nb[1-99999] r2\n"), HasSubstr("line 2: a map may name 131072 nodes at most"));
  EXPECT_THAT(answer("n1 " + std::string(5000, 'r')), HasSubstr("line 1: it is longer than 4096 bytes"));
  EXPECT_THAT(answer(std::string(4000, 'n') + "[1-99999] r1"), HasSubstr("line 1: a host list has a name that is too"));
  EXPECT_EQ(apply_rack_map("n[1-100000] r1", nodes), Names());
}

TEST(RackMap, AMistakeIsNamedWithItsLine) {
  std::map<std::string, NodeEvidence> nodes;
  EXPECT_THAT(refusal([&] { apply_rack_map("n1 a 1\n\nn[1-2] b", nodes); }), HasSubstr("line 3: n1 is given twice"));
  EXPECT_THAT(refusal([&] { apply_rack_map("n1,\"Row\nA\",1", nodes); }), HasSubstr("line 1: a quotation mark"));
  EXPECT_THAT(refusal([&] { apply_rack_map("node,position\nn1,4", nodes); }), HasSubstr("line 2: it must name"));
  EXPECT_THAT(refusal([&] { apply_rack_map("n1,Row [A,1", nodes); }), HasSubstr("line 1: its brackets"));
  EXPECT_THAT(refusal([&] { apply_rack_map("n1 a 1 warm", nodes); }), HasSubstr("line 1: 'warm' is no inlet"));
}

TEST(Comparing, TwoRunsShowWhatGotWorseAndWhatTheInletDoes) {
  const auto run = [](double inlet, const ModelledGpu& gpu, int disk_slowdown) {
    Evidence evidence = healthy_evidence(3, 1, 600);
    for (auto& [name, node] : evidence.nodes) {
      node.inlet_celsius = inlet;
      replace_burn(evidence, name, "gpu0", gpu);
    }
    slow_down_disk(evidence, "n2", disk_slowdown);
    return certificate_json(grade_evidence(evidence, {}));
  };
  const std::string winter = run(20, {.tflops = 680, .heats_to_celsius = 66}, 1);
  const std::string summer = run(25, {.tflops = 663, .heats_to_celsius = 72}, 3);

  const Comparison comparison = compare_certificates(winter, summer);
  EXPECT_TRUE(comparison.worse);
  EXPECT_THAT(comparison.text, HasSubstr("n2 storage: A, and now C"));
  EXPECT_THAT(comparison.text, HasSubstr("gives +1.20 C and -0.50% of the rate, over 3 GPUs"));
  EXPECT_FALSE(compare_certificates(summer, winter).worse);
  EXPECT_THAT(compare_certificates(winter, winter).json, HasSubstr(R"("inlet_sensitivity":null)"));
}

// Never write this file anew: it stands for the certificates that sites have kept.
TEST(Comparing, AStoredCertificateOfSchemaOneStillOpens) {
  const std::string stored = read_file(SANITY_FIXTURES "/0.1.0/certificate.json");
  const Comparison repaired =
      compare_certificates(stored, certificate_json(grade_evidence(healthy_evidence(4, 8, 60), {})));
  EXPECT_FALSE(repaired.worse);
  EXPECT_THAT(repaired.text, HasSubstr("n3 network: F, and now A"));
  EXPECT_THAT(repaired.text, HasSubstr("sustained rate"));
}

TEST(Comparing, WhatIsNoCertificateIsRefused) {
  const auto refused = [](const std::string& text) { return refusal([&] { compare_certificates(text, text); }); };
  EXPECT_THAT(refused("{\"sche"), HasSubstr("no certificate"));
  EXPECT_THAT(refused(R"({"kind": "certificate", "schema": 2})"), HasSubstr("schema 2"));
  EXPECT_THAT(refused(R"({"kind": "certificate", "schema": 1})"), HasSubstr("damaged"));
}

}  // namespace
}  // namespace sanity::certify
