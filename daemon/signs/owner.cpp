#include "daemon/signs/owner.hpp"

#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/descriptor.hpp"
#include "base/system_files.hpp"

namespace sanity::daemon {

bool belongs_to(const fs::path& task, uid_t uid) {
  // The files of a process that is not dumpable are root's.
  struct stat file{};
  if (stat((task / "status").c_str(), &file) != 0 || file.st_uid != uid) return false;
  return split(values_in(task / "status")["Uid"], " \t") == Lines(4, std::to_string(uid));
}

std::vector<gid_t> groups_of(const fs::path& task) {
  std::vector<gid_t> groups;
  for (const std::string& group : split(values_in(task / "status")["Groups"], " \t")) {
    groups.push_back(static_cast<gid_t>(std::stoul(group)));
  }
  return groups;
}

void take_rights_of(const RankOwner& owner) {
  checked(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "cannot give up new privileges");
  if (getuid() == owner.uid && geteuid() == owner.uid) return;
  const pid_t parent = getppid();
  int at_parents_death = 0;
  prctl(PR_GET_PDEATHSIG, &at_parents_death);

  checked(setgroups(owner.groups.size(), owner.groups.data()), "cannot take the user's groups");
  checked(setresgid(owner.gid, owner.gid, owner.gid), "cannot take the user's group");
  checked(setresuid(owner.uid, owner.uid, owner.uid), "cannot become the user");
  // A service's secure bits can make capabilities outlast the change of user.
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
  checked(static_cast<int>(syscall(SYS_capset, &header, none.data())), "cannot give up capabilities");
  checked(prctl(PR_SET_DUMPABLE, 0), "cannot keep the user out of this process");

  // The change of user has cleared it.
  prctl(PR_SET_PDEATHSIG, at_parents_death);
  if (getppid() != parent) raise(at_parents_death);
}

}  // namespace sanity::daemon
