// What a supervisor and its worker say to each other: one WorkOrder as a line on the worker's standard input, and a
// stream of WorkerEvents as lines on descriptor 3, where no library's chatter can mix with them.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "core/config/request.hpp"
#include "core/model/drill.hpp"
#include "core/model/measurement.hpp"
#include "core/model/site.hpp"

namespace sanity::inline core {

constexpr int worker_event_fd = 3;
constexpr int worker_listener_fd = 4;  // a listening socket, where the order has a Rendezvous

constexpr const char* adaptive_routing_setting = "allreduce.adaptive-routing";  // certify's: 0 or 1

enum class GpuNumbering : std::uint8_t {
  visible,    // whatever CUDA shows the worker; `ids` is empty
  pci_order,  // positions among all of the node's GPUs, by bus address
  minor,      // the N of /dev/nvidiaN
  uuid,       // "GPU-..." or "MIG-..."
};
SANITY_NAMES(GpuNumbering, "visible", "pci-order", "minor", "uuid")

// How well it is known which GPUs are the job's. Only an exact selection is ever put under load.
enum class GpuMapping : std::uint8_t {
  exact,
  part_of_gpu,  // `ids` names the GPUs, but not the job's MIG instances on them
  no_gres,      // Slurm does not hand out the node's GPUs, so any job may be using any of them
  unknown,      // `ids` is empty
};
SANITY_NAMES(GpuMapping, "exact", "part-of-gpu", "no-gres", "unknown")

// The devices to test on one node.
struct Selection {
  DeviceKind kind = DeviceKind::cpu;
  GpuNumbering numbering = GpuNumbering::visible;
  std::vector<std::string> ids;  // a UUID may stand among numbers
  GpuMapping mapping = GpuMapping::exact;
  std::string why_inexact;  // for people

  bool operator==(const Selection&) const = default;
};

// How the workers of a collective find each other without MPI.
struct Rendezvous {
  std::vector<std::string> endpoints;  // "address:port" by rank
  std::string token;                   // a connection that does not begin with it is dropped
};

// The workers of one collective, one per node.
struct Team {
  int size = 1;
  int rank = 0;      // under MPI, MPI's own rank holds
  bool mpi = false;  // otherwise they use the rendezvous, which a team of one does not need
  Rendezvous rendezvous;
  std::vector<std::string> members;  // the nodes' names, by rank
};

struct WorkOrder {
  std::vector<std::string> checks;
  Selection selection;
  Settings settings;
  std::vector<Drill> drills;
  int hang_seconds = 0;  // the supervisor's patience; a drill's stall outlasts it by a few seconds and then ends
  Team team;
  std::vector<std::string> rails;  // network interfaces or RDMA ports; if empty, every active RDMA port
  int nodes_per_device = 1;        // of the team's; they share its memory, and time their work in turns
  int gpus_per_device = 1;         // in the test mode in which one GPU stands for several
  std::string sysroot = "/";       // /sys, /proc and /dev are read beneath it
  // For a passive check, which is the only one of its order. The last three are as in RuleContext.
  Site site;
  bool epilog = false;
  Readings remembered;
  Readings at_prolog;
  Seed seed = 0;  // for each check whose settings name none
  // By each GPU's UUID, how often each of Coverage::types has been tested on it. gemm takes the one that lags.
  std::map<std::string, std::map<std::string, std::int64_t>> types_tested;
};

// Sent once, before any Progress of a device: each check is owed one Measurement for each of these.
// A collective worker names one device, which stands for all of its node's, and may add Measurements that are `own`.
struct DevicesFound {
  std::vector<Device> devices;
};

// The work is alive. If nothing follows for too long, this phase is what hung.
struct Progress {
  std::string device;  // a label; empty before DevicesFound
  std::string check;   // empty while starting
  std::string phase;   // follows the word "in": "product 12", "context creation"
  // The phase waits for the device, its driver or, in a collective, the other nodes. Otherwise it is the host's own
  // work, such as paging in a library, and a stall there says nothing about the device.
  bool on_device = false;
  std::string drill;     // the drill that is acting, if any
  bool shared = false;   // as in Measurement
  bool lengthy = false;  // it may take several times the supervisor's patience, as the start of NCCL does
};

// A Measurement before DevicesFound has no device, and is the only one of its check.
using WorkerEvent = std::variant<DevicesFound, Progress, Measurement>;

// One line each, without the newline. Decoding throws std::exception on anything malformed.
std::string encode(const WorkOrder& order);
std::string encode(const WorkerEvent& event);
WorkOrder decode_work_order(std::string_view line);
WorkerEvent decode_worker_event(std::string_view line);

}  // namespace sanity::inline core
