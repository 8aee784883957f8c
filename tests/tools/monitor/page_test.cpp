#include "report/web/page.hpp"

#include <gmock/gmock.h>

namespace sanity::report::web {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Page, KeepsOtherPeoplesTextOutOfItsMarkup) {
  const std::string page = assemble({.title = "<b>&", .json = R"({"reason":"</script><b>"})"});
  EXPECT_THAT(page, HasSubstr("<title>&lt;b>&amp;</title>"));
  EXPECT_THAT(page, HasSubstr(R"({"reason":"\u003c/script>\u003cb>"})"));
  EXPECT_THAT(page, Not(HasSubstr(" src=\"")));
}

}  // namespace
}  // namespace sanity::report::web
