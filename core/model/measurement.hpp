// A measurement: what a probe saw, before anything is judged.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/names.hpp"
#include "core/model/remedy.hpp"
#include "core/model/seed.hpp"
#include "core/model/verdict.hpp"

namespace sanity::inline core {

enum class DeviceKind : std::uint8_t { cpu, cuda };
SANITY_NAMES(DeviceKind, "cpu", "cuda")

// Whoever made it. Only the choice of a worker and of a vendor's library depends on the kind itself.
constexpr bool is_gpu(DeviceKind kind) {
  return kind != DeviceKind::cpu;
}

struct Device {
  DeviceKind kind = DeviceKind::cpu;
  std::string label;  // "cpu", or "gpu3" in the order of the PCI bus; empty where a result has no single device
  std::string model;
  std::string uuid;
  std::string bus_id;
};

// How a probe ended. These are facts; the verdicts are drawn from them elsewhere.
enum class Outcome : std::uint8_t {
  verified,       // the work finished, and its result was right
  wrong,          // the result was wrong
  hung,           // the device made no progress
  device_error,   // the driver reported a failure of the device itself
  checker_error,  // the checker or its surroundings failed
  not_applicable,
  not_ready,  // no job could use the device now, though it may be sound: a service that it needs is down, say
};
SANITY_NAMES(Outcome, "verified", "wrong", "hung", "device-error", "checker-error", "not-applicable", "not-ready")

// The state of one thing, as it was read. What could not be read is left out.
struct Reading {
  std::string subject;  // "gpu3", "mlx5_0:1"
  std::map<std::string, std::int64_t> numbers;
  std::map<std::string, std::string> facts;

  bool operator==(const Reading&) const = default;
};

using Readings = std::vector<Reading>;

// What something that the epilog found says of the job that has just ended.
enum class Cause : std::uint8_t { none, application, hardware };
SANITY_NAMES(Cause, "none", "application", "hardware")

// What is amiss. A verdict says how much that matters.
enum class Reason : std::uint8_t {
  none,
  slow,       // a figure lies too far below a reference
  slow_link,  // one of a GPU's links does, and not the GPU as a whole
  wrong_result,
  hung,
  stalled,  // beside other work, which may be why
  device_error,
  hardware_slowdown,
  unhealthy,  // any other rule about the hardware's state
  checker_error,
  not_applicable,
  timed_out,
  not_ready,  // a process, a service or a setting keeps the job from running, and the hardware may be sound
};
SANITY_NAMES(Reason, "none", "slow", "slow-link", "wrong-result", "hung", "stalled", "device-error",
             "hardware-slowdown", "unhealthy", "checker-error", "not-applicable", "timed-out", "not-ready")

// What carried the data between devices. `rdma` is InfiniBand or RoCE; `other` is any other plugin of NCCL's.
enum class Transport : std::uint8_t { none, peer_to_peer, nvswitch, tcp, rdma, other };
SANITY_NAMES(Transport, "none", "peer-to-peer", "nvswitch", "tcp", "rdma", "other")

// What the rules of core/judge/assess.hpp make of the readings. A worker never sets one.
struct Symptom {
  std::string device;  // a label, or empty for the node as a whole
  Verdict verdict = Verdict::warn;
  std::string summary;  // leads with what matters: "Xid 79, fell off the bus"
  Cause cause = Cause::none;
  bool settles = false;  // just after boot, it may go away by itself
  Reason reason = Reason::unhealthy;
  std::pair<std::string, std::int64_t> trigger;  // of a GPU's fault: the reading that set it off, and its value
  Remedy remedy = Remedy::none;
};

// A collective between this node and one other, while the rest of the team did the same in pairs of their own.
struct Link {
  std::string peer;  // the node's own name for a loop through its NICs
  std::string rail;  // empty unless the traffic was held to one
  double gb_per_s = 0;
  double line_gb_per_s = 0;  // of an RDMA rail; otherwise 0
  double ring_gb_per_s = 0;  // of a ring, where the collective itself may have spared the wire; otherwise 0

  // The figure that says most about the wire.
  double wire_gb_per_s() const { return ring_gb_per_s > 0 ? ring_gb_per_s : gb_per_s; }
};

// How the GPUs that a job has on one node reach other GPUs. Zero or empty: there is none, or it is not known.
struct Wiring {
  int gpus = 0;
  int nvlinks = 0;  // active, on the GPU that has fewest
  bool nvswitch = false;
  std::string clique;           // nodes with the same one are joined by NVLink
  std::string leaf;             // the switch above the node in Slurm's topology
  int rails = 0;                // RDMA ports beside these GPUs
  double rails_gb_per_s = 0;    // their line rates together
  bool meshed = false;          // with no switch, NVLink joins each of these GPUs to each other
  std::string gpu_set;          // their positions on the PCI bus, as in "2,3"; empty if they are all of the node's
  std::string identity;         // their UUIDs
  std::int64_t free_bytes = 0;  // on the GPU that has least
};

// Where NCCL's log says that it went a slower way than it can. On some nodes that is by design.
struct Detours {
  bool no_gpudirect = false;    // data between this node's GPUs and NICs goes through the host's memory
  bool no_peer_access = false;  // so does data between its GPUs
  bool one_nic = false;         // all that comes from other nodes comes through one NIC
};

// What a wrong result stays with when the work is moved. One that is `intermittent` does not repeat exactly.
enum class Follows : std::uint8_t { unknown, intermittent, sm, address, data };
SANITY_NAMES(Follows, "unknown", "intermittent", "sm", "address", "data")

// What a device has computed rightly in one run, by name.
struct Coverage {
  std::vector<std::string> types;         // of the library's products: "fp8-e4m3"
  std::vector<std::string> shapes;        // of those products: "tall"
  std::vector<std::string> algorithms;    // the library's, each with its type: "bf16 66.23.35.1.0.0.1.0.3"
  std::vector<std::string> values;        // "subnormal"
  std::vector<std::string> instructions;  // that were tested on every SM: "bf16 wgmma"
  std::vector<std::string> passed_over;   // for people: products that were tried and could not be judged, and why
};

// What the digest of a fixed workload should be, under this driver and library. Empty where that is not known.
struct KnownDigests {
  std::string own;    // the device's, in its earlier runs
  std::string fleet;  // that of most like devices of the site
  int fleet_votes = 0;
};

// One check on one device; for a passive check, on the whole node; for a joint check, one node's view of it.
struct Measurement {
  std::string check;
  std::string node;
  Device device;
  Outcome outcome = Outcome::checker_error;
  std::string detail;  // short, since it ends up in a drain reason: what was wrong, or why nothing was measured
  std::map<std::string, double> figures;  // the unit is part of the key
  std::string workload;  // all that decides the result's bits besides the model: data type, shape, library, algorithm
  std::string digest;    // of the result; equal on healthy devices of the same model and workload
  std::string limits;    // a power cap or clock setting that departs from the model's defaults; empty if none
  bool shared = false;   // another process used the device meanwhile, so a low figure proves nothing
  std::string drill;     // the drill that acted on this measurement, if any
  double seconds = 0;
  bool unconfirmed = false;  // a retest was due, and did not finish under the same conditions
  Readings readings;
  std::vector<Symptom> symptoms;
  std::vector<Link> links;
  // Of one device's own work within a joint check, beside its node's view. It is judged like a node check.
  bool own = false;
  Transport transport = Transport::none;
  Wiring wiring;  // of a view of a collective
  Detours detours;
  std::optional<Seed> seed;  // of its data; unset for a check that draws none
  // Where `digest` is that of fixed data, this is that of the seed's. It is equal only if the seed is too.
  std::string seeded_digest;
  KnownDigests known_digests;  // from the history; a worker never sets them
  Coverage covered;
  // Of a wrong result: the type or the instruction that gave it, as Coverage names them; empty for the check as a
  // whole.
  std::string failed_test;
  Follows follows = Follows::unknown;
};

}  // namespace sanity::inline core
