#include "core/protocol/messages.hpp"

#include "core/protocol/json.hpp"

namespace sanity {

// NOLINTBEGIN(misc-use-internal-linkage): the library finds these by argument-dependent lookup
SANITY_JSON_FIELDS(Command, serial, task, checks, settings, teams, subject, record, seconds)
SANITY_JSON_FIELDS(Reply, serial, measurements, endpoint, prolog_seconds)
SANITY_JSON_FIELDS(Remark, say, restart, job, lines, findings)
// NOLINTEND(misc-use-internal-linkage)

std::string encode(const Command& command) {
  return dump(command);
}

std::string encode(const Reply& reply) {
  return dump(reply);
}

std::string encode(const Remark& remark) {
  return dump(remark);
}

Command decode_command(std::string_view line) {
  return Json::parse(line).get<Command>();
}

Reply decode_reply(std::string_view line) {
  return Json::parse(line).get<Reply>();
}

Remark decode_remark(std::string_view line) {
  return Json::parse(line).get<Remark>();
}

}  // namespace sanity
