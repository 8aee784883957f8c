// Answers the batch host's inquiries on one node. Each takes a second or so, and none holds up the reports.
#pragma once

#include <future>
#include <list>

#include "base/subprocess.hpp"
#include "core/config/config.hpp"
#include "core/watch/inquiry.hpp"

namespace sanity::daemon {

class InquiryDesk {
 public:
  InquiryDesk(const Config& config, std::string node) : config_(config), node_(std::move(node)) {}

  void take_stack(int pid, uid_t user, gid_t group);
  void read_gpu(int pid);
  void try_links(const std::vector<Addresses>& targets);

  bool is_taking_stack(int pid) const;
  std::vector<InquiryReply> take_replies();

 private:
  struct Pending {
    Topic topic;
    int pid;
    std::future<InquiryReply> reply;
  };

  bool is_pending(Topic topic, int pid) const;
  void run_program(Topic topic, int pid, Arguments arguments);

  const Config& config_;
  std::string node_;
  std::list<Pending> pending_;
};

}  // namespace sanity::daemon
