#include "core/watch/inquiry.hpp"

namespace sanity::inline core {

SANITY_NAMES(QueueKind, "collectives", "sends", "recvs")
SANITY_JSON_FIELDS(QueueName, communicator, kind, rank, peer)
SANITY_JSON_FIELDS(Inquiry, topic, pid, queue, targets)
SANITY_JSON_FIELDS(InquiryReply, topic, pid, stack, gpu, addresses, links)

}  // namespace sanity::inline core
