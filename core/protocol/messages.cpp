#include "core/protocol/messages.hpp"

#include "core/protocol/json.hpp"

namespace sanity::inline core {

SANITY_JSON_FIELDS(Command, serial, task, checks, settings, teams, subject, record, seconds, live, last)
SANITY_JSON_FIELDS(Reply, serial, measurements, endpoint, prolog_seconds, text)
static constexpr const char* json_key(const Message& /*value*/, const char* field) {
  return std::string_view(field) == "kind" ? "say" : field;
}
SANITY_JSON_FIELDS(Message, kind, restart, job, lines, findings)

std::string encode(const Command& command) {
  return dump(command);
}

std::string encode(const Reply& reply) {
  return dump(reply);
}

std::string encode(const Message& message) {
  return dump(message);
}

Command decode_command(std::string_view line) {
  return Json::parse(line).get<Command>();
}

Reply decode_reply(std::string_view line) {
  return Json::parse(line).get<Reply>();
}

Message decode_message(std::string_view line) {
  return Json::parse(line).get<Message>();
}

}  // namespace sanity::inline core
