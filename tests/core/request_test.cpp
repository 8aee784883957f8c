#include "core/config/request.hpp"

#include <gmock/gmock.h>

#include "tests/support/refusal.hpp"

namespace sanity {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;
using testing::StartsWith;

Request with(std::string_view option, std::string_view value, Request request = {}) {
  apply_option(request, option, value);
  return request;
}

TEST(Request, AListMayBeTypedLoosely) {
  for (const char* typed : {"gemm,allreduce", " ALL-REDUCE , Gemm,", "gemm allreduce", "gemm, all reduce"}) {
    EXPECT_THAT(with("sanity-check", typed).checks, ElementsAre("gemm", "allreduce")) << typed;
  }
}

TEST(Request, NoneDropsTheDefaultsAndKeepsTheRestOfTheList) {
  EXPECT_EQ(with("sanity-check", "None"), (Request{.drop_defaults = true}));
  EXPECT_EQ(with("sanity-check", "none,gemm"), (Request{.checks = {"gemm"}, .drop_defaults = true}));
}

TEST(Request, ARepeatedOptionReplacesItsEarlierValue) {
  EXPECT_EQ(with("sanity-check", "allreduce", with("sanity-check", "none,gemm")), (Request{.checks = {"allreduce"}}));
}

TEST(Request, SetReplacesKeyByKey) {
  const Request first = with("sanity-check-set", "allreduce.size=1M, allreduce.iterations=7");
  EXPECT_THAT(with("sanity-check-set", "AllReduce.Size = 2K", first).settings,
              ElementsAre(Pair("allreduce.iterations", 7), Pair("allreduce.size", 2048)));
}

TEST(Request, ARefusalNamesTheOptionAndTheNearestChoice) {
  EXPECT_THAT(refusal([] { with("sanity-check", "gemm,alreduce"); }),
              StartsWith("--sanity-check: unknown check 'alreduce'. Did you mean 'allreduce'?"));
}

TEST(Request, EveryOptionRefusesAnEmptyOrEndlessValue) {
  for (const Option& option : options()) {
    EXPECT_THAT(refusal([&] { with(option.name, " "); }), StartsWith(std::string("--") + option.name + ": "));
    EXPECT_THAT(refusal([&] { with(option.name, std::string(max_option_bytes + 1, '1')); }), HasSubstr("longer than"));
  }
}

TEST(Request, AParameterNeedsAValue) {
  EXPECT_THAT(refusal([] { with("sanity-check-set", "allreduce.size"); }), HasSubstr("Write allreduce.size=VALUE"));
}

TEST(Request, AForgedEncodingIsHeldToTheSameRules) {
  EXPECT_THAT(refusal([] { decode_request("sanity-check=gemm;drill=slow-gemm"); }), HasSubstr("no such option"));
  EXPECT_THAT(refusal([] { decode_request("sanity-check-set=allreduce.size=900G"); }), HasSubstr("is not a size"));
  EXPECT_THAT(refusal([] { decode_request(std::string(max_option_bytes + 1, ';')); }), HasSubstr("too long"));
}

}  // namespace
}  // namespace sanity
