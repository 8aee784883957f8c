// A test's fixture: a key file that both ends of a connection use, and a clock for its credentials.
#pragma once

#include <gmock/gmock.h>

#include "daemon/link/credentials.hpp"
#include "tests/support/scratch.hpp"

namespace sanity::daemon {

class WithKey : public testing::Test {
 protected:
  std::unique_ptr<Credentials> with_key(const std::string& key, fs::perms mode = fs::perms::owner_read) const {
    fs::remove(folder.path() / "key");
    const fs::path file = folder.write("key", key);
    fs::permissions(file, mode);
    return key_file_credentials(file, [this] { return time; });
  }

  Scratch folder;
  std::int64_t time = 1'800'000'000;
  std::unique_ptr<Credentials> callers = with_key(std::string(32, 'k'));
  std::unique_ptr<Credentials> daemons = with_key(std::string(32, 'k'));
};

}  // namespace sanity::daemon
