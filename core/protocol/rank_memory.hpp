// The memory that the library inside NCCL shares with sanity-checkd. A process has one, a sealed memfd that the daemon
// finds among its descriptors. The library alone writes it, and the daemon believes none of it. The library links
// nothing of ours, so this is a header alone.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace sanity::inline core {

// The plugin sets it to the job's id in a watched job's tasks. Without it, the library asks NCCL for no events.
constexpr const char* watch_variable = "SANITY_CHECK_WATCH";
// The memfd's name is this, and then the variable's value.
constexpr const char* rank_memory_name = "sanity-check-watch:";
// It changes with the layout, since a job keeps its library when the daemon is upgraded.
constexpr std::uint64_t rank_memory_format = 0x73616e6974790001;

enum class NcclCall : std::uint8_t { other, broadcast, reduce, all_gather, reduce_scatter, all_reduce, send, recv };
// As NCCL spells them.
inline constexpr std::array nccl_call_names = {"other",         "Broadcast", "Reduce", "AllGather",
                                               "ReduceScatter", "AllReduce", "Send",   "Recv"};

struct NcclType {
  const char* name;
  std::uint8_t bytes;
};

// The first stands for any that is not listed.
inline constexpr auto nccl_types = std::to_array<NcclType>({{"other", 1},
                                                            {"ncclInt8", 1},
                                                            {"ncclUint8", 1},
                                                            {"ncclInt32", 4},
                                                            {"ncclUint32", 4},
                                                            {"ncclInt64", 8},
                                                            {"ncclUint64", 8},
                                                            {"ncclFloat16", 2},
                                                            {"ncclFloat32", 4},
                                                            {"ncclFloat64", 8},
                                                            {"ncclBfloat16", 2},
                                                            {"ncclFloat8e4m3", 1},
                                                            {"ncclFloat8e5m2", 1}});

// What the ranks of one operation must agree on, in one word. From the top: the call (4 bits), the type (4), the low
// bits of the root (16) and the bytes (40).
using Signature = std::uint64_t;

// `type` is an index into nccl_types. Only a reduction needs the same type on all ranks.
constexpr Signature signature_of(NcclCall call, std::uint8_t type, std::uint64_t count, int root) {
  const bool reduces = call == NcclCall::reduce || call == NcclCall::reduce_scatter || call == NcclCall::all_reduce;
  const bool has_root = call == NcclCall::broadcast || call == NcclCall::reduce;
  return static_cast<Signature>(call) << 60 | Signature{reduces ? type : 0U} << 56 |
         Signature{has_root ? root & 0xffffU : 0U} << 40 | ((count * nccl_types[type].bytes) & 0xff'ffff'ffff);
}

constexpr NcclCall call_in(Signature signature) {
  return static_cast<NcclCall>(signature >> 60);
}

constexpr std::uint64_t bytes_in(Signature signature) {
  return signature & 0xff'ffff'ffff;
}

// The same for a Send and for the Recv that matches it.
constexpr Signature as_matched(Signature signature) {
  return call_in(signature) >= NcclCall::send ? bytes_in(signature) : signature;
}

// Two ranks have the same digest at an index only if all their operations up to it matched, and in the same order.
constexpr std::uint64_t next_digest(std::uint64_t digest, Signature signature) {
  const std::uint64_t mixed = (digest ^ as_matched(signature)) * 0x9e3779b97f4a7c15;
  return (mixed ^ (mixed >> 29)) + 1;
}

// A queue holds the operations that NCCL matches by their order: a rank's collectives in one communicator, or its
// Sends to one peer there, or its Recvs from one.
enum class QueueKind : std::uint8_t { collectives, sends, recvs };

template <typename Value>
using Shared = std::atomic<Value>;

struct SharedQueue {
  Shared<std::uint64_t> communicator;  // NCCL's hash, the same on all its ranks
  Shared<std::int32_t> rank;           // in the communicator
  Shared<std::int32_t> size;           // of the communicator; 0 under NCCL 2.26, which does not tell
  Shared<std::int32_t> peer;           // -1 for collectives
  Shared<std::uint8_t> kind;           // a QueueKind
  Shared<std::uint8_t> ready;          // set when the fields above are
  Shared<std::uint8_t> closed;         // the communicator was destroyed or aborted
  // The highest index, counted from 1, that has been enqueued, has started on the GPU, and has finished there.
  Shared<std::uint64_t> enqueued;
  Shared<std::uint64_t> started;
  Shared<std::uint64_t> finished;
  Shared<std::uint64_t> digest;  // of the latest
};

struct SharedOperation {
  // Counted from 1 over all of the process's queues. It is 0 while the entry is rewritten, so a reader checks it before
  // and after it copies the others.
  Shared<std::uint64_t> number;
  Shared<std::uint64_t> index;  // in its queue
  Shared<Signature> signature;
  Shared<std::uint64_t> digest;
  Shared<std::uint64_t> enqueued_ns;  // by the host's monotonic clock
  // By the GPU's clock, or the host's under NCCL 2.26: when its first channel started, and its last one stopped.
  // 0 until then.
  Shared<std::uint64_t> started_ns;
  Shared<std::uint64_t> finished_ns;
  // NCCL's network thread tells of an operation too, and is right even where its kernel events are not. By the host's
  // clock: when the GPU first handed it data to send, and when a transfer last ended.
  Shared<std::uint64_t> sent_ns;
  Shared<std::uint64_t> transferred_ns;
  Shared<std::int32_t> open_transfers;
  Shared<std::int32_t> sends;      // how many of its transfers, open or not, are
  Shared<std::uint32_t> queue;     // an index into RankMemory::queues
  Shared<std::uint32_t> channels;  // for the library's own counting
};

// What the launcher's variables say of the process; -1 where they are not set.
struct SharedIdentity {
  Shared<std::int32_t> launcher_rank;  // RANK, or else OMPI_COMM_WORLD_RANK, or else PMI_RANK
  Shared<std::int32_t> task;           // SLURM_PROCID
  Shared<std::int32_t> tasks;          // SLURM_STEP_NUM_TASKS
};

struct RankMemory {
  Shared<std::uint64_t> format;  // written last
  SharedIdentity identity;
  // These may exceed the arrays' sizes. An operation whose queue found no room has no number, but its events count.
  Shared<std::uint32_t> queues_used;
  Shared<std::uint64_t> operations_used;
  Shared<std::uint64_t> events;  // grows whenever an operation is called, enqueued, starts or finishes
  std::array<SharedQueue, 4096> queues;
  std::array<SharedOperation, 4096> operations;  // a ring, in which a number's place is its remainder
};

}  // namespace sanity::inline core
