// What the batch host asks of a node beyond its reports, as a line of JSON, and the node's reply.
#pragma once

#include <map>

#include "core/model/rank_signs.hpp"
#include "core/watch/node_report.hpp"

namespace sanity::inline core {

enum class Topic : std::uint8_t {
  none,
  stack,    // of a rank
  gpu,      // of a straggler, or of its reference
  suspect,  // has the epilog test the job's GPUs; there is no reply
  history,  // of a rank's queue, which comes with the next report
  links,
};
SANITY_NAMES(Topic, "none", "stack", "gpu", "suspect", "history", "links")

using Addresses = std::map<std::string, std::string>;  // by network interface

struct Inquiry {
  Topic topic = Topic::none;
  int pid = 0;
  QueueName queue;
  std::vector<Addresses> targets;  // other nodes, to be called over each interface
};

struct InquiryReply {
  Topic topic = Topic::none;
  int pid = 0;
  Stack stack;
  GpuSigns gpu;
  Addresses addresses;  // the node's own
  Names links;          // the interfaces over which a target answered, and the RDMA ports that are active
};

SANITY_DECLARE_JSON(Inquiry)
SANITY_DECLARE_JSON(InquiryReply)

struct NodeInquiry {
  std::uint32_t node = 0;
  Inquiry inquiry;
};

}  // namespace sanity::inline core
