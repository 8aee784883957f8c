#include "daemon/ranks/inquiry_desk.hpp"

#include <fmt/format.h>

#include "base/log.hpp"
#include "core/watch/links.hpp"
#include "daemon/service.hpp"
#include "probes/devices/sysfs/rdma_ports.hpp"
#include "probes/transport/socket.hpp"

namespace sanity::daemon {
namespace {

// Whatever is wrong with it, the batch host gets a reply.
InquiryReply reply_of_program(Topic topic, int pid, Launch launch) {
  InquiryReply reply{topic, pid};
  try {
    Subprocess program(std::move(launch), 6s, true, 1 << 16);
    const Json answer = Json::parse(program.finish().output());
    topic == Topic::stack ? void(answer.get_to(reply.stack)) : void(answer.get_to(reply.gpu));
  } catch (const std::exception&) {
    reply.stack.missing = {"the program that takes stacks gave no answer"};
  }
  return reply;
}

// Of the nodes' interfaces with one name, each is taken to lead to the others.
InquiryReply reply_on_links(const std::vector<Addresses>& targets, int port, const fs::path& sysroot) {
  InquiryReply reply{Topic::links};
  std::map<std::string, std::future<bool>> calls;
  for (const auto& [name, interface] : probes::list_interfaces()) {
    if (name == "lo" || interface.address.empty() || reply.addresses.size() >= 32) continue;
    reply.addresses[name] = interface.address;
    Names endpoints;
    for (const Addresses& target : targets) {
      // A container bridge has the same address on every node.
      if (target.contains(name) && target.at(name) != interface.address)
        endpoints.push_back(fmt::format("{}:{}", target.at(name), port));
    }
    const auto patience = std::chrono::milliseconds(static_cast<int>(1000 * link_call_seconds));
    calls[name] = std::async(std::launch::async, probes::any_answers, endpoints, name, patience);
  }
  for (const probes::RdmaPort& rdma : probes::active_rdma_ports(sysroot)) reply.links.push_back(rdma.name);
  for (auto& [name, call] : calls) {
    if (call.get()) reply.links.push_back(name);
  }
  return reply;
}

}  // namespace

bool InquiryDesk::is_pending(Topic topic, int pid) const {
  return std::ranges::any_of(pending_, [&](const Pending& one) { return one.topic == topic && one.pid == pid; });
}

bool InquiryDesk::is_taking_stack(int pid) const {
  return is_pending(Topic::stack, pid);
}

void InquiryDesk::run_program(Topic topic, int pid, Arguments arguments) {
  if (is_pending(topic, pid)) return;
  Launch launch = on_node(node_, std::move(arguments), Lifetime::ours);
  launch.environment.merge(inherit({"PATH"}));
  set_variables(launch.environment, config_.environment);
  pending_.push_back({topic, pid, std::async(std::launch::async, reply_of_program, topic, pid, std::move(launch))});
}

void InquiryDesk::take_stack(int pid, uid_t user, gid_t group) {
  run_program(Topic::stack, pid, {"daemon-stack", std::to_string(pid), std::to_string(user), std::to_string(group)});
}

void InquiryDesk::read_gpu(int pid) {
  run_program(Topic::gpu, pid, {"daemon-gpu-signs", std::to_string(pid)});
}

void InquiryDesk::try_links(const std::vector<Addresses>& targets) {
  if (is_pending(Topic::links, 0)) return;
  pending_.push_back(
      {Topic::links, 0, std::async(std::launch::async, reply_on_links, targets, config_.daemon.port, config_.sysroot)});
}

std::vector<InquiryReply> InquiryDesk::take_replies() {
  std::vector<InquiryReply> replies;
  pending_.remove_if([&](Pending& one) {
    if (one.reply.wait_for(0s) != std::future_status::ready) return false;
    or_log([&] { replies.push_back(one.reply.get()); });
    return true;
  });
  return replies;
}

}  // namespace sanity::daemon
