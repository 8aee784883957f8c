#include "core/config/hostlist.hpp"

#include <gmock/gmock.h>

#include "tests/support/refusal.hpp"

namespace sanity {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Hostlist, KeepsOrderPaddingAndSuffixes) {
  EXPECT_THAT(expand_hostlist("c,a[09-10,7]b"), ElementsAre("c", "a09b", "a10b", "a7b"));
  EXPECT_THAT(expand_hostlist("n[9-10]"), ElementsAre("n9", "n10"));
}

TEST(Hostlist, SeveralBracketsMultiply) {
  EXPECT_THAT(expand_hostlist("r[1-2]n[1,3]"), ElementsAre("r1n1", "r1n3", "r2n1", "r2n3"));
}

TEST(Hostlist, BlanksAndLineEndsSeparateNames) {
  EXPECT_THAT(expand_hostlist(" n1, n[2, 3]\r\n"), ElementsAre("n1", "n2", "n3"));
  EXPECT_THAT(expand_hostlist(""), testing::IsEmpty());
}

TEST(Hostlist, MalformedBracketsAreRefused) {
  EXPECT_THAT(refusal([] { expand_hostlist("n[1-2"); }), HasSubstr("unbalanced"));
  EXPECT_THAT(refusal([] { expand_hostlist("n1]"); }), HasSubstr("unbalanced"));
  EXPECT_THAT(refusal([] { expand_hostlist("n[]"); }), HasSubstr("empty brackets"));
  EXPECT_THAT(refusal([] { expand_hostlist("n[3-1]"); }), HasSubstr("not a whole number from 3"));
}

TEST(Hostlist, AnEnormousListIsRefusedBeforeItIsBuilt) {
  EXPECT_THAT(refusal([] { expand_hostlist("n[0-999999999]"); }), HasSubstr("at most"));
  EXPECT_THAT(refusal([] { expand_hostlist("a[1-9999]b[1-9999]"); }), HasSubstr("at most"));
}

TEST(Hostlist, CompressingKeepsTheOrderAndEveryWidth) {
  for (const char* list : {"n1", "n[1-2,4]", "gpu[098-101,7]", "n[9-11,011]", "n[3,1-2]", "a[1-2],login,b7,a3",
                           "r1n[1-2],r2n1", "n12345678901,n12345678902", "n,n[1-2]"}) {
    EXPECT_EQ(compress_hostlist(expand_hostlist(list)), list);
  }
}

}  // namespace
}  // namespace sanity
