#include "core/protocol/messages.hpp"

#include "core/protocol/json.hpp"

namespace sanity::inline core {

SANITY_JSON_FIELDS(Command, serial, task, checks, settings, teams, subject, record, seconds, live, last, seed)
SANITY_JSON_FIELDS(TaskFailure, status, step, rank, milliseconds)
SANITY_JSON_FIELDS(Aftermath, presence, failures, oom_kills)
SANITY_JSON_FIELDS(Reply, serial, measurements, endpoint, prolog_seconds, text, prolog, aftermath, has_mpi)
SANITY_JSON_FIELDS(NodeMerit, node, speed, suspect)
SANITY_JSON_FIELDS(ScriptStart, earlier_starts, reason, nodes)
constexpr const char* json_key(const Message& /*value*/, const char* field) {  // NOLINT(*-internal-linkage)
  return std::string_view(field) == "kind" ? "say" : field;
}
SANITY_JSON_FIELDS(Message, kind, restart, job, lines, findings, seconds, refused, merits, script)

}  // namespace sanity::inline core
